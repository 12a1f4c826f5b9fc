"""The messages between the agent and the model's process, one JSON object a line."""

from typing import Annotated, Literal

from pydantic import Field

from hdsp_agent.llm.model import Fault
from hdsp_agent.protocol.base import Data
from hdsp_agent.protocol.messages import Usage

CANCEL = b"cancel\n"


class WorkerConfig(Data):
    """What a process loads. It is the process's one argument."""

    model: str
    device: str
    fallback: str | None = None
    """Loaded instead when the model or the device is unavailable."""


class GenerationJob(Data):
    chat: list[dict[str, str]]
    prefill: str
    stop_after_code: bool
    max_output_tokens: int
    context_window: int


class Update(Data):
    kind: Literal["text", "status"]
    text: str


class Finished(Data):
    kind: Literal["finished"] = "finished"
    model: str
    model_window: int | None
    text: str
    truncated_because: str
    """Empty when the reply is whole."""
    usage: Usage


class Failed(Data):
    kind: Literal["failed"] = "failed"
    fault: Fault
    message: str
    hint: str = ""


class Stopped(Data):
    """The job ended because it was cancelled."""

    kind: Literal["stopped"] = "stopped"


Event = Annotated[Update | Finished | Failed | Stopped, Field(discriminator="kind")]
