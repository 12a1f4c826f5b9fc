"""A live run: its record, the log behind it, and whoever is watching."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar

from hdsp_agent.agent.run_context import RunContext
from hdsp_agent.protocol.base import AgentError, Data
from hdsp_agent.protocol.cells import CellChange
from hdsp_agent.protocol.events import CellChanged, Event, Noted
from hdsp_agent.protocol.messages import Image
from hdsp_agent.protocol.status import Pause
from hdsp_agent.protocol.view import Entry
from hdsp_agent.state.apply import apply_events
from hdsp_agent.state.run_state import RunState

D = TypeVar("D", bound=Data)

Watcher = Callable[[Event | CellChange | None], None]
"""Gets each event, each live output, and None when only `Run.live` changed. Must return at once."""


class Log(Protocol):
    def append(self, event: Event) -> None: ...

    async def write(self) -> None:
        """Hand all that was appended to the file system, which says so if it has no room."""

    async def flush(self) -> None:
        """Return once all that was appended is on disk."""


class PauseRequired(Exception):
    """Leaves the work where it is. Once the person has chosen, it is taken up again from the record."""

    def __init__(self, pause: Pause) -> None:
        super().__init__(pause.title)
        self.pause = pause


@dataclass
class Live:
    """What is under way now. None of it is logged."""

    status: str = ""
    text: str = ""
    tool: str = ""
    arguments: str = ""
    output: str = ""


class Run:
    def __init__(self, state: RunState, log: Log) -> None:
        self.state = state
        self.log = log
        self.live = Live()
        self.watchers: list[Watcher] = []
        self.attached: RunContext | None = None
        self.plots: dict[int, list[Image]] = {}
        """What a model's own cell drew, by action, until the model has been shown it."""
        self.is_reviewing = False
        """An undo or a rerun is under way, after the run's end."""
        self.users_cells: tuple[int, list[str]] = (-1, [])
        """The notebook's own code, and the gate after which it was read."""
        self.cells_checked_at = -1
        """The gate after which the run's cells were last seen to be as it left them."""
        self._ticks = 0

    @property
    def context(self) -> RunContext:
        if self.attached is None:
            raise AgentError("no_kernel", "This run has no kernel.", "Open its notebook and try again.")
        return self.attached

    @property
    def revision(self) -> int:
        return self.state.seq * 1_000_000 + self._ticks

    def emit(self, *events: Event) -> None:
        for event in events:
            event = self._without_keys(event)
            event.seq, event.at = self.state.seq + 1, time.time()
            apply_events(self.state, [event])
            self.log.append(event)
            self._ticks = 0
            self._tell(event)

    def note(self, kind: Literal["agent", "activity", "notice", "warning"], text: str) -> None:
        self.emit(Noted(entry=Entry(kind=kind, text=text)))

    def change_cell(self, change: CellChange) -> None:
        self.emit(CellChanged(change=change))

    def show(self, change: CellChange | None = None) -> None:
        """Tell the watchers that `live` has changed, or that a running cell has new outputs."""
        self._ticks += 1
        self._tell(self._without_keys(change) if change else None)

    def show_status(self, status: str) -> None:
        self.live = Live(status=status)
        self.show()

    def command_environment(self) -> dict[str, str]:
        env = {"HDSP_AGENT_DEVICE": self.state.start.device}
        if self.context.settings.cloud == "bedrock":  # only then are these a provider's keys
            env |= dict.fromkeys(("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"), "")
        return env

    def mask_keys(self, text: str) -> str:
        return self.attached.desk.masker.mask_known(text) if self.attached else text

    def _without_keys(self, data: D) -> D:
        try:
            text = data.model_dump_json()
        except ValueError:  # a lone surrogate, which UTF-8 cannot hold
            text = json.dumps(data.model_dump(), ensure_ascii=False).encode(errors="replace").decode()
            data = data.model_validate_json(text)
        masked = self.mask_keys(text)
        return data if masked == text else data.model_validate_json(masked)

    def _tell(self, news: Event | CellChange | None) -> None:
        for watcher in list(self.watchers):
            watcher(news)
