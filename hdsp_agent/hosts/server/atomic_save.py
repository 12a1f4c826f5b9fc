"""Saves through the contents manager, so that a kill leaves the old notebook or the new one."""

import copy
import errno
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from jupyter_server.services.contents.fileio import FileManagerMixin

from hdsp_agent.files.atomic import write_atomically

# A read-only folder, or a file that is a mount point: it can be written, but not replaced.
_NOT_REPLACEABLE = (errno.EACCES, errno.EPERM, errno.EBUSY)


def with_atomic_saves(manager: Any) -> Any:
    """Jupyter's own "atomic" writing empties the file and then fills it. This copy of the manager renames
    a whole file into place instead, and keeps its hooks, signatures and checkpoints."""
    if not (isinstance(manager, FileManagerMixin) and manager.use_atomic_writing):
        return manager

    @contextmanager
    def atomic_writing(
        os_path: str, text: bool = True, encoding: str = "utf-8", **_: Any
    ) -> Iterator[IO[Any]]:
        buffer = io.StringIO() if text else io.BytesIO()
        yield buffer
        content = buffer.getvalue()
        data = content.encode(encoding) if isinstance(content, str) else content
        if not _replace(Path(os_path), data):
            with manager.atomic_writing(os_path, text=False) as file:
                file.write(data)

    saver: Any = copy.copy(manager)
    saver.atomic_writing = atomic_writing
    # These are made on first use, and the copy must not make its own.
    for name in ("notary", "checkpoints"):
        setattr(saver, name, getattr(manager, name))
    return saver


def _replace(path: Path, data: bytes) -> bool:
    if path.exists() and not os.access(path, os.W_OK):
        return False
    try:
        write_atomically(path, data)
    except OSError as error:
        if error.errno not in _NOT_REPLACEABLE:
            raise
        return False
    return True
