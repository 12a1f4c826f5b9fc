"""Limits which files this process, and all that it starts, may read and write."""

from __future__ import annotations

import contextlib
import os
import stat
import struct
from collections.abc import Iterable

from . import libc

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR = 1, 2, 4, 8
MAKE_DEVICE = 1 << 6 | 1 << 11
REFER, TRUNCATE = 1 << 13, 1 << 14
SCOPE_SOCKETS_AND_SIGNALS = 3
SCOPES_SINCE = 6


def version() -> int:
    """0 where Landlock is missing or switched off."""
    try:
        return libc.call("syscall", CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


def restrict(abi: int, *, read: Iterable[str], listed: Iterable[str], write: Iterable[str]) -> None:
    """Each path stands for all below it. Of `listed` folders, only the names can be read."""
    handled = REFER - 1 | (REFER if abi >= 2 else 0) | (TRUNCATE if abi >= 3 else 0)
    attributes = struct.pack("QQQ", handled, 0, SCOPE_SOCKETS_AND_SIGNALS if abi >= SCOPES_SINCE else 0)
    ruleset = libc.call("syscall", CREATE_RULESET, attributes, len(attributes), 0)
    for paths, access in (
        (read, EXECUTE | READ_FILE | READ_DIR),
        (listed, READ_DIR),
        (write, handled & ~MAKE_DEVICE),
    ):
        for path in paths:
            with contextlib.suppress(OSError):  # What cannot be opened stays out of reach.
                _allow(ruleset, path, access)
    libc.call("syscall", RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _allow(ruleset: int, path: str, access: int) -> None:
    target = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    try:
        if not stat.S_ISDIR(os.fstat(target).st_mode):
            access &= EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE
        libc.call("syscall", ADD_RULE, ruleset, 1, struct.pack("=Qi", access, target), 0)
    finally:
        os.close(target)
