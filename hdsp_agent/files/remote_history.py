"""What a step did to the files of a kernel on another machine, and the way back. Backups are kept here."""

import contextlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from hdsp_agent.files.backups import Mark, same_content
from hdsp_agent.files.checkpoints import Checkpoint, is_in_git, is_inside
from hdsp_agent.files.history import FileHistory
from hdsp_agent.files.remote_workspace import CHUNK_BYTES, RemoteWorkspace, could_be_paths
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.evidence import FileChange

MAX_COPIES = 16
"""Of one step's files, before it and again after it. Each may be one chunk."""

Stamp = list[int]


def _mark(stamp: Stamp, digest: str | None = None) -> Mark:
    return Mark(size=stamp[0], mtime_ns=stamp[1], mode=stamp[2], digest=digest)


class _Scan(Checkpoint):
    def __init__(self, paths: list[str]) -> None:
        super().__init__("", "", ())
        self.paths = paths
        self.named: dict[str, Stamp | None] = {}
        self.folder: dict[str, Stamp] | None = None


class RemoteHistory(FileHistory):
    """Every method but `check_file` and `diff` waits for the kernel."""

    def __init__(self, workspace: RemoteWorkspace, store: Path) -> None:
        super().__init__(workspace, store)
        self._remote = workspace
        self._present: set[str] = set()

    def begin(self, paths: Iterable[str]) -> Checkpoint:
        before = self._scan(could_be_paths(paths))
        before.marks = self._marks(before.named)
        return before

    def changes(self, checkpoint: Checkpoint) -> list[FileChange]:
        assert isinstance(checkpoint, _Scan)
        before, after = checkpoint, self._scan(checkpoint.paths)
        pairs = {
            name: (stamp, after.named[name]) for name, stamp in before.named.items() if name in after.named
        }
        if before.folder is not None and after.folder is not None:
            for name in before.folder.keys() | after.folder.keys():
                pairs.setdefault(name, (before.folder.get(name), after.folder.get(name)))
        changed = {name: (old, new) for name, (old, new) in sorted(pairs.items()) if old != new}
        marks = self._marks({name: new for name, (_, new) in changed.items()})
        # A file that was merely moved looks new, and may be the only copy.
        lost = [
            old for name, (old, _) in changed.items() if old and not self._is_kept(before.marks.get(name))
        ]
        return [
            FileChange(
                path=name,
                kind="created" if old is None else "deleted" if new is None else "modified",
                before=str(before.marks.get(name) or _mark(old)) if old else None,
                after=str(marks.get(name) or _mark(new)) if new else None,
                restorable=not os.path.isabs(name) and old not in lost and new not in lost,
            )
            for name, (old, new) in changed.items()
        ]

    def conflicts(self, changes: Sequence[FileChange]) -> list[str]:
        try:
            return super().conflicts(changes)
        except AgentError:  # the kernel is gone, which `restore` will report for each file
            return []

    def _scan(self, paths: list[str]) -> _Scan:
        """Empty if the kernel cannot be asked. Then no change is seen, and so no file check passes."""
        scan = _Scan(paths)
        with contextlib.suppress(AgentError):
            found = self._remote.ask("scan", paths=paths, whole_folder=True)
            scan.named, scan.folder = found["named"], found["folder"]
            self._present = {*(scan.folder or ()), *(name for name, stamp in scan.named.items() if stamp)}
        return scan

    def _marks(self, stamps: dict[str, Stamp | None]) -> dict[str, Mark]:
        """Back up the first few small files. Their copies also serve to check that they parse."""
        small = [
            (name, s) for name, s in stamps.items() if s and s[0] <= CHUNK_BYTES and not os.path.isabs(name)
        ]
        self._remote.drop_copies()
        marks = {}
        for name, stamp in small[:MAX_COPIES]:
            with contextlib.suppress(AgentError, OSError):
                marks[name] = self._back_up(name, stamp)
        return marks

    def _back_up(self, name: str, stamp: Stamp) -> Mark:
        if (data := self._remote.download(name, CHUNK_BYTES)) is None:
            return _mark(stamp)
        self._remote.keep_copy(name, data)
        copy = self._absolute(name)
        return _mark(stamp, self._backups.mark(copy, os.stat(copy), keep=True).digest)

    def _is_kept(self, mark: Mark | None) -> bool:
        return mark is not None and self._backups.holds(mark)

    def _is_as(self, path: str, mark: Mark | None) -> bool:
        named = self._remote.ask("scan", paths=[path], whole_folder=False)["named"]
        if path not in named:  # it has become a link
            return False
        if named[path] is None or mark is None or named[path][0] != mark.size:
            return named[path] is None and mark is None
        return same_content(mark, self._back_up(path, named[path]) if mark.digest else _mark(named[path]))

    def _locate(self, text: str) -> str:
        return self._absolute(text)

    def _exists(self, target: str) -> bool:
        """As of the last scan, so that the kernel need not be asked."""
        return any(is_inside(self._absolute(name), target) for name in self._present)

    def _restore(self, path: str, steps: list[FileChange]) -> str:
        try:
            return super()._restore(path, steps)
        except AgentError as error:
            return f"it is out of reach: {error.message}"

    def _why_off_limits(self, path: str) -> str:
        if os.path.isabs(path):
            return "it is outside the kernel's folder"
        return "it belongs to git" if is_in_git(path) else ""

    def _is_behind_a_link(self, path: str) -> bool:
        return False  # the kernel's scan leaves links out, so one already counts as a conflict

    def _write(self, path: str, data: bytes, mode: int) -> None:
        self._remote.upload(path, data, mode)

    def _remove(self, path: str, created: Mark | None) -> None:
        self._remote.ask("remove", path=path)
