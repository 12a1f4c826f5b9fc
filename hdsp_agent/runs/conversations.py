"""Which runs belong to which notebook, and what a follow-up remembers of them. Every function blocks."""

import contextlib
import hashlib
import json
import os
from dataclasses import dataclass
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


@dataclass(frozen=True)
class StoredConversation:
    notebook: Path
    runs: list[str]
    """Since the latest reset, oldest first."""
    earlier: list[str]
    """From before it. No model is told of them, but they can be shown and undone."""

    @property
    def all_runs(self) -> list[str]:
        return [*self.earlier, *self.runs]


def _read(file: Path) -> StoredConversation:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        data = json.loads(file.read_bytes())
        return StoredConversation(Path(data["notebook"]), list(data["runs"]), list(data.get("earlier", [])))
    return StoredConversation(Path(), [], [])


def _write(notebook: Path, runs: list[str], earlier: list[str]) -> None:
    path = os.path.realpath(notebook)
    write_json(_file(notebook), {"version": VERSION, "notebook": path, "runs": runs, "earlier": earlier})


def read(notebook: Path) -> StoredConversation:
    return _read(_file(notebook))


def runs_of(notebook: Path) -> list[str]:
    """Oldest first, those of earlier conversations included."""
    return read(notebook).all_runs


def neighbours(run_id: str) -> tuple[list[str], list[str]]:
    """The runs before it since the latest reset, and all its notebook's runs after it, oldest first."""
    for stored in map(_read, (home() / "conversations").glob("*.json")):
        if run_id in (runs := stored.all_runs):
            position = runs.index(run_id)
            return runs[len(stored.earlier) : position], runs[position + 1 :]
    return [], []


def add(notebook: Path, run_id: str) -> None:
    stored = read(notebook)
    _write(notebook, [*stored.runs, run_id], stored.earlier)


def reset(notebook: Path) -> None:
    if runs := runs_of(notebook):
        _write(notebook, [], runs)


def forget(notebook: Path) -> None:
    _file(notebook).unlink(missing_ok=True)


def under(path: Path) -> list[Path]:
    """The notebooks with a conversation that are at this path, or in this folder."""
    notebooks = (_read(file).notebook for file in (home() / "conversations").glob("*.json"))
    return [notebook for notebook in notebooks if notebook.is_relative_to(os.path.realpath(path))]


def move(old: Path, new: Path) -> None:
    stored = read(old)
    _write(new, stored.runs, stored.earlier)
    forget(old)


def memory(states: list[RunState], redactor: Redactor) -> str:
    """The latest turns in brief, for a model too small for more."""
    return "\n".join(clip(describe_turn(state, redactor), 600) for state in states[-REMEMBERED_RUNS:])
