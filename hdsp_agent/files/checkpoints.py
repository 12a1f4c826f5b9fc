"""The files as they were before a step, and what has been written since. Blocks."""

import fnmatch
import os
import re
import stat
import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePath

from hdsp_agent.files.backups import MAX_FILE_BYTES, Backups, Mark
from hdsp_agent.files.tree_scan import MAX_ENTRIES, MAX_SECONDS, TreeScan, list_folder, settled, was_written

MAX_STEP_BYTES = 128 * 2**20
# For what folders and globs cover. Less, since a "." or "*" in code is seldom meant as a path.
MAX_FOLDER_BYTES = 32 * 2**20
MAX_STEP_SECONDS = 1

_GLOB = re.compile(r"[*?\[]")


class Allowance:
    """How much reading one step's backups may still cost."""

    def __init__(self, size: int = MAX_STEP_BYTES) -> None:
        self._bytes = size
        self._deadline = time.monotonic() + MAX_STEP_SECONDS

    def take(self, size: int) -> bool:
        if size > min(self._bytes, MAX_FILE_BYTES) or time.monotonic() > self._deadline:
            return False
        self._bytes -= size
        return True


@dataclass(frozen=True)
class FileDifference:
    path: str
    before: os.stat_result | None
    after: os.stat_result | None


