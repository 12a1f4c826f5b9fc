"""An executor that reaches a kernel as one more client, beside the user's notebook."""

import ast
import asyncio
import contextlib
import logging
import time
import uuid
from collections.abc import Callable
from typing import Any, Self

from hdsp_agent.kernel import shipping
from hdsp_agent.kernel.channels import Dial
from hdsp_agent.kernel.connection import Connection, Request, is_alive
from hdsp_agent.kernel.executor import KernelLost, OutputListener
from hdsp_agent.kernel.outcome import evaluation_failed, finished
from hdsp_agent.kernel.outputs import LiveOutputs
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.evidence import Execution

logger = logging.getLogger(__name__)

RESTART_WAIT = 4.0  # Jupyter looks for dead kernels every three seconds.
STOP_WAIT = 1.5
STILL_IDLE_SECONDS = 0.1
NOTICEABLE_WAIT = 0.7
# A kernel ignores an interrupt that comes with its busy status, before the code has begun.
INTERRUPT_DELAY = 0.05
# A restart begins with an interrupt, and shows itself only a moment later.
RESTART_SIGNS_WAIT = 0.7

Reply = dict[str, Any]


def _execute_request(code: str, expression: str | None, *, silent: bool) -> dict[str, Any]:
    return {
        "code": code,
        "silent": silent,
        "store_history": not silent,
        "user_expressions": {"value": expression} if expression else {},
        "allow_stdin": False,
        "stop_on_error": False,  # Our error must not cancel the cells that the user has queued.
    }


def _value(reply: Reply) -> str:
    value = reply.get("user_expressions", {}).get("value", reply)
    if value.get("status") != "ok" or "data" not in value:
        raise evaluation_failed(value.get("ename", "no reply"), value.get("evalue", ""))
    return str(ast.literal_eval(value["data"]["text/plain"]))


