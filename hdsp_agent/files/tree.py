"""Walk the workspace as git and the Jupyter file browser would show it."""

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from hdsp_agent.files.encoding import read_text
from hdsp_agent.files.paths import folders_down_to, is_hidden

_NEVER_SHOWN = {".git", ".ipynb_checkpoints", "__pycache__"}
_NOT_DESCENDED = {"node_modules", "site-packages"}
_LONGEST_IGNORE_FILE = 256 * 1024

_Rules = list[tuple[Path, GitIgnoreSpec]]


@dataclass(frozen=True)
class TreeEntry:
    path: Path
    is_folder: bool
    ignored: bool


@dataclass(frozen=True)
class Tree:
    root: Path
    allow_hidden: bool

    def entries(self, folder: Path) -> list[TreeEntry]:
        """What `folder` holds: folders first, then files, each by name."""
        return self._entries(folder, self._rules_down_to(folder))

    def files(self, folder: Path) -> Iterator[Path]:
        """Every file under `folder` that is not ignored. Links to folders are not followed."""
        pending = [(folder, self._rules_down_to(folder))]
        while pending:
            current, rules = pending.pop()
            try:
                entries = [entry for entry in self._entries(current, rules) if not entry.ignored]
            except OSError:
                continue
            yield from (entry.path for entry in entries if not entry.is_folder)
            pending += [
                (entry.path, rules + _rules_of(entry.path))
                for entry in reversed(entries)
                if entry.is_folder and not entry.path.is_symlink() and entry.path.name not in _NOT_DESCENDED
            ]

    def _rules_down_to(self, folder: Path) -> _Rules:
        rules: _Rules = []
        for each in folders_down_to(folder, self.root):
            # Whoever names an ignored folder wants to see inside it.
            rules = ([] if _is_ignored(each, True, rules) else rules) + _rules_of(each)
        return rules

    def _entries(self, folder: Path, rules: _Rules) -> list[TreeEntry]:
        found = []
        with os.scandir(folder) as scan:
            for item in scan:
                path = Path(item.path)
                if item.name in _NEVER_SHOWN or (not self.allow_hidden and is_hidden(path)):
                    continue
                if item.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(self.root):
                    continue
                is_folder = os.path.isdir(path)
                found.append(TreeEntry(path, is_folder, _is_ignored(path, is_folder, rules)))
        return sorted(
            found, key=lambda entry: (not entry.is_folder, entry.path.name.lower(), entry.path.name)
        )


def _rules_of(folder: Path) -> _Rules:
    source = folder / ".gitignore"
    if not os.path.isfile(source) or source.is_symlink():
        return []
    try:
        lines = read_text(source, _LONGEST_IGNORE_FILE).splitlines()
    except OSError:
        return []
    patterns: list[Any] = []
    for line in lines:
        # Git passes over a pattern that makes no sense.
        with contextlib.suppress(ValueError, re.error):
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return [(folder, GitIgnoreSpec(patterns))]


def _is_ignored(path: Path, is_folder: bool, rules: _Rules) -> bool:
    for folder, spec in reversed(rules):
        verdict = spec.check_file(path.relative_to(folder).as_posix() + "/" * is_folder).include
        if verdict is not None:
            return verdict
    return False
