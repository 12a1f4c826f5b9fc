"""Lets blocking code in a worker thread call the probe's functions, and wait for the kernel's answer."""

import asyncio
import concurrent.futures
import math
import time
from typing import Any

from hdsp_agent.kernel import probe_rpc
from hdsp_agent.kernel.executors.base import Executor
from hdsp_agent.protocol.base import AgentError

STOP_SECONDS = 1.5


class BlockingProbeClient:
    """Create it on the event loop, and call it from any other thread."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._loop = asyncio.get_running_loop()
        self._deadline = math.inf

    def start_stop_timer(self) -> None:
        """The run is stopping. A thread cannot be cancelled, so its calls time out on a busy kernel."""
        self._deadline = min(self._deadline, time.monotonic() + STOP_SECONDS)

    def call(self, function: str, **arguments: Any) -> Any:
        if self._executor.language != "python":
            raise AgentError("not_python", "A remote kernel's files can be reached only if it runs Python.")
        work = probe_rpc.call(self._executor.evaluate, function, **arguments)
        answer = asyncio.run_coroutine_threadsafe(work, self._loop)
        while not concurrent.futures.wait([answer], timeout=0.1).done:
            if time.monotonic() > self._deadline or not self._loop.is_running():
                answer.cancel()
                raise AgentError("kernel_busy", "The kernel was too busy to look at its files.")
        return answer.result()
