"""Cuts the copy off from what a fork shares with the kernel: descriptors, shared memory and secrets."""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
import re
import stat
from typing import NamedTuple

from . import libc

MAP_FIXED, MAP_NORESERVE, MREMAP_TO_ADDRESS = 0x10, 0x4000, 3
ENVIRONMENT_FIELDS = slice(47, 49)
CHUNK_BYTES = 2**24
SECRET_VARIABLE = re.compile(r"(^|_)(api_?)?(key|token|secret|passw(or)?d|credentials?)($|_)", re.I)


class OpenFile(NamedTuple):
    descriptor: int
    path: str
    inode: int
    position: int


def close_descriptors(keep: set[int]) -> list[OpenFile]:
    """Each number stays taken, so that an old file object cannot reach a new file. Returns plain files."""
    files = []
    dead = os.open(os.devnull, os.O_PATH)  # Neither readable nor writable.
    for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - keep - {dead}:
        try:
            status = os.fstat(descriptor)
        except OSError:  # The listing's own.
            continue
        if stat.S_ISREG(status.st_mode):
            with contextlib.suppress(OSError):
                path = os.readlink(f"/proc/self/fd/{descriptor}")
                files.append(OpenFile(descriptor, path, status.st_ino, os.lseek(descriptor, 0, os.SEEK_CUR)))
        os.dup2(dead, descriptor, inheritable=False)
    os.close(dead)
    return files


def reopen_for_reading(files: list[OpenFile]) -> None:
    """Call it once confined, so that a file which may not be read stays closed."""
    for file in files:
        with contextlib.suppress(OSError), open(file.path, "rb", buffering=0) as reopened:
            if os.fstat(reopened.fileno()).st_ino == file.inode:
                reopened.seek(file.position)
                os.dup2(reopened.fileno(), file.descriptor, inheritable=False)


def unshare_memory() -> None:
    """Even a read-only mapping is replaced, since `mprotect` may make it writable."""
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        rows = [line.rstrip("\n").split(None, 5) for line in maps if "s " in line[:40]]
    for span, permissions, offset, _, inode, *path in rows:
        if permissions[3] == "s":
            start, end = (int(address, 16) for address in span.split("-"))
            protection = sum(bit for bit, flag in ((1, "r"), (2, "w"), (4, "x")) if flag in permissions)
            if not _map_privately(start, end - start, protection, "".join(path), int(inode), int(offset, 16)):
                _copy_in_place(start, end - start, protection)


def _map_privately(start: int, size: int, protection: int, path: str, inode: int, offset: int) -> bool:
    try:
        status = os.stat(path)
        if status.st_ino != inode or not stat.S_ISREG(status.st_mode):
            return False
        with open(path, "rb", buffering=0) as file:
            flags = mmap.MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE
            libc.call("mmap", start, size, protection, flags, file.fileno(), offset)
    except OSError:
        return False
    return True


def _copy_in_place(start: int, size: int, protection: int) -> None:
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | MAP_NORESERVE
    copy = libc.call("mmap", 0, size, mmap.PROT_READ | mmap.PROT_WRITE, flags, -1, 0)
    # Read through /proc, where a device's memory or a shortened file gives an error and not a crash.
    with contextlib.suppress(OSError), open("/proc/self/mem", "rb", buffering=0) as memory:
        for done in range(0, size, CHUNK_BYTES):
            memory.seek(start + done)
            memory.readinto((ctypes.c_char * min(CHUNK_BYTES, size - done)).from_address(copy + done))
    libc.call("mremap", copy, size, size, MREMAP_TO_ADDRESS, start)
    libc.call("mprotect", start, size, protection)


def drop_secret_variables(prefixes: list[str]) -> None:
    def is_secret(name: str) -> bool:
        return name.upper().startswith(tuple(prefixes)) or bool(SECRET_VARIABLE.search(name))

    for name in [name for name in os.environ if is_secret(name)]:
        del os.environ[name]
    # The environment that the process started with stays in its memory.
    with open("/proc/self/stat", "rb") as status:
        address, end = map(int, status.read().rpartition(b")")[2].split()[ENVIRONMENT_FIELDS])
    for entry in ctypes.string_at(address, end - address).split(b"\0"):
        if is_secret(os.fsdecode(entry.partition(b"=")[0])):
            ctypes.memset(address, 0, len(entry))
        address += len(entry) + 1
