"""A conversation follows its notebook, and a new notebook does not inherit a deleted one's."""

import asyncio
import contextlib
from pathlib import Path
from typing import Any

from hdsp_agent.hosts.server.host import ServerHost, relative
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.events import NotebookMoved
from hdsp_agent.runs import conversations
from hdsp_agent.runs.hosted import HostedRun
from hdsp_agent.runs.listing import Listing, listing
from hdsp_agent.runs.manager import RunManager


class NotebookConversations:
    def __init__(self, manager: RunManager, host: ServerHost) -> None:
        self._manager, self._host = manager, host
        self._renaming = asyncio.Lock()

    async def of(self, path: str) -> list[HostedRun]:
        """A notebook's runs, once any rename under way is over."""
        async with self._renaming:
            return await self._manager.conversation(self._host.root / path)

    async def listing(self, path: str, count: int | None) -> Listing:
        async with self._renaming:
            return await listing(self._manager, self._host.root / path, count)

    async def unsaved(self, path: str) -> list[HostedRun]:
        async with self._renaming:
            return await self._manager.unsaved(self._host.root / path)

    async def on_contents(self, logger: Any, schema_id: str, data: dict[str, Any]) -> None:
        """Listens to the contents manager's events."""
        root, action = self._host.root, data.get("action")
        if action == "delete":
            for notebook in await asyncio.to_thread(conversations.under, root / data["path"]):
                await self._manager.forget(notebook)
        elif action == "rename":
            async with self._renaming:
                source = root / data["source_path"].strip("/")
                for old in await asyncio.to_thread(conversations.under, source):
                    await self._move(old, root / data["path"].strip("/") / old.relative_to(source))

    async def _move(self, old: Path, new: Path) -> None:
        runs = await self._manager.open_all(await asyncio.to_thread(conversations.runs_of, old))
        await asyncio.to_thread(conversations.move, old, new)
        await self._host.move_session(relative(old, self._host.root), relative(new, self._host.root))
        for hosted in runs:
            with contextlib.suppress(AgentError):  # it is another process's
                await hosted.add(NotebookMoved(path=relative(new, hosted.state.start.root)))
