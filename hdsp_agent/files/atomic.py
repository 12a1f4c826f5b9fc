"""Replace a file so that a reader, or a crash, sees the old bytes or the new ones and nothing between."""

import contextlib
import os
import secrets
import stat
from pathlib import Path


def write_atomically(path: Path, data: bytes, *, mode: int | None = None) -> None:
    """Write `data` to `path`, whose folder must exist. Blocks, and raises `OSError` with the file intact.

    Without `mode`, an existing file keeps its permissions and a new one follows the umask.
    A symlink stays a symlink: its target is replaced.
    """
    target = Path(os.path.realpath(path))
    try:
        existing = target.stat()
    except FileNotFoundError:
        existing = None
    if mode is None and existing:
        mode = stat.S_IMODE(existing.st_mode)

    draft = target.with_name(f".hdsp-{secrets.token_hex(6)}.tmp")
    # The draft of a private file is never readable by others, not even for a moment.
    first_mode = 0o666 if mode is None else 0o600
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, first_mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        # Network and FAT mounts have no owners or modes to set, and only root may give a file away.
        if existing and hasattr(os, "chown"):
            for owner, group in ((-1, existing.st_gid), (existing.st_uid, -1)):
                with contextlib.suppress(OSError):
                    os.chown(draft, owner, group)
        if mode is not None:
            with contextlib.suppress(OSError):
                draft.chmod(mode)
        os.replace(draft, target)
    except BaseException:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise
