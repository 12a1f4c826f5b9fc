"""List a folder tree within bounds, and tell whether a file was written between two looks. Blocks."""

import contextlib
import os
import time
from collections import deque
from collections.abc import Collection, Iterator

MAX_ENTRIES = 20_000
MAX_SECONDS = 0.5

_SKIPPED_FOLDERS = {"node_modules", "__pycache__"}
_ENVIRONMENT_SIGNS = {"pyvenv.cfg", "conda-meta"}

Listing = dict[str, os.stat_result | None]
"""Every entry of one folder, by name. Only regular files have a stat."""


class TreeScan:
    """The folders that were listed whole. Of any other folder nothing is known, so nothing is claimed."""

    def __init__(self, skipped: Collection[str]) -> None:
        self.folders: dict[str, Listing] = {}
        self._skipped = skipped
        self._tried: set[str] = set()
        self._room = MAX_ENTRIES
        self._seconds = MAX_SECONDS

    def scan(self, top: str) -> None:
        """Add `top` and the folders under it, nearest first, until the entries or the time run out."""
        started = time.monotonic()
        queue = deque([top])
        while queue and self._room > 0 and time.monotonic() - started < self._seconds:
            folder = queue.popleft()
            if folder in self._tried:
                continue
            self._tried.add(folder)
            # One huge folder may not use up what all the others need.
            found = list_folder(folder, limit=self._room // 2, deadline=started + self._seconds)
            if found is None or (folder != top and _ENVIRONMENT_SIGNS & found[0].keys()):
                continue
            self.folders[folder], subfolders = found
            self._room -= len(found[0]) + 1
            queue.extend(path for path in subfolders if self.enters(path))
        self._seconds -= time.monotonic() - started

    def enters(self, folder: str) -> bool:
        name = os.path.basename(folder)
        return not (name.startswith(".") or name in _SKIPPED_FOLDERS or folder in self._skipped)

    def files(self, under: str = "") -> Iterator[tuple[str, os.stat_result]]:
        prefix = os.path.join(under, "")
        for folder, listing in self.folders.items():
            if (start := os.path.join(folder, "")).startswith(prefix):
                yield from ((start + name, stat) for name, stat in listing.items() if stat)


def list_folder(folder: str, *, limit: int, deadline: float) -> tuple[Listing, list[str]] | None:
    """A folder's entries and its subfolders' paths, or None if it is too large, slow or unreadable."""
    listing: Listing = {}
    subfolders = []
    try:
        with os.scandir(folder) as found:
            entries = [entry for _, entry in zip(range(limit + 1), found, strict=False)]
        if len(entries) > limit:
            return None
        for entry in entries:
            if time.monotonic() > deadline:
                return None
            if entry.is_dir(follow_symlinks=False):
                subfolders.append(entry.path)
            with contextlib.suppress(FileNotFoundError):
                is_file = entry.is_file(follow_symlinks=False) and entry.name != ".git"
                # On Windows an entry's own stat has no inode.
                listing[entry.name] = os.lstat(entry.path) if is_file else None
    except (FileNotFoundError, NotADirectoryError):
        return {}, []
    except OSError:
        return None
    return listing, sorted(subfolders)


def identity(stat: os.stat_result) -> tuple[int, int, int, int]:
    """What a rename keeps and a write does not."""
    return stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns


def was_written(before: os.stat_result, after: os.stat_result) -> bool:
    if identity(before) != identity(after):
        return True
    # A copy may set the old mtime again. That shows in ctime alone, and so do chmod, chown and ln.
    kept = all(getattr(before, f) == getattr(after, f) for f in ("st_mode", "st_uid", "st_gid", "st_nlink"))
    return kept and before.st_ctime_ns != after.st_ctime_ns


def settled(path: str, stat: os.stat_result) -> os.stat_result:
    """A stat that any later write will differ from.

    File clocks tick every few milliseconds, on some disks every two seconds, and a second write within
    the tick gets the same mtime. So a file that new is dated back by a nanosecond, which spares a wait.
    """
    tick = 20_000_000 if stat.st_mtime_ns % 1_000_000_000 else 2_000_000_000
    if stat.st_ctime_ns > stat.st_mtime_ns or abs(time.time_ns() - stat.st_mtime_ns) > tick:
        return stat
    try:
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns - 1))
        return os.lstat(path)
    except OSError:
        return stat
