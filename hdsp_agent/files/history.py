"""What a step did to files: the proof for its file checks, and the way back. Every method blocks."""

import contextlib
import difflib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from jupyter_core.paths import jupyter_data_dir

from hdsp_agent.files.atomic import write_atomically
from hdsp_agent.files.backups import Backups, Mark, same_content
from hdsp_agent.files.checkpoints import (
    Allowance,
    Checkpoint,
    FileDifference,
    is_in_git,
    is_inside,
    locate,
    matches,
    regular_file,
)
from hdsp_agent.files.encoding import decode, is_binary
from hdsp_agent.files.tree_scan import identity
from hdsp_agent.files.workspace import Workspace
from hdsp_agent.protocol.evidence import CheckResult, FileChange, Restoration
from hdsp_agent.protocol.plan import Check
from hdsp_agent.protocol.text import clip

__all__ = ["Checkpoint", "FileHistory"]

MAX_DIFF_BYTES = 128 * 2**10
MAX_DIFF_LINES = 3000
MAX_DIFF_CHARACTERS = 8000


class FileHistory:
    """A change's path is relative to the workspace's working folder, or absolute outside the workspace."""

    def __init__(self, workspace: Workspace, store: Path) -> None:
        self._workspace = workspace
        self._root, self._cwd = str(workspace.root), str(workspace.cwd)
        self._backups = Backups(store)
        # Our own logs and backups change during every step, and may lie within the workspace.
        own = {os.path.realpath(store), os.path.realpath(jupyter_data_dir())}
        self._skipped = {folder for folder in own if not is_inside(self._cwd, folder)}

    def begin(self, paths: Iterable[str]) -> Checkpoint:
        """Note the files under the working folder, and back up those that `paths` name. Junk is ignored."""
        checkpoint = Checkpoint(self._root, self._cwd, self._skipped)
        checkpoint.record(paths, self._backups)
        return checkpoint

    def changes(self, checkpoint: Checkpoint) -> list[FileChange]:
        """The files written or deleted since, by path. One rewritten with the same bytes is `modified`."""
        differences = checkpoint.differences()
        arrived = {identity(found.after): found.path for found in differences if found.after}
        allowance = Allowance()
        marks = dict(checkpoint.marks)
        only_copies = set()
        for found in differences:
            # A file that was merely moved can still be backed up, from where it is now.
            moved_to = arrived.get(identity(found.before)) if found.before else None
            if found.before and moved_to and moved_to != found.path:
                if found.path not in marks and allowance.take(found.before.st_size):
                    marks[found.path] = self._backups.mark(moved_to, found.before, keep=True)
                if found.path not in marks or not self._backups.holds(marks[found.path]):
                    only_copies.add(moved_to)
        changes = [self._change(found, marks.get(found.path), checkpoint, allowance) for found in differences]
        for found, change in zip(differences, changes, strict=True):
            change.restorable &= found.path not in only_copies
        return changes

    def check_file(self, check: Check, changes: Sequence[FileChange]) -> CheckResult:
        """Judge a file check by one step's changes. Its path may be a file, a folder or a glob."""
        target = self._locate(check.path)
        found = [
            steps
            for path, steps in _by_path(changes).items()
            if target and (is_inside(self._absolute(path), target) or self._matches(path, check.path))
        ]
        states = [(Mark.parse(steps[0].before), Mark.parse(steps[-1].after)) for steps in found]
        fault = _file_check_fault(check, states, exists=self._exists(target))
        return CheckResult(label=check.label, passed=not fault, detail=fault)

    def conflicts(self, changes: Sequence[FileChange]) -> list[str]:
        """The paths that someone else has changed since these changes, or between two of them."""
        return [path for path, steps in _by_path(changes).items() if self._is_conflict(path, steps)]

    def restore(self, changes: Sequence[FileChange]) -> Restoration:
        """Put each file back as it was before these changes, unless that would lose something."""
        outcome = Restoration()
        # Created files go first: one may stand where a deleted file's folder was.
        for path, steps in sorted(_by_path(changes).items(), key=lambda item: item[1][0].before is not None):
            try:
                reason = self._restore(path, steps)
            except OSError as error:
                reason = f"it could not be put back ({error.strerror})"
            if reason:
                outcome.not_restored[path] = reason
            else:
                outcome.restored.append(path)
        return outcome

    def content_before(self, change: FileChange) -> bytes | None:
        """None if the file was absent, or has no backup."""
        mark = Mark.parse(change.before)
        return self._backups.read(mark) if mark else None

    def diff(self, change: FileChange) -> str:
        """A bounded unified diff, or "" unless both sides are small, kept and UTF-8 text."""
        before, after = self._lines(change.before), self._lines(change.after)
        if before is None or after is None:
            return ""
        lines = difflib.unified_diff(before, after, f"a/{change.path}", f"b/{change.path}", lineterm="")
        return clip("\n".join(lines), MAX_DIFF_CHARACTERS)

    def _change(
        self, found: FileDifference, before: Mark | None, checkpoint: Checkpoint, allowance: Allowance
    ) -> FileChange:
        inside = is_inside(found.path, self._root)
        before = before or (Mark.of(found.before) if found.before else None)
        after = Mark.of(found.after) if found.after else None
        if found.after and allowance.take(found.after.st_size):
            for_diff = inside and found.after.st_size <= MAX_DIFF_BYTES
            after = self._backups.mark(found.path, found.after, keep=for_diff)
        if after and not before:
            after = after.model_copy(update={"new_folders": checkpoint.new_folders_above(found.path)})
        return FileChange(
            path=self._workspace.relative(Path(found.path)) if inside else found.path,
            kind="created" if before is None else "deleted" if after is None else "modified",
            before=str(before) if before else None,
            after=str(after) if after else None,
            restorable=inside and (before is None or self._backups.holds(before)),
        )

    def _absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._cwd, path))

    def _locate(self, text: str) -> str:
        """The place that a check names, or "" if it can be none."""
        return locate(text, self._cwd) or ""

    def _exists(self, target: str) -> bool:
        return os.path.lexists(target)

    def _matches(self, path: str, pattern: str) -> bool:
        return matches(os.path.normpath(path), os.path.normpath(pattern))

    def _is_as(self, path: str, mark: Mark | None) -> bool:
        target = self._absolute(path)
        if mark is None:
            return not os.path.lexists(target)
        found = regular_file(target)
        if found is None or found.st_size != mark.size:
            return False
        return same_content(
            mark, self._backups.mark(target, found, keep=False) if mark.digest else Mark.of(found)
        )

    def _is_conflict(self, path: str, steps: list[FileChange]) -> bool:
        # A step may start from any earlier state, since a failed attempt is rolled back.
        known = [Mark.parse(steps[0].before)]
        for step in steps:
            if not any(same_content(Mark.parse(step.before), state) for state in known):
                return True
            known.append(Mark.parse(step.after))
        return not self._is_as(path, known[-1])

    def _restore(self, path: str, steps: list[FileChange]) -> str:
        """Returns why the file was left alone, or ""."""
        original = Mark.parse(steps[0].before)
        if reason := self._why_off_limits(path):
            return reason
        if (original is None or original.digest) and self._is_as(path, original):
            return ""
        if self._is_behind_a_link(path) or self._is_conflict(path, steps):
            return "it has been changed since"
        data = self._backups.read(original) if original else b""
        if data is None:
            return "it has no backup: the step did not name it, or it was too large"
        if not steps[0].restorable:
            return "it is the only copy of a file that was moved here"
        if original:
            self._write(path, data, original.mode)
        else:
            self._remove(path, Mark.parse(steps[0].after))
        return ""

    def _why_off_limits(self, path: str) -> str:
        target = self._absolute(path)
        if not is_inside(target, self._root):
            return "it is outside the workspace"
        return "it belongs to git" if is_in_git(target) else ""

    def _is_behind_a_link(self, path: str) -> bool:
        return os.path.realpath(self._absolute(path)) != self._absolute(path)

    def _write(self, path: str, data: bytes, mode: int) -> None:
        target = Path(self._absolute(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(target, data, mode=mode)

    def _remove(self, path: str, created: Mark | None) -> None:
        target = Path(self._absolute(path))
        self._backups.take_in(target)
        with contextlib.suppress(OSError):  # a folder that is not empty stays
            for folder in target.parents[: created.new_folders if created else 0]:
                folder.rmdir()

    def _lines(self, text: str | None) -> list[str] | None:
        mark = Mark.parse(text)
        if mark is None:
            return []
        data = self._backups.read(mark) if mark.size <= MAX_DIFF_BYTES else None
        if data is None or data.count(b"\n") > MAX_DIFF_LINES:
            return None
        content = decode(data)
        return None if is_binary(content) else content.splitlines()


def _by_path(changes: Sequence[FileChange]) -> dict[str, list[FileChange]]:
    grouped: dict[str, list[FileChange]] = {}
    for change in changes:
        grouped.setdefault(change.path, []).append(change)
    return grouped


def _file_check_fault(check: Check, states: list[tuple[Mark | None, Mark | None]], *, exists: bool) -> str:
    """Why a check fails, given the state before and after of each changed file that it covers. Else ""."""
    if check.kind == "file_deleted":
        if exists:
            return f"{check.path} still exists."
        deleted = any(before and not after for before, after in states)
        return "" if deleted else f"{check.path} was not there before this step."
    written = [(before, after) for before, after in states if after]
    if not written:
        return (
            f"{check.path} is there, but this step did not write it."
            if exists
            else f"{check.path} does not exist."
        )
    if check.kind == "file_created":
        return ""
    rewritten = [(before, after) for before, after in written if before]
    if not rewritten:
        return f"{check.path} was created, not modified: it was not there before this step."
    if all(before.digest and before.digest == after.digest for before, after in rewritten):
        return f"{check.path} was written, but its content is the same as before."
    return ""
