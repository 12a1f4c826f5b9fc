"""With no server to be found, the magic hosts the engine itself, on a thread of the kernel."""

import asyncio
import threading
import uuid
from functools import cache
from pathlib import Path

from hdsp_agent.hosts.magics.channel import encode
from hdsp_agent.kernel.executors.base import Executor
from hdsp_agent.protocol.base import Data
from hdsp_agent.protocol.link import Open
from hdsp_agent.runs.config import read_config_files
from hdsp_agent.runs.folders import home
from hdsp_agent.runs.links import Links
from hdsp_agent.runs.local import LocalHost
from hdsp_agent.runs.manager import RunManager
from hdsp_agent.state.run_state import RunState


class _OwnKernelHost(LocalHost):
    async def kernel(self, state: RunState, *, start: bool) -> Executor | None:
        """The kernel is this process, and only a blocked magic can run code in it."""
        return None


async def _already_interrupted() -> None:
    """Without the labextension, the only Stop is the kernel's interrupt itself."""


class KernelChannel:
    def __init__(self) -> None:
        self._host = _OwnKernelHost(Path.cwd(), {}, headless=True)
        self._links = Links(RunManager(self._host))
        # There is no notebook to name the conversation, so it lasts as long as the kernel.
        self._conversation = home() / "kernels" / uuid.uuid4().hex
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="hdsp-agent", daemon=True).start()

    def call(self, route: str, body: Data) -> bytes:
        return asyncio.run_coroutine_threadsafe(self._answer(route, body), self._loop).result()

    async def _answer(self, route: str, body: Data) -> bytes:
        if isinstance(body, Open):
            self._host.configured = await asyncio.to_thread(read_config_files)
            self._host.root, self._host.headless = Path(body.cwd), body.headless
            reply: Data = await self._links.open(body, self._conversation, _already_interrupted)
        else:
            link_id, _, verb = route.partition("/")
            reply = await self._links.get(link_id).handle(verb, encode(body))
        return reply.model_dump_json().encode()


@cache
def kernel_channel() -> KernelChannel:
    return KernelChannel()
