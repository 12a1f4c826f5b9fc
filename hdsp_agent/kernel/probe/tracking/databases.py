"""SQLite and DuckDB files, which stay open between cells and are written from native code."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator

from .places import open_descriptors, path_of_descriptor
from .states import FileState, state_at

SIDE_FILES = ("-wal", "-shm", "-journal", ".wal")
PAGE_BYTES = 512


def _engine(header: bytes) -> str:
    return "sqlite" if header.startswith(b"SQLite format 3") else "duckdb" if header[8:12] == b"DUCK" else ""


def _held() -> Iterator[tuple[int, os.stat_result]]:
    for descriptor, found in open_descriptors():
        with contextlib.suppress(OSError):
            if stat.S_ISREG(found.st_mode) and _engine(os.pread(descriptor, 16, 0)):
                yield descriptor, found


def open_databases() -> list[str]:
    """The database files that this process has open."""
    paths = []
    for descriptor, _ in _held():
        with contextlib.suppress(OSError):
            paths.append(path_of_descriptor(descriptor))
    return paths


@contextlib.contextmanager
def opened(path: str, flags: int = os.O_RDONLY) -> Iterator[int]:
    """A descriptor of `path`. For an open database it is the connection's own, since closing another
    would release this process's POSIX locks on the file. SQLite and DuckDB do not use its offset."""
    wanted = os.stat(path)
    for descriptor, found in _held() if wanted.st_size % PAGE_BYTES == 0 else ():
        if os.path.samestat(found, wanted):
            os.lseek(descriptor, 0, os.SEEK_SET)
            yield descriptor
            return
    descriptor = os.open(path, flags | getattr(os, "O_BINARY", 0))
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def engine_of(path: str) -> str:
    """`sqlite`, `duckdb`, or "" for any other file."""
    with contextlib.suppress(OSError):
        if os.path.isfile(path) and os.path.getsize(path) % PAGE_BYTES == 0:
            with opened(path) as descriptor:
                return _engine(os.read(descriptor, 16))
    return ""


def is_in_use(path: str) -> bool:
    """Whether a connection holds part of the database in memory or in a side file."""
    engine = engine_of(path)
    if engine == "duckdb" and path in open_databases():
        return True
    return bool(engine) and any(os.path.exists(path + ending) for ending in SIDE_FILES)


def with_usage(path: str, state: FileState) -> FileState:
    if not is_in_use(path):
        return state
    logs = [log for ending in ("-wal", ".wal") if (log := state_at(path + ending)) and log.size]
    return state._replace(in_use=True, log_stamp=logs[0].identity if logs else "")


def is_side_file(path: str) -> bool:
    return any(path.endswith(ending) and engine_of(path[: -len(ending)]) for ending in SIDE_FILES)
