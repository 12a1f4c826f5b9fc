"""Chooses the compute device: the one the user named, or the best one found."""

import functools
import platform
import re
import subprocess

from hdsp_agent.protocol.base import AgentError

_DEVICE = re.compile(r"cpu|mps|cuda(:(0|[1-9][0-9]*))?")
_NVIDIA_SMI_SECONDS = 10


def detect_device(explicit: str | None = None) -> str:
    """Return `cpu`, `mps`, `cuda` or `cuda:N`. The first call without a name blocks."""
    device = (explicit or "").strip().lower()
    if not device:
        return _best_device()
    if not _DEVICE.fullmatch(device):
        raise AgentError(
            "bad_device",
            f"{explicit!r} is not a device.",
            "Choose cpu, cuda, cuda:N or mps, or leave the setting out to have it detected.",
        )
    return device


@functools.cache
def _best_device() -> str:
    if platform.system() == "Darwin" and platform.machine() == "arm64":
        return "mps"
    return "cuda" if _nvidia_smi_works() else "cpu"


def _nvidia_smi_works() -> bool:
    try:
        listing = subprocess.run(
            ["nvidia-smi", "-L"], stdin=subprocess.DEVNULL, capture_output=True, timeout=_NVIDIA_SMI_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    # With a driver and no card it may succeed and list nothing.
    return listing.returncode == 0 and b"GPU " in listing.stdout
