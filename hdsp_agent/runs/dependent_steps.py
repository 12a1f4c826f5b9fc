"""Finds the steps, of the same run or of later ones, that an undo would leave broken."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from hdsp_agent.agent.execution.dependents import Products
from hdsp_agent.agent.execution.undo import undoable
from hdsp_agent.analysis.mutations import find_mutations
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.cells import Cell
from hdsp_agent.protocol.text import one_line
from hdsp_agent.state.run_state import RunState

MAX_NAMED = 10


@dataclass(frozen=True)
class DependentStep:
    state: RunState
    step_id: str
    uses: list[str]


def dependent_steps(
    state: RunState, step_id: str | None, later: Sequence[RunState], cells: Sequence[Cell]
) -> list[DependentStep]:
    """Oldest first, less those that the plan's own dependencies already undo with `step_id`. Blocks."""
    actions = undoable(state, step_id)
    own = {action.start.cell_id for action in actions}
    above = (
        cell.source for cell in takewhile(lambda cell: cell.id not in own, cells) if cell.cell_type == "code"
    )
    products = Products({name for code in above for name in find_mutations(code, set(), {}).modules})
    included = {(state.id, action.start.step_id) for action in actions}
    found = []
    for each in [state, *later]:
        for action in undoable(each):
            name = action.start.step_id
            if (each.id, name) not in included and (uses := products.used_by(action)):
                found.append(DependentStep(each, name, uses))
                included |= {(each.id, other) for other in each.with_dependents(name)}
            if (each.id, name) in included:
                products.add(action)
            else:
                products.forget_reassigned(action)
    return found


def refusal(state: RunState, dependents: list[DependentStep]) -> AgentError:
    def describe(step: DependentStep) -> str:
        request = (
            "" if step.state is state else f" of the request “{one_line(step.state.request.prompt, 60)}”"
        )
        return f"step {step.step_id}{request} uses {', '.join(step.uses[:5])}"

    named = "; ".join(map(describe, dependents[:MAX_NAMED]))
    more = f"; and {len(dependents) - MAX_NAMED} more" if len(dependents) > MAX_NAMED else ""
    return AgentError(
        "undo_conflict",
        f"Nothing was undone, because later work depends on it: {named}{more}.",
        "You can undo that work too, with the button or with --with-dependents.",
    )
