"""What is at a path at one moment, and its stored form."""

from __future__ import annotations

import json
import os
import re
import stat
from typing import NamedTuple

from ..paths import ProbeError

VERSION = 2


class FileState(NamedTuple):
    """An absent path has None in its place."""

    kind: str = "file"
    """`file`, `folder`, `link`, or `special` for a pipe, a socket or a device."""
    mode: int = 0
    size: int = 0
    mtime_ns: int = 0
    ctime_ns: int = 0
    inode: int = 0
    target: str = ""
    digest: str = ""
    exact_name: str = ""
    """The path, where it is not UTF-8 and so cannot be logged as it is."""
    in_use: bool = False
    """A database that was open, so that this file alone was not the whole of it."""
    log_stamp: str = ""
    """The size and time of such a database's write-ahead log."""
    new_folders: int = 0
    """Version 1 only: how many of the folders above a created file were created with it."""

    @property
    def identity(self) -> str:
        """What a rename keeps and a write does not."""
        return f"{self.inode}-{self.size}-{self.mtime_ns}"

    def encode(self) -> str:
        fields = {name: value for name, value in self._asdict().items() if value}
        return json.dumps({"version": VERSION, **fields}, separators=(",", ":"))


def decode(text: str | None) -> FileState | None:
    if text is None:
        return None
    try:
        fields = json.loads(text)
        if fields.pop("version") in (1, VERSION) and re.fullmatch("[0-9a-f]*", fields.get("digest", "")):
            return FileState(**fields)
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    message = "The record of a file's change is damaged, or comes from a newer release."
    raise ProbeError("history_unreadable", message, "Upgrade hdsp-agent and try again.")


def state_from(path: str, found: os.stat_result) -> FileState:
    mode = stat.S_IMODE(found.st_mode)
    if stat.S_ISREG(found.st_mode):
        return FileState("file", mode, found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino)
    if stat.S_ISLNK(found.st_mode):
        return FileState("link", target=os.readlink(path))
    return FileState("folder" if stat.S_ISDIR(found.st_mode) else "special", mode)


def state_at(path: str) -> FileState | None:
    """Follows no link: once a folder has been replaced by one, what the folder held is absent."""
    try:
        found = os.lstat(path)
        return None if is_behind_a_link(path) else state_from(path, found)
    except (OSError, ValueError):
        return None


def is_behind_a_link(path: str) -> bool:
    folder = os.path.dirname(path)
    return os.path.realpath(folder) != folder


def is_kind(state: FileState | None, kind: str) -> bool:
    return state is not None and state.kind == kind


def same_content(one: FileState | None, other: FileState | None) -> bool:
    """Files are compared by digest where both have one, and otherwise by size and time."""
    if one is None or other is None:
        return one is other
    if one.digest and other.digest:
        return one.digest == other.digest
    # Version 1 dated new files back by a nanosecond.
    is_as_old = abs(one.mtime_ns - other.mtime_ns) < 1000
    return is_as_old and (one.kind, one.size, one.target) == (other.kind, other.size, other.target)
