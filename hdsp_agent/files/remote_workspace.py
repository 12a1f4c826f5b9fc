"""The file tools for a kernel on another machine. They work on copies, which the kernel sends on request."""

import base64
import contextlib
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from hdsp_agent.editing import Edits
from hdsp_agent.files.pages import PAGE_CHARACTERS
from hdsp_agent.files.workspace import Page, PendingWrite, Workspace
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.text import clip

MAX_COPY_BYTES = 64 * 2**20
CHUNK_BYTES = 4 * 2**20  # A gateway's WebSocket takes messages of up to 10 MiB.


def _could_be_paths(texts: Iterable[str]) -> list[str]:
    return [text for text in dict.fromkeys(texts) if text.strip() and len(text) <= 1024 and "\n" not in text]


class RemoteWorkspace(Workspace):
    """Its root is the private folder of copies, laid out like the kernel's. Every method blocks."""

    def __init__(self, ask: Callable[..., Any], copies: Path, *, allow_hidden: bool) -> None:
        """`ask` calls a function of `kernel.probe.entry`."""
        super().__init__(copies, allow_hidden=allow_hidden)
        self.ask = ask

    def fetch(self, path: str | Path) -> Path:
        """A fresh copy. Like any path, it does not exist if the kernel has no such file."""
        copy = self.resolve(path)
        name = self.relative(copy)
        with contextlib.suppress(OSError):
            copy.unlink()
        if (data := self.download(name, MAX_COPY_BYTES)) is not None:
            self._keep_copy(name, data)
        return copy

    def _keep_copy(self, name: str, data: bytes) -> None:
        try:
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(data)
        except OSError as error:
            raise AgentError("storage", f"Cannot keep a copy of {name}: {error.strerror}.") from None

    def drop_copies(self) -> None:
        shutil.rmtree(self.root, ignore_errors=True)

    def download(self, name: str, limit: int) -> bytes | None:
        data = bytearray()
        while part := self.ask("download", path=name, offset=len(data), length=min(CHUNK_BYTES, limit)):
            if part["name"] != name and self.is_secret(part["name"]):
                raise AgentError("secret_file", f"{name} is a link to a file that may hold keys.")
            if part["stamp"][0] > limit:
                message = f"{name} is over {limit // 2**20} MiB, too large to fetch from a remote kernel."
                raise AgentError("too_large", message, "Read it with code, and inspect the variable.")
            data += base64.b64decode(part["data"])
            if len(data) >= part["stamp"][0]:
                return bytes(data)
        return None

    def upload(self, name: str, data: bytes) -> None:
        self.ask("upload", path=name, data=base64.b64encode(data).decode())

    def stamps(self, paths: Iterable[str]) -> dict[str, str]:
        """Size and time of those paths that are files."""
        named = {}
        with contextlib.suppress(AgentError):
            named = self.ask("stamps", paths=_could_be_paths(paths))
        return {name: f"{stamp[0]}:{stamp[1]}" for name, stamp in named.items() if stamp}

    def covered_by(self, path: str) -> list[str]:
        """If the kernel cannot say, the path counts as someone's file, so that the user is asked."""
        try:
            return list(self.ask("covered_by", path=path))
        except AgentError:
            return [os.sep]

    def list_directory(self, path: str | Path = ".") -> str:
        names = self.ask("listing", path=self.relative(self.resolve(path)))
        shown = [name for name in names if name.isprintable() and (self.allow_hidden or name[0] != ".")]
        return clip("\n".join(shown), PAGE_CHARACTERS) or "[The folder is empty.]"

    def search(self, pattern: str, path: str | Path = ".", *, show_text: bool = True, around: int = 0) -> str:
        raise AgentError(
            "remote_kernel", "A remote kernel's files cannot be searched.", "List and read them."
        )

    def read(self, path: str | Path, start_line: int = 1, *, allow_secret: bool = False) -> Page:
        self.fetch(path)
        return super().read(path, start_line, allow_secret=allow_secret)

    def prepare_write(
        self, path: str | Path, content: str, *, read_digest: str | None = None
    ) -> PendingWrite:
        self.fetch(path)
        return super().prepare_write(path, content, read_digest=read_digest)

    def prepare_edit(self, path: str | Path, edits: Edits, *, read_digest: str | None = None) -> PendingWrite:
        self.fetch(path)
        return super().prepare_edit(path, edits, read_digest=read_digest)

    def commit(self, pending: PendingWrite) -> str:
        self.fetch(pending.path)
        digest = super().commit(pending)
        if pending.changed:
            self.upload(pending.path, pending.data)
        return digest
