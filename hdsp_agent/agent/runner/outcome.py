"""The result of one tool call."""

from dataclasses import dataclass, field

from hdsp_agent.protocol.events import Event, Mark
from hdsp_agent.protocol.messages import Image
from hdsp_agent.protocol.text import one_line


@dataclass(frozen=True)
class Outcome:
    text: str
    """For the model."""
    is_error: bool = False
    fault: str = ""
    mark: Mark = ""
    images: list[Image] = field(default_factory=list)
    then: tuple[Event, ...] = ()
    """Emitted once every call of the turn has a result. They move the run on, so they end the turn."""
    ends_turn: bool = False
    also_answers: str = ""
    """The tool whose remaining calls of this turn were handled together with this one."""

    @classmethod
    def error(cls, text: str) -> "Outcome":
        return cls(text, is_error=True, fault=one_line(text, 200))
