"""A client's place in line for a shared kernel: it connects, and waits until nothing is queued."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Iterator
from typing import Any

from hdsp_agent.kernel.executors.base import KernelLost
from hdsp_agent.kernel.executors.channels import Dial
from hdsp_agent.kernel.executors.connection import Connection, KernelRequest, is_alive

logger = logging.getLogger(__name__)

RESTART_WAIT = 4.0  # Jupyter looks for dead kernels every three seconds.
STILL_IDLE_SECONDS = 0.1
NOTICEABLE_WAIT = 0.7


class Line:
    def __init__(self, manager: Any, dial: Dial | None, on_wait: Callable[[bool], None]) -> None:
        self.language = ""
        """In lower case. If it is not set, the kernel names it at the first turn."""
        self._manager, self._dial, self._on_wait = manager, dial, on_wait
        self._connection: Connection | None = None
        self._closed = False

    def lose(self) -> None:
        if self._connection:
            self._connection.lose()

    async def close(self) -> None:
        self._closed = True
        if self._connection:
            await self._connection.close()

    async def turn(self) -> Connection:
        """Wait until the kernel has nothing queued, so that what we send next starts at once."""
        if connection := self._still_idle():
            return connection
        with self.waiting():
            return await self._idle_connection()

    @contextlib.contextmanager
    def waiting(self, is_queued: Callable[[], bool] = lambda: True) -> Iterator[None]:
        """Tells of the wait, if it grows noticeable."""
        told = False

        def tell() -> None:
            nonlocal told
            if told := is_queued():
                self._on_wait(True)

        notice = asyncio.get_running_loop().call_later(NOTICEABLE_WAIT, tell)
        try:
            yield
        finally:
            notice.cancel()
            if told:
                self._on_wait(False)

    def _still_idle(self) -> Connection | None:
        """Asking again would double a step's round trips. If a user's cell does slip in, `reserve` tells."""
        connection = self._connection
        if connection is None or connection.outlived or self.language != "python":
            return None
        last = connection.last_request
        is_recent = last and time.monotonic() - last.sent_at < STILL_IDLE_SECONDS
        return connection if last and is_recent and connection.served_alone(last) else None

    async def _idle_connection(self) -> Connection:
        dead_since = None
        while True:
            connection = await self._connected()
            try:
                await self._drain(connection)
            except KernelLost:
                # A kernel that has not answered yet may be one that is on its way up.
                if connection.answered or self._closed:
                    raise
                alive = await is_alive(self._manager)
                dead_since = None if alive else dead_since or time.monotonic()
                if dead_since and time.monotonic() - dead_since > RESTART_WAIT:
                    raise
                await asyncio.sleep(0.2)
            else:
                return connection

    async def _connected(self) -> Connection:
        if self._closed:
            raise KernelLost
        if self._connection is None or self._connection.outlived:
            if self._connection:
                await self._connection.close()
            self._connection = connection = Connection(self._manager, self._dial)
            try:
                await connection.open()
            except asyncio.CancelledError:
                connection.lose()
                raise
            except Exception as error:
                connection.lose()
                logger.warning("Cannot connect to the kernel: %s", error)
                raise KernelLost from error
        return self._connection

    async def _drain(self, connection: Connection) -> None:
        while True:
            request = connection.send("kernel_info_request", {}, KernelRequest())
            await connection.until(lambda: request.ending)  # noqa: B023
            # No status comes until our subscription has reached the kernel: ask again soon.
            patience = time.monotonic() + 0.2
            await connection.until(lambda: request.done or time.monotonic() > patience)  # noqa: B023
            if request.reply and connection.served_alone(request):
                self.language = self.language or request.reply["language_info"]["name"].lower()
                return
