"""A notebook that no browser tab owns, so that the run's host writes it."""

import asyncio
import contextlib
import copy
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from hdsp_agent.agent.run import Run
from hdsp_agent.notebook.cell_ids import Document
from hdsp_agent.notebook.document import apply_change, cells_of
from hdsp_agent.notebook.storage import load_notebook, new_notebook, save_notebook
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.cells import Cell, CellChange
from hdsp_agent.protocol.events import CellsSaved

SECONDS_BETWEEN_SAVES = 2


def _changed(document: Document, changes: list[tuple[int, CellChange]]) -> Document:
    for _, change in changes:
        apply_change(document, change)
    return document


class StoredNotebook:
    """It is read again before each write, so that nobody else's edits are lost."""

    def __init__(
        self,
        run: Run,
        load: Callable[[], Awaitable[Document]],
        store: Callable[[Document], Awaitable[None]],
        *,
        is_a_file: bool = True,
    ) -> None:
        self._run, self._load, self._store, self._is_a_file = run, load, store, is_a_file
        self._saved_at = time.monotonic()

    def host_saves(self) -> bool:
        return self._is_a_file

    async def cells(self, whole: str | None = None) -> list[Cell]:
        document, changes = await self._load(), list(self._run.state.unsaved)
        return await asyncio.to_thread(lambda: cells_of(_changed(document, changes)))

    async def save(self) -> None:
        if changes := list(self._run.state.unsaved):
            with contextlib.suppress(AgentError):  # a full log is no reason to leave the notebook behind
                await self._run.log.write()  # so that after a kill the file holds no cell that the log lacks
            await self._store(await asyncio.to_thread(_changed, await self._load(), changes))
            self._run.emit(CellsSaved(through=changes[-1][0]))
        self._saved_at = time.monotonic()

    async def save_if_due(self) -> None:
        if time.monotonic() - self._saved_at > SECONDS_BETWEEN_SAVES:
            await self.save()


def in_file(run: Run, path: Path) -> StoredNotebook:
    async def load() -> Document:
        return await asyncio.to_thread(lambda: load_notebook(path) if path.exists() else new_notebook())

    async def store(document: Document) -> None:
        await asyncio.to_thread(save_notebook, path, document)

    return StoredNotebook(run, load, store)


def in_memory(run: Run, document: Document | None = None) -> StoredNotebook:
    """For a run that writes no notebook."""
    held = document or new_notebook()

    async def load() -> Document:
        return await asyncio.to_thread(copy.deepcopy, held)

    async def store(changed: Document) -> None:
        held.update(changed)

    return StoredNotebook(run, load, store, is_a_file=False)
