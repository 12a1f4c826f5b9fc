"""Turns the paths that code uses into real locations, and those into the names that are logged."""

from __future__ import annotations

import fnmatch
import functools
import os
import sys
import tempfile
from collections.abc import Iterator

TOOL_FOLDERS = frozenset(
    ".git .cache .ipynb_checkpoints .mypy_cache .pytest_cache .ruff_cache "  # noqa: SIM905
    "__pycache__ node_modules site-packages dist-packages".split()
)
_FOLDER_VARIABLES = (
    *("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR"),
    *("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "MPLCONFIGDIR", "HF_HOME", "TORCH_HOME"),
)


class Places:
    def __init__(self, root: str, cwd: str, store: str) -> None:
        """`root` is the workspace, and `cwd` the run's folder in it. Both are real paths."""
        self.root, self.cwd, self._store = root, cwd, store
        # Not within an audit event: the first call writes a file while it holds a lock.
        self._temporary = tempfile.gettempdir()

    def name(self, path: str) -> str:
        """Relative to the run's folder within the workspace, and absolute outside it."""
        return os.path.relpath(path, self.cwd).replace(os.sep, "/") if is_inside(path, self.root) else path

    def path(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.cwd, name))

    def is_incidental(self, path: str) -> bool:
        """Whether programs write there for themselves: caches, settings, temporary files, our logs."""
        below_run = path[len(self.cwd) :] if is_inside(path, self.cwd) else path
        if not TOOL_FOLDERS.isdisjoint(below_run.split(os.sep)):
            return True
        for pattern, top in self._incidental:
            entry = _top_folder(path, top)
            if entry and fnmatch.fnmatch(os.path.basename(entry), pattern) and not is_inside(self.cwd, entry):
                return True
        return any(is_inside(path, folder) for folder in self._private)

    def is_private(self, path: str) -> bool:
        return path in self._private

    @functools.cached_property
    def _private(self) -> list[str]:
        """One that holds the run's folder does not count."""
        named = [self._store, sys.prefix, *filter(None, map(os.environ.get, _FOLDER_VARIABLES))]
        folders = ["/dev", "/proc", "/sys", *map(os.path.realpath, named)]
        return [folder for folder in folders if not is_inside(self.cwd, folder)]

    @functools.cached_property
    def _incidental(self) -> list[tuple[str, str]]:
        """A pattern for names, and the folder that they are in."""
        home, temporary = os.path.realpath(os.path.expanduser("~")), os.path.realpath(self._temporary)
        in_home = [(pattern, home) for pattern in (".*", "Library", "AppData")]
        return [*in_home, ("tmp*" if is_inside(temporary, self.root) else "*", temporary)]


def _top_folder(path: str, folder: str) -> str:
    """The entry of `folder` that is or holds `path`, or ""."""
    start = os.path.join(folder, "")
    return start + path[len(start) :].partition(os.sep)[0] if path.startswith(start) else ""


def is_inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


def parents(path: str) -> Iterator[str]:
    """Nearest first."""
    while (folder := os.path.dirname(path)) != path:
        yield folder
        path = folder


def real_path(path: str, folder: str, *, follow: bool = True) -> str:
    """Without `follow`, a link at the end of `path` stands for itself."""
    path = os.path.join(folder, path)
    above, name = os.path.split(path.rstrip(os.sep))
    if follow or name in ("", ".", ".."):
        return os.path.realpath(path)
    return os.path.join(os.path.realpath(above), name)


def matches(path: str, pattern: str) -> bool:
    """Whether a glob matches a path or a folder above it."""
    if "**" in pattern or pattern.startswith("*"):
        pattern = pattern.replace("**" + os.sep, "*")
        return any(fnmatch.fnmatchcase(each, pattern) for each in (path, *parents(path)))
    return fnmatch.fnmatchcase(os.sep.join(path.split(os.sep)[: pattern.count(os.sep) + 1]), pattern)


def path_of_descriptor(descriptor: int) -> str:
    """Raises `OSError` where the system cannot say."""
    if sys.platform == "darwin":
        import fcntl

        return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
    return os.readlink(f"/proc/self/fd/{descriptor}")


def open_descriptors() -> Iterator[tuple[int, os.stat_result]]:
    for name in os.listdir("/dev/fd") if os.path.isdir("/dev/fd") else ():
        try:
            yield int(name), os.fstat(int(name))
        except OSError:  # the one that listed the folder
            continue
