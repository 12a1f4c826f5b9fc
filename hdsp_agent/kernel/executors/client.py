"""An executor that reaches a kernel as one more client, beside the user's notebook."""

import ast
import asyncio
import contextlib
import time
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from hdsp_agent.kernel import probe_rpc
from hdsp_agent.kernel.executors.base import KernelLost, OutputListener
from hdsp_agent.kernel.executors.channels import Dial
from hdsp_agent.kernel.executors.connection import Connection, KernelRequest
from hdsp_agent.kernel.executors.line import RESTART_WAIT, Line
from hdsp_agent.kernel.executors.outcome import evaluation_failed, finished
from hdsp_agent.kernel.executors.outputs import LiveOutputs
from hdsp_agent.kernel.probe.turn import EMPTIED
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.evidence import Execution

STOP_WAIT = 1.5
# A kernel ignores an interrupt that comes with its busy status, before the code has begun.
INTERRUPT_DELAY = 0.05
# A restart begins with an interrupt, and shows itself only a moment later.
RESTART_SIGNS_WAIT = 0.7

Reply = dict[str, Any]


def _execute_request(code: str, expression: str = "") -> dict[str, Any]:
    """A cell, or else an expression, which leaves no history."""
    return {
        "code": code,
        "silent": bool(expression),
        "store_history": not expression,
        "user_expressions": {"value": expression} if expression else {},
        "allow_stdin": False,
        "stop_on_error": False,  # Our error must not cancel the cells that the user has queued.
    }


def _value(reply: Reply) -> str:
    value = reply.get("user_expressions", {}).get("value", reply)
    if value.get("status") != "ok" or "data" not in value:
        raise evaluation_failed(value.get("ename", "no reply"), value.get("evalue", ""))
    return str(ast.literal_eval(value["data"]["text/plain"]))


class _ReservedTurn(NamedTuple):
    """The kernel's promise to empty the cell with this id if one of the user's comes before it."""

    ticket: str
    connection: Connection
    activity: int
    """The connection's `other_activity` when it was asked for."""


class ClientExecutor:
    """Create it with `connect`. It outlasts restarts of its kernel."""

    def __init__(self, kernel_manager: Any, dial: Dial | None = None) -> None:
        self.on_wait: Callable[[bool], None] = lambda _: None
        """Told when a noticeable wait for the kernel begins, and when it ends."""
        self._id = uuid.uuid4().hex
        self._line = Line(kernel_manager, dial, lambda is_waiting: self.on_wait(is_waiting))
        self._reservation: _ReservedTurn | None = None
        self._one_at_a_time = asyncio.Lock()
        self._stopping: set[asyncio.Task[None]] = set()

    @classmethod
    async def connect(cls, kernel_manager: Any, language: str = "", dial: Dial | None = None) -> Self:
        """Returns at once, even if the kernel is busy, unless only the kernel can name its language."""
        executor = cls(kernel_manager, dial)
        with contextlib.suppress(KeyError):  # A gateway's kernel specs are not on this machine.
            language = language or getattr(kernel_manager.kernel_spec, "language", "")
        executor._line.language = language.lower()
        if not executor.language:
            try:
                await executor.wait_until_idle()
            except BaseException:
                await executor.close()
                raise
        return executor

    @property
    def language(self) -> str:
        return self._line.language

    async def wait_until_idle(self) -> None:
        """Wait until the kernel is up and has nothing queued. Raises `KernelLost`."""
        async with self._one_at_a_time:
            await self._line.turn()

    def notify_lost(self) -> None:
        """End whatever is waiting on the kernel, because it has died or been restarted."""
        self._line.lose()

    async def close(self) -> None:
        """Disconnect, and leave the kernel running."""
        await self._line.close()
        await asyncio.gather(*self._stopping, return_exceptions=True)

    async def run(self, code: str, on_outputs: OutputListener) -> Execution:
        live = LiveOutputs(on_outputs, asyncio.get_running_loop().call_later)
        started = time.monotonic()
        try:
            async with self._one_at_a_time:
                reply = None
                while reply is None:
                    connection = await self._line.turn()
                    started = time.monotonic()
                    reply = await self._try_cell(connection, code, live)
        except KernelLost as lost:
            execution = finished(live.close(), None, started, ("KernelLost", lost.message))
            return execution.model_copy(update={"status": "kernel_lost"})
        finally:
            outputs = live.close()
        error = None if reply["status"] == "ok" else (reply.get("ename", ""), reply.get("evalue", ""))
        return finished(outputs, reply.get("execution_count"), started, error)

    async def evaluate(self, expression: str, *, before_cell: bool = False) -> str:
        if self.language != "python":
            raise AgentError("not_python", f"This kernel runs {self.language}, so it cannot evaluate Python.")
        async with self._one_at_a_time:
            connection = await self._line.turn()
            return await (self._reserve if before_cell else self._evaluate)(connection, expression)

    async def _evaluate(self, connection: Connection, expression: str) -> str:
        while True:
            request = connection.send("execute_request", _execute_request("", expression), KernelRequest())
            if (reply := await self._finish_in_line(connection, request))["status"] != "aborted":
                return _value(reply)

    async def _finish_in_line(self, connection: Connection, request: KernelRequest) -> Reply:
        """A cell of the user's that we have not heard of yet may be ahead of the request."""
        with self._line.waiting(lambda: not request.started):
            return await self._finish(connection, request, runs=lambda: True)

    async def _reserve(self, connection: Connection, expression: str) -> str:
        """Evaluate `expression` and, in the same request, reserve the kernel's next turn."""
        self._reservation, ticket, activity = None, uuid.uuid4().hex, connection.other_activity
        reserve = probe_rpc.call_expression("reserve", client=self._id, ticket=ticket)
        both = await self._evaluate(connection, f"({expression}) + '\\n' + {reserve}")
        value, _, reserved = both.rpartition("\n")
        if reserved and probe_rpc.read_reply(reserved):
            self._reservation = _ReservedTurn(ticket, connection, activity)
        return value

    async def _ticket(self, connection: Connection) -> str | None:
        """The id for the next cell. None where the kernel takes no reservations."""
        held = self._reservation
        is_good = held and (held.connection, held.activity) == (connection, connection.other_activity)
        if self.language == "python" and not is_good:
            # Any call will do: it brings the probe to a kernel that lacks it.
            await probe_rpc.call(lambda expression: self._reserve(connection, expression), "identity")
        held, self._reservation = self._reservation, None
        return held.ticket if held else None

    async def _try_cell(self, connection: Connection, code: str, live: LiveOutputs) -> Reply | None:
        """None if the cell lost its turn to one of the user's, and did not run."""
        ticket = await self._ticket(connection)
        cells_before = connection.other_cells
        request = connection.send("execute_request", _execute_request(code), KernelRequest(live.add), ticket)
        reply = await self._finish(
            connection, request, runs=lambda: not ticket or connection.other_cells == cells_before
        )
        payload = {item.get("source"): item for item in reply.get("payload", [])}
        if "ask_exit" in payload and not payload["ask_exit"].get("keepkernel"):
            await self._watch_for_loss(connection, RESTART_WAIT)
        return None if reply["status"] == "aborted" or EMPTIED in payload else reply

    async def _finish(
        self, connection: Connection, request: KernelRequest, runs: Callable[[], bool]
    ) -> Reply:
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
    async def _stop(connection: Connection, request: KernelRequest, runs: Callable[[], bool]) -> None:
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
