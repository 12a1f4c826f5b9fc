"""Which runs belong to which notebook, and what a follow-up remembers of them. Every function blocks."""

import contextlib
import hashlib
import json
import os
from pathlib import Path

from hdsp_agent.protocol.text import clip
from hdsp_agent.runs.folders import home, write_json
from hdsp_agent.state.run_state import RunState
from hdsp_agent.tools.history import describe_turn
from hdsp_agent.tools.redactor import Redactor

VERSION = 1
REMEMBERED_RUNS = 4


def _file(notebook: Path) -> Path:
    name = hashlib.sha256(os.fsencode(os.path.realpath(notebook))).hexdigest()[:24]
    return home() / "conversations" / f"{name}.json"


def _read(file: Path) -> tuple[Path, list[str]]:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        data = json.loads(file.read_bytes())
        return Path(data["notebook"]), list(data["runs"])
    return Path(), []


def _write(notebook: Path, runs: list[str]) -> None:
    write_json(_file(notebook), {"version": VERSION, "notebook": os.path.realpath(notebook), "runs": runs})


def runs_of(notebook: Path) -> list[str]:
    """Oldest first."""
    return _read(_file(notebook))[1]


def neighbours(run_id: str) -> tuple[list[str], list[str]]:
    """The runs before it and after it in its conversation, oldest first."""
    for file in (home() / "conversations").glob("*.json"):
        if run_id in (runs := _read(file)[1]):
            return runs[: runs.index(run_id)], runs[runs.index(run_id) + 1 :]
    return [], []


def add(notebook: Path, run_id: str) -> None:
    _write(notebook, [*runs_of(notebook), run_id])


def forget(notebook: Path) -> None:
    _file(notebook).unlink(missing_ok=True)


def under(path: Path) -> list[Path]:
    """The notebooks with a conversation that are at this path, or in this folder."""
    notebooks = (_read(file)[0] for file in (home() / "conversations").glob("*.json"))
    return [notebook for notebook in notebooks if notebook.is_relative_to(os.path.realpath(path))]


def move(old: Path, new: Path) -> None:
    _write(new, runs_of(old))
    forget(old)


def memory(states: list[RunState], redactor: Redactor) -> str:
    """The latest turns in brief, for a model too small for more."""
    return "\n".join(clip(describe_turn(state, redactor), 600) for state in states[-REMEMBERED_RUNS:])
