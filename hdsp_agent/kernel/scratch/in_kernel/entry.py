"""The functions that the agent calls in the kernel, with JSON in and out."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable
from typing import Any

from . import confine, usage
from .process import CopyEnded, CopyProcess, Messages

START_SECONDS = 30
CARRY_SECONDS = 10
# For an agent that died, or could not reach a busy kernel to close its copy.
IDLE_SECONDS = 900


class _Session:
    """The looks of one phase. They share a folder, and a copy until the kernel changes."""

    def __init__(self) -> None:
        self.folder = os.path.realpath(tempfile.mkdtemp(prefix="hdsp-look-"))
        self.process: CopyProcess | None = None
        self.state: tuple[int, int] | None = None
        self.idle: threading.Timer | None = None

    def renew(self, policy: dict[str, Any]) -> dict[str, Any]:
        names = []
        if self.process:
            with contextlib.suppress(CopyEnded):
                names = self.process.ask("save_names", None, CARRY_SECONDS, Messages()).get("names", [])
            self.end_process()
        self.process = CopyProcess(self.folder, policy["memory"] or usage.free_memory() // 2)
        started = self.process.start(policy, START_SECONDS)
        if "problem" in started:
            raise CopyEnded("NotConfined", f"The copy could not be confined: {started['problem']}")
        lost = self.process.ask("load_names", names, CARRY_SECONDS, Messages()).get("names") if names else []
        return {"lost_names": lost, "unchecked": started["unchecked"]}

    def end_process(self) -> None:
        if self.process:
            self.process.kill()
        self.process = self.state = None


_sessions: dict[str, _Session] = {}
_lock = threading.RLock()


def obstacle() -> str:
    if "ipykernel.zmqshell" not in sys.modules:
        return "the kernel is not ipykernel"
    return confine.obstacle()


def request(
    session: str, operation: str, argument: str, seconds: float, version: int, policy: dict[str, Any]
) -> dict[str, Any]:
    """`version` changes when the agent has changed something without running a cell."""
    reply: dict[str, Any] = {"is_first": session not in _sessions}
    own = _sessions.get(session) or _sessions.setdefault(session, _Session())
    if own.idle:
        own.idle.cancel()
    state = (sys.modules["IPython"].get_ipython().execution_count, version)
    messages = Messages()
    try:
        if state != own.state:
            reply.update(own.renew(policy))
            own.state = state
        assert own.process
        reply = {**own.process.ask(operation, argument, seconds, messages), **reply}
    except CopyEnded as ended:
        own.end_process()
        reply.update(error=ended.args, ended=True)
    except BaseException:  # Stop, most likely.
        close(session)
        raise
    own.idle = threading.Timer(IDLE_SECONDS, _close_idle, [session])
    own.idle.daemon = True
    own.idle.start()
    return {**reply, "messages": messages.kept()}


def close(session: str) -> None:
    if own := _sessions.pop(session, None):
        if own.idle:
            own.idle.cancel()
        own.end_process()
        shutil.rmtree(own.folder, ignore_errors=True)


def close_all() -> None:
    for session in list(_sessions):
        close(session)


def _close_idle(session: str) -> None:
    with _lock:
        if session in _sessions and _sessions[session].idle is threading.current_thread():
            close(session)


FUNCTIONS: dict[str, Callable[..., Any]] = {f.__name__: f for f in (obstacle, request, close, close_all)}


def answer(text: str) -> str:
    call = json.loads(text)
    with _lock, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*use of fork", DeprecationWarning)
        return json.dumps({"result": FUNCTIONS[call["function"]](**call["arguments"])})
