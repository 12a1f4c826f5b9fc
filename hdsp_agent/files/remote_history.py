"""File tracking for a gateway's kernel. Small backups are copied here, since its disk may not outlast it."""

import contextlib
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from hdsp_agent.files.history import ChangesByAction, FileHistory, FileRestoration, TrackedChanges
from hdsp_agent.files.remote_workspace import CHUNK_BYTES, RemoteWorkspace
from hdsp_agent.protocol.base import AgentError

MAX_COPIES = 16
"""Of one action's files."""


class RemoteHistory(FileHistory):
    def __init__(
        self, workspace: RemoteWorkspace, call_here: Callable[..., Any], store: Path, *, is_python: bool
    ) -> None:
        """`store` is the run's folder of backups on this machine. Only a Python kernel shows its files."""
        super().__init__(workspace.ask, store.parent.name, root="", cwd="")
        self._workspace, self._is_reachable = workspace, is_python
        self._here = FileHistory(call_here, store, root=store, cwd=store)

    def begin(self, request: dict[str, Any]) -> bool:
        return not self._is_reachable or super().begin(request)

    def changes(self, action: int) -> TrackedChanges:
        """Also fetches the small files that were written, so that they can be checked to parse."""
        if not self._is_reachable:
            return TrackedChanges()
        tracked = super().changes(action)
        self._workspace.drop_copies()
        for change in tracked.files[:MAX_COPIES]:
            with contextlib.suppress(AgentError):
                _copy_backups(self, self._here, [change.before, change.after])
                if _is_small(change.after) and change.kind != "deleted":
                    self._workspace.fetch(change.path)
        return tracked

    def restore(self, actions: ChangesByAction) -> FileRestoration:
        _copy_backups(self._here, self, [change.before for changes in actions for change in changes])
        return super().restore(actions)

    def content(self, mark: str | None) -> bytes | None:
        return self._here.content(mark)


def _is_small(mark: str | None) -> bool:
    return mark is not None and json.loads(mark).get("size", 0) <= CHUNK_BYTES


def _copy_backups(source: FileHistory, target: FileHistory, marks: Iterable[str | None]) -> None:
    for mark in target.ask("lacking_backups", marks=list(filter(_is_small, marks))):
        if (data := source.ask("read_backup", mark=mark)) is not None:
            target.ask("add_backup", data=data)