class Checkpoint:
    """Made by `FileHistory.begin`, and good only in the process that made it. Its paths are absolute."""

    def __init__(self, root: str, cwd: str, skipped: Collection[str]) -> None:
        self.marks: dict[str, Mark] = {}
        self._root, self._cwd, self._skipped = root, cwd, skipped
        self._tree = TreeScan(skipped)
        self._named: dict[str, os.stat_result | None] = {}
        self._notebook_patterns: list[str] = []

    def record(self, paths: Iterable[str], backups: Backups) -> None:
        self._tree.scan(self._cwd)
        covered = dict.fromkeys(file for text in dict.fromkeys(paths) for file in self._name(text))
        for path, found in self._tree.files():
            if self._watches(path):
                folder, name = os.path.split(path)
                self._tree.folders[folder][name] = settled(path, found)
        for path, before in self._named.items():
            if before and is_inside(path, self._root):
                self._named[path] = self._listed(path) or settled(path, before)
        named = [(path, before) for path, before in self._named.items() if before]
        self._back_up(named, backups, Allowance(MAX_STEP_BYTES))
        listed = [(path, old) for path in covered if self._watches(path) and (old := self._listed(path))]
        self._back_up(sorted(listed, key=lambda item: item[1].st_size), backups, Allowance(MAX_FOLDER_BYTES))

    def differences(self) -> list[FileDifference]:
        """The watched files that were written or deleted since."""
        pairs = {path: (before, after) for path, before, after in self._compare_tree() if self._watches(path)}
        pairs.update({path: (before, regular_file(path)) for path, before in self._named.items()})
        return [
            FileDifference(path, before, after)
            for path, (before, after) in sorted(pairs.items())
            if (was_written(before, after) if before and after else before is not after)
        ]

    def new_folders_above(self, path: str) -> int:
        for depth, folder in enumerate(PurePath(path).parents):
            if (listing := self._tree.folders.get(str(folder))) is not None:
                return 0 if PurePath(path).relative_to(folder).parts[0] in listing else depth
        return 0

    def _back_up(
        self, files: list[tuple[str, os.stat_result]], backups: Backups, allowance: Allowance
    ) -> None:
        for path, found in files:
            if path in self.marks or not allowance.take(found.st_size):
                continue
            if is_inside(path, self._root):
                self.marks[path] = backups.back_up(path, found)
            else:
                self.marks[path] = backups.mark(path, found, keep=False)

    def _name(self, text: str) -> list[str]:
        """Watch what a text names, if anything. Returns the files that it covers as a folder or a glob."""
        path = locate(text, self._cwd)
        if path is None or is_in_git(path):
            return []
        try:
            found = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            self._named[path] = None
            return self._matches(path) if _GLOB.search(text) else []
        except OSError:
            return []
        if stat.S_ISREG(found.st_mode):
            self._named[path] = found
        return self._files_under(path) if stat.S_ISDIR(found.st_mode) else []

    def _matches(self, pattern: str) -> list[str]:
        start = (
            len(os.path.commonpath([pattern, self._cwd])) if is_inside(pattern, self._root) else len(pattern)
        )
        if not (first := _GLOB.search(pattern, start)):
            return []
        folder = os.path.dirname(pattern[: first.start()])
        # Most such texts are regular expressions, and are ruled out by their first part.
        part = pattern[len(folder) :].lstrip(os.sep).partition(os.sep)[0]
        ruled_out = folder in self._tree.folders and not fnmatch.filter(self._tree.folders[folder], part)
        # The folder's own name may hold brackets, which are no part of the pattern.
        pattern = _GLOB.sub(r"[\g<0>]", folder) + pattern[len(folder) :]
        if pattern.endswith(".ipynb"):
            self._notebook_patterns.append(pattern)
        files = self._files_under(folder) if not ruled_out and os.path.isdir(folder) else []
        return [path for path in files if matches(path, pattern)]

    def _files_under(self, folder: str) -> list[str]:
        if not is_inside(folder, self._root) or any(is_inside(folder, path) for path in self._skipped):
            return []
        self._tree.scan(folder)
        return [path for path, _ in self._tree.files(folder)]

    def _watches(self, path: str) -> bool:
        """An open notebook is saved by its tab at any time, so it counts only where it is named."""
        if not path.endswith(".ipynb") or path in self._named:
            return True
        return any(matches(path, pattern) for pattern in self._notebook_patterns)

    def _listed(self, path: str) -> os.stat_result | None:
        folder, name = os.path.split(path)
        return self._tree.folders.get(folder, {}).get(name)

    def _compare_tree(self) -> Iterator[tuple[str, os.stat_result | None, os.stat_result | None]]:
        deadline = time.monotonic() + 10 * MAX_SECONDS
        new_folders = [path for path, before in self._named.items() if not before and os.path.isdir(path)]
        for folder, old in self._tree.folders.items():
            if not (found := list_folder(folder, limit=len(old) + MAX_ENTRIES, deadline=deadline)):
                continue
            now, subfolders = found
            new_folders += [p for p in subfolders if os.path.basename(p) not in old and self._tree.enters(p)]
            for name in old.keys() | now.keys():
                # What was a link or a folder has no earlier state here, so a file in its place is not new.
                if old.get(name) or name not in old:
                    yield os.path.join(folder, name), old.get(name), now.get(name)
        added = TreeScan(self._skipped)
        for folder in new_folders:
            if is_inside(folder, self._root) and not os.path.exists(os.path.join(folder, "pyvenv.cfg")):
                added.scan(folder)
        yield from ((path, None, after) for path, after in added.files())


def locate(text: str, cwd: str) -> str | None:
    """The real path that a text names, or None if it cannot be a path."""
    if not text.strip() or len(text) > 1024 or "\n" in text or "://" in text:
        return None
    try:
        return os.path.realpath(os.path.join(cwd, os.path.expanduser(text) if text[:2] == "~/" else text))
    except (OSError, ValueError):
        return None


def matches(path: str, pattern: str) -> bool:
    """Whether a glob matches a path or a folder above it."""
    if "**" in pattern:
        return fnmatch.fnmatchcase(path, pattern.replace("**" + os.sep, "*"))
    return fnmatch.fnmatchcase(os.sep.join(path.split(os.sep)[: pattern.count(os.sep) + 1]), pattern)


def is_inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


def is_in_git(path: str) -> bool:
    return ".git" in path.lower().split(os.sep)


def regular_file(path: str) -> os.stat_result | None:
    try:
        found = os.lstat(path)
    except OSError:
        return None
    return found if stat.S_ISREG(found.st_mode) else None
