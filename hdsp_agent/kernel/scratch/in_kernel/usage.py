"""What the copy's processes use, as /proc reports it."""

from __future__ import annotations

import contextlib
import os
from typing import NamedTuple


class ResourceUse(NamedTuple):
    processes: int
    memory: int
    """Bytes that are not shared with the kernel, those of its temporary files included."""
    cpu_ticks: int
    waits_for_lock: bool


def _text(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def kilobytes(path: str, field: str) -> int:
    rows = (line.split() for line in _text(path).splitlines())
    return next((int(row[1]) for row in rows if row[:1] == [field + ":"]), 0)


def free_memory() -> int:
    """On the machine, or in the container if that has less."""
    free = kilobytes("/proc/meminfo", "MemAvailable") * 1024
    for limit, used in (("memory.max", "anon"), ("memory/memory.limit_in_bytes", "total_rss")):
        path = os.path.join("/sys/fs/cgroup", limit)
        with contextlib.suppress(ValueError, KeyError):
            counts = _text(os.path.join(os.path.dirname(path), "memory.stat")).split()
            free = min(free, int(_text(path)) - int(dict(zip(counts[::2], counts[1::2]))[used]))
    return max(free, 0)


def measure(group: int, folder: str) -> ResourceUse:
    memory = ticks = 0
    waits = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        fields = _text(f"/proc/{pid}/stat").rpartition(")")[2].split()
        if fields[2:3] == [str(group)] and fields[0] != "Z":
            memory += kilobytes(f"/proc/{pid}/smaps_rollup", "Private_Dirty") * 1024
            ticks += int(fields[11]) + int(fields[12])
            waits.append("futex" in _text(f"/proc/{pid}/wchan"))
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                memory += os.lstat(os.path.join(parent, name)).st_blocks * 512
    return ResourceUse(len(waits), memory, ticks, all(waits))
