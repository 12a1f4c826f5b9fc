"""Turns a fresh fork of the kernel into a process that can change nothing outside its own folder."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import tempfile
from typing import Any

from . import inherited, landlock, readable, seccomp, syscalls, usage


def obstacle() -> str:
    """Why a copy of this process cannot be confined, or ""."""
    if sys.platform != "linux":
        system = {"darwin": "macOS", "win32": "Windows"}.get(sys.platform, sys.platform)
        return f"the kernel runs on {system}, and confinement needs Linux"
    if os.uname().machine not in syscalls.MACHINES or sys.maxsize < 2**32:
        return f"confinement needs a 64-bit Python on {' or '.join(syscalls.MACHINES)}"
    if not landlock.version():
        return "Landlock is missing or switched off (it needs Linux 5.13, and a container must allow it)"
    if not seccomp.is_available() or not os.path.exists("/proc/self/maps"):
        return "this Linux lacks seccomp or /proc"
    return ""


def confine(policy: dict[str, Any], folder: str, keep: set[int], memory: int) -> list[str]:
    """Only the descriptors in `keep` stay usable. Returns the folders that were too many to allow."""
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    files = inherited.close_descriptors(keep)
    inherited.unshare_memory()
    inherited.drop_secret_variables(policy["secret_variables"])
    _limit_resources(memory)
    os.environ["TMPDIR"] = tempfile.tempdir = folder
    sys.dont_write_bytecode = True

    start = sys.modules["IPython"].get_ipython().starting_dir
    folders = [os.path.realpath(os.path.join(start, os.path.expanduser(p))) for p in policy["folders"]]
    rules = readable.Rules(policy["refused_file"], policy["refused_folder"])
    paths, unchecked = readable.allowed_paths(folders, rules)
    abi = landlock.version()
    seccomp.forbid_new_privileges()
    landlock.restrict(abi, read=paths, listed=folders, write=[folder, os.devnull])
    seccomp.restrict(signals_are_scoped=abi >= landlock.SCOPES_SINCE)
    # Both restrictions hold for this thread alone. If a library's fork handler started others, leave them.
    if os.stat("/proc/self/task").st_nlink > 3 and os.fork():
        os._exit(0)
    inherited.reopen_for_reading(files)
    return unchecked


def _limit_resources(memory: int) -> None:
    import resource

    # Allocators reserve more than they use, so this stops only a huge request. The kernel watches real use.
    data = usage.kilobytes("/proc/self/status", "VmData") * 1024 + memory + 2**32
    for kind, wanted in (
        (resource.RLIMIT_DATA, data),
        (resource.RLIMIT_FSIZE, memory),
        (resource.RLIMIT_CORE, 0),
    ):
        present = resource.getrlimit(kind)[0]
        limit = wanted if present == resource.RLIM_INFINITY else min(wanted, present)
        resource.setrlimit(kind, (limit, limit))
    # If the machine runs out of memory all the same, the copy is killed and not the kernel.
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")