class ClientExecutor:
    """Create it with `connect`. It outlasts restarts of its kernel."""

    def __init__(self, kernel_manager: Any, dial: Dial | None = None) -> None:
        self._manager = kernel_manager
        self._dial = dial
        self.on_wait: Callable[[bool], None] = lambda _: None
        """Told when a noticeable wait for the kernel begins, and when it ends."""
        self._id = uuid.uuid4().hex
        self._connection: Connection | None = None
        self._language = ""
        self._closed = False
        self._drained: tuple[Connection, int, float] | None = None
        self._one_at_a_time = asyncio.Lock()
        self._stopping: set[asyncio.Task[None]] = set()

    @classmethod
    async def connect(cls, kernel_manager: Any, language: str = "", dial: Dial | None = None) -> Self:
        """Returns at once, even if the kernel is busy, unless only the kernel can name its language."""
        executor = cls(kernel_manager, dial)
        with contextlib.suppress(KeyError):  # A gateway's kernel specs are not on this machine.
            executor._language = (language or getattr(kernel_manager.kernel_spec, "language", "")).lower()
        if not executor._language:
            try:
                await executor.wait_until_idle()
            except BaseException:
                await executor.close()
                raise
        return executor

    @property
    def language(self) -> str:
        return self._language

    async def wait_until_idle(self) -> None:
        """Wait until the kernel is up and has nothing queued. Raises `KernelLost`."""
        async with self._one_at_a_time:
            await self._wait_for_turn()

    def notify_lost(self) -> None:
        """End whatever is waiting on the kernel, because it has died or been restarted."""
        if self._connection:
            self._connection.lose()

    async def close(self) -> None:
        """Disconnect, and leave the kernel running."""
        self._closed = True
        if self._connection:
            await self._connection.close()
        await asyncio.gather(*self._stopping, return_exceptions=True)

    async def run(self, code: str, on_outputs: OutputListener) -> Execution:
        live = LiveOutputs(on_outputs, asyncio.get_running_loop().call_later)
        started = time.monotonic()
        try:
            async with self._one_at_a_time:
                reply = None
                while reply is None:
                    connection = await self._wait_for_turn()
                    started = time.monotonic()
                    reply = await self._try_cell(connection, code, live)
        except KernelLost as lost:
            execution = finished(live.close(), None, started, ("KernelLost", lost.message))
            return execution.model_copy(update={"status": "kernel_lost"})
        finally:
            outputs = live.close()
        error = None if reply["status"] == "ok" else (reply.get("ename", ""), reply.get("evalue", ""))
        return finished(outputs, reply.get("execution_count"), started, error)

    async def evaluate(self, expression: str) -> str:
        if self._language != "python":
            raise AgentError(
                "not_python", f"This kernel runs {self._language}, so it cannot evaluate Python."
            )
        async with self._one_at_a_time:
            return await self._evaluate(await self._wait_for_turn(), expression)

    async def _evaluate(self, connection: Connection, expression: str) -> str:
        while True:
            content = _execute_request("", expression, silent=True)
            request = connection.send("execute_request", content, Request())
            reply = await self._finish(connection, request, runs=lambda: True)
            if reply["status"] != "aborted":
                return _value(reply)

    async def _try_cell(self, connection: Connection, code: str, live: LiveOutputs) -> Reply | None:
        """None if the cell lost its turn to one of the user's, and did not run."""
        ticket = uuid.uuid4().hex
        reserved = self._language == "python" and await shipping.call(
            lambda expression: self._evaluate(connection, expression),
            "reserve",
            client=self._id,
            ticket=ticket,
        )
        cells_before = connection.other_cells
        ask = shipping.call_expression("was_emptied", client=self._id) if reserved else None
        content = _execute_request(code, ask, silent=False)
        request = connection.send("execute_request", content, Request(live.add), cell_id=ticket)
        reply = await self._finish(
            connection, request, runs=lambda: not reserved or connection.other_cells == cells_before
        )
        if any(
            item.get("source") == "ask_exit" and not item.get("keepkernel")
            for item in reply.get("payload", [])
        ):
            await self._watch_for_loss(connection, RESTART_WAIT)
        if reserved and reply["status"] == "ok" and shipping.read_reply(_value(reply) or '{"result": false}'):
            return None
        return None if reply["status"] == "aborted" else reply

    async def _finish(self, connection: Connection, request: Request, runs: Callable[[], bool]) -> Reply:
        try:
            await connection.until(lambda: request.done)
        except asyncio.CancelledError:
            # It carries on in the background if the request is still queued, or is slow to stop.
            stopping = asyncio.create_task(self._stop(connection, request, runs))
            self._stopping.add(stopping)
            stopping.add_done_callback(self._stopping.discard)
            await asyncio.wait([stopping], timeout=STOP_WAIT)
            raise
        reply = request.reply or {"status": "abort"}
        if reply["status"] == "abort":  # How R, for one, reports an interrupt.
            reply = {**reply, "ename": "KeyboardInterrupt"}
        if reply.get("ename") in ("KeyboardInterrupt", "CancelledError"):
            await self._watch_for_loss(connection, RESTART_SIGNS_WAIT)
        return reply

    @staticmethod
    async def _stop(connection: Connection, request: Request, runs: Callable[[], bool]) -> None:
        with contextlib.suppress(KernelLost):
            await connection.until(lambda: request.started or request.ending)
            await asyncio.sleep(INTERRUPT_DELAY)
            if runs() and not request.ending and not connection.outlived:
                await connection.interrupt()
            await connection.until(lambda: request.done)

    @staticmethod
    async def _watch_for_loss(connection: Connection, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        await connection.until(lambda: time.monotonic() > deadline)

    async def _wait_for_turn(self) -> Connection:
        """Wait until the kernel has nothing queued, so that what we send next starts at once."""
        if connection := self._still_idle():
            return connection
        loop = asyncio.get_running_loop()
        notice = loop.call_later(NOTICEABLE_WAIT, self.on_wait, True)
        try:
            return await self._idle_connection()
        finally:
            notice.cancel()
            if loop.time() >= notice.when():
                self.on_wait(False)

    def _still_idle(self) -> Connection | None:
        """Asking again would double a step's round trips. If a user's cell does slip in, `reserve` tells."""
        if self._drained is None or self._stopping or self._language != "python":
            return None
        connection, activity, when = self._drained
        is_quiet = connection.other_activity == activity and time.monotonic() - when < STILL_IDLE_SECONDS
        return connection if is_quiet and not connection.outlived else None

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
            activity = connection.other_activity
            request = connection.send("kernel_info_request", {}, Request())
            await connection.until(lambda: request.ending)  # noqa: B023
            # No status comes until our subscription has reached the kernel: ask again soon.
            patience = time.monotonic() + 0.2
            await connection.until(lambda: request.done or time.monotonic() > patience)  # noqa: B023
            if request.reply and request.idle and connection.other_activity == activity:
                self._language = self._language or request.reply["language_info"]["name"].lower()
                self._drained = connection, activity, time.monotonic()
                return
