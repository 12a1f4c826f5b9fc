"""A private store of file contents, named by their digests, and the marks that point into it. Blocks."""

import hashlib
import os
import shutil
import stat
import tempfile
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, ValidationError

from hdsp_agent.files.atomic import write_atomically
from hdsp_agent.files.tree_scan import identity
from hdsp_agent.protocol.base import AgentError, Data

MAX_FILE_BYTES = 64 * 2**20
MAX_STORE_BYTES = 512 * 2**20


class Mark(Data):
    """One state of one file. As JSON, it is a `FileChange`'s `before` or `after`."""

    version: Literal[1] = 1
    size: int
    mtime_ns: int
    mode: int
    digest: str | None = Field(default=None, pattern="^[0-9a-f]{64}$")
    new_folders: int = 0
    """How many of the folders above a created file were created with it."""

    @classmethod
    def of(cls, found: os.stat_result, digest: str | None = None) -> Self:
        return cls(
            size=found.st_size, mtime_ns=found.st_mtime_ns, mode=stat.S_IMODE(found.st_mode), digest=digest
        )

    @classmethod
    def parse(cls, text: str | None) -> Self | None:
        try:
            return None if text is None else cls.model_validate_json(text)
        except ValidationError as error:
            message = "The record of a file's change is damaged, or comes from a newer release."
            raise AgentError("history_unreadable", message, "Upgrade hdsp-agent and try again.") from error

    def __str__(self) -> str:
        return self.model_dump_json(exclude_none=True)


def same_content(one: Mark | None, other: Mark | None) -> bool:
    """By digest where both have one, else by size and time. None is an absent file."""
    if one is None or other is None:
        return one is other
    if one.digest and other.digest:
        return one.digest == other.digest
    # The margin is for `settled`, which may have dated the file back between the two marks.
    return one.size == other.size and abs(one.mtime_ns - other.mtime_ns) < 1000


class Backups:
    def __init__(self, store: Path) -> None:
        self._store = store
        self._objects = store / "v1" / "objects"
        self._used: int | None = None
        self._marks: dict[tuple[int, ...], Mark] = {}

    def mark(self, path: str, found: os.stat_result, *, keep: bool) -> Mark:
        """Digest a file, and with `keep` store it. One too large or unreadable gets a mark with no digest."""
        key = (*identity(found), found.st_ctime_ns)
        if keep and key in self._marks:
            return self._marks[key]
        if found.st_size > MAX_FILE_BYTES:
            return Mark.of(found)
        try:
            with open(path, "rb") as file:
                data = file.read(found.st_size + 1)
        except OSError:
            return Mark.of(found)
        if len(data) != found.st_size:  # someone is writing it
            return Mark.of(found)
        digest = hashlib.sha256(data).hexdigest()
        if keep:
            self._put(digest, data)
        return Mark.of(found, digest)

    def back_up(self, path: str, found: os.stat_result) -> Mark:
        """As `mark`, for a settled stat: a file unchanged since the last step is not read again."""
        mark = self.mark(path, found, keep=True)
        self._marks[(*identity(found), found.st_ctime_ns)] = mark
        return mark

    def holds(self, mark: Mark) -> bool:
        return mark.digest is not None and (self._objects / mark.digest).exists()

    def read(self, mark: Mark) -> bytes | None:
        """The content, or None if its backup is missing or damaged."""
        try:
            data = (self._objects / mark.digest).read_bytes() if mark.digest else None
        except OSError:
            return None
        return data if data is not None and hashlib.sha256(data).hexdigest() == mark.digest else None

    def take_in(self, path: Path) -> None:
        """Move a file out of the workspace, to where its owner can still find it."""
        shutil.move(path, Path(tempfile.mkdtemp(dir=self._folder("removed"))) / path.name)

    def _put(self, digest: str, data: bytes) -> None:
        if (self._objects / digest).exists():
            return
        try:
            if self._used is None:
                self._used = sum(entry.stat().st_size for entry in self._folder("objects").iterdir())
            if self._used + len(data) <= MAX_STORE_BYTES:
                write_atomically(self._objects / digest, data, mode=0o600)
                self._used += len(data)
        except OSError:
            return  # on a full disk the step still runs, and its change reads as not restorable

    def _folder(self, name: str) -> Path:
        for folder in (self._store, self._store / "v1", self._store / "v1" / name):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder
