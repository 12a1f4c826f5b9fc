"""Tools that ask, plan or finish. A call is only a proposal: the phase that offers the tool decides."""

from pydantic import BaseModel, Field

from hdsp_agent.editing import Edit
from hdsp_agent.protocol.plan import Plan
from hdsp_agent.protocol.status import Question
from hdsp_agent.tools.tool import HOW_TO_EDIT, Tool


class AskUser(BaseModel):
    questions: list[Question] = Field(min_length=1, max_length=8)


class SignalCompletion(BaseModel):
    summary: str
    verification: str = ""
    succeeded: bool = True


class ProposeEdit(BaseModel):
    cell_id: str
    edits: list[Edit] | str
    reason: str = ""


ASK_USER = Tool("ask_user", "Ask a few pointed questions, with suggested answers.", AskUser, "control")
CREATE_PLAN = Tool("create_plan", "Put a plan to the user for approval.", Plan, "control")
SIGNAL_COMPLETION = Tool(
    "signal_completion",
    "Finish; succeeded=false if it could not be done. verification: how the user can check it.",
    SignalCompletion,
    "control",
)
PROPOSE_EDIT = Tool(
    "edit_cell",
    "Propose an edit to a cell. It is made, and the cell run, once the user approves the diff. "
    + HOW_TO_EDIT,
    ProposeEdit,
    "control",
)
