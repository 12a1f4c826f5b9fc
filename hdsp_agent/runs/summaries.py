"""One small cache file for each run, so that listing runs replays no unchanged log. Every function blocks."""

import contextlib
from pathlib import Path

from hdsp_agent import __version__
from hdsp_agent.agent.execution.undo import undoable
from hdsp_agent.protocol.base import AgentError, Data
from hdsp_agent.protocol.status import RunResult
from hdsp_agent.protocol.text import one_line
from hdsp_agent.runs.archive import read_state
from hdsp_agent.runs.folders import private
from hdsp_agent.runs.log import Reader, run_ids
from hdsp_agent.state.result import result_of
from hdsp_agent.state.run_state import RunState

FILE_NAME = "summary.json"

Stamp = tuple[str, int, int]
"""The release that made a summary, and the size and modification time of the log that it was made from."""


class RunSummary(Data):
    stamp: Stamp | None = None
    at: float
    root: str
    cwd: str
    prompt: str
    prompt_cell: str | None
    unsaved: bool
    can_undo: bool
    result: RunResult


def summarise(state: RunState) -> RunSummary:
    start = state.start
    return RunSummary(
        at=start.at,
        root=start.root,
        cwd=start.cwd,
        prompt=one_line(state.request.prompt, 60),
        prompt_cell=start.prompt_cell.id if start.prompt_cell else None,
        unsaved=bool(state.unsaved),
        can_undo=bool(undoable(state)),
        result=result_of(state),
    )


def _stamp(log: Path) -> Stamp:
    stat = log.stat()
    return __version__, stat.st_size, stat.st_mtime_ns


def store(reader: Reader, summary: RunSummary, log_size: int) -> None:
    """Cache a summary of the log's first `log_size` bytes, unless the log has grown since."""
    with contextlib.suppress(OSError):
        summary.stamp = _stamp(reader.path)
        if summary.stamp[1] == log_size:
            # Neither atomic nor synced: a partly written file fails validation, and is made again.
            file = private(reader.folder) / FILE_NAME
            file.touch(0o600)
            file.write_bytes(summary.model_dump_json().encode())


def summary_of(run_id: str) -> RunSummary:
    reader = Reader(run_id)
    with contextlib.suppress(OSError, ValueError):
        cached = RunSummary.model_validate_json((reader.folder / FILE_NAME).read_bytes())
        if cached.stamp == _stamp(reader.path):
            return cached
    summary = summarise(read_state(reader))
    store(reader, summary, reader.offset)
    return summary


def readable_summaries(wanted: list[str]) -> dict[str, RunSummary]:
    found = {}
    for run_id in wanted:
        with contextlib.suppress(AgentError):
            found[run_id] = summary_of(run_id)
    return found


def all_summaries() -> tuple[list[RunSummary], list[AgentError]]:
    """Newest first, and why any other runs could not be read."""
    found, errors = [], []
    for run_id in run_ids():
        try:
            found.append(summary_of(run_id))
        except AgentError as error:
            errors.append(error)
    return sorted(found, key=lambda summary: summary.at, reverse=True), errors
