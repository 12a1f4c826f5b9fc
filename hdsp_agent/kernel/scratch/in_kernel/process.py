"""The kernel's side of one copy: forks it, passes requests to it, holds it to its limits, and kills it."""

from __future__ import annotations

import collections
import contextlib
import gc
import json
import os
import pickle
import random
import select
import signal
import subprocess
import sys
import time
from typing import Any

from . import usage
from .worker import Worker

WATCH_SECONDS = 0.1
INTERRUPT_SECONDS = 1.0
STUCK_SECONDS = 8.0
MAX_PROCESSES = 64
# Of the first outputs, and as much again of the last. A gateway takes messages of up to 10 MiB.
KEPT_BYTES = 1_500_000
# Outlives a kernel that is killed, and then ends the copy: its input closes when the kernel is gone.
WATCHDOG = 'read _; kill -s KILL -- "-$1"; rm -rf -- "$2"'


class CopyEnded(Exception):
    """With the name and the message of the error to report."""


class Messages:
    """The outputs of one request, with the middle left out if they are too many."""

    def __init__(self) -> None:
        self._head: list[Any] = []
        self._tail: collections.deque[tuple[Any, int]] = collections.deque()
        self._head_size = self._tail_size = self._dropped = 0

    def add(self, message: Any, size: int) -> None:
        if not self._tail and self._head_size + size <= KEPT_BYTES:
            self._head.append(message)
            self._head_size += size
            return
        self._tail.append((message, size))
        self._tail_size += size
        while self._tail_size > KEPT_BYTES:
            size = self._tail.popleft()[1]
            self._tail_size -= size
            self._dropped += size

    def kept(self) -> list[Any]:
        notice = ["stream", {"name": "stderr", "text": f"\n[... {self._dropped:,} bytes left out ...]\n"}]
        return [*self._head, *([notice] if self._dropped else []), *(message for message, _ in self._tail)]


class CopyProcess:
    """All that the copy starts stays in its process group, since it cannot call `setpgid` or `setsid`."""

    def __init__(self, folder: str, memory: int) -> None:
        self._folder, self._memory = folder, memory
        self._pid = 0
        self._descriptors: list[int] = []
        self._watchdog: subprocess.Popen[bytes] | None = None
        self._unfinished = bytearray()

    def start(self, policy: dict[str, Any], seconds: float) -> dict[str, Any]:
        (requests, self._requests), (self._replies, replies), (self._raw, raw) = (os.pipe() for _ in range(3))
        self._descriptors = [self._requests, self._replies, self._raw]
        kernel, collecting = os.getpid(), gc.isenabled()
        random_state = random.getstate()  # Python seeds it anew in a forked process.
        gc.disable()  # A finalizer must not run in the copy before it is confined.
        try:
            self._pid = os.fork()
            if not self._pid:
                gc.freeze()  # Collecting the kernel's objects would copy the pages that they are on.
                random.setstate(random_state)
                Worker(requests, replies, raw, self._folder).serve(policy, self._memory)
        finally:
            if os.getpid() != kernel:
                os._exit(0)
            if collecting:
                gc.enable()
            for descriptor in (requests, replies, raw):
                os.close(descriptor)
        os.set_blocking(self._requests, False)
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", WATCHDOG, "hdsp-agent-watchdog", str(self._pid), self._folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        return self._exchange(b"", seconds, Messages())

    def ask(self, operation: str, argument: Any, seconds: float, messages: Messages) -> dict[str, Any]:
        """Raises `CopyEnded`. Between requests the copy is stopped, and so is all that it started."""
        self._signal(signal.SIGCONT)
        reply = self._exchange(pickle.dumps((operation, argument)), seconds, messages)
        self._signal(signal.SIGSTOP)
        return reply

    def kill(self) -> None:
        if self._pid:
            self._signal(signal.SIGKILL)
            with contextlib.suppress(OSError):
                os.kill(self._pid, signal.SIGKILL)  # It may not have made its group yet.
                os.waitpid(self._pid, 0)
            self._pid = 0
        if self._watchdog:
            with self._watchdog:
                self._watchdog.kill()
            self._watchdog = None
        while self._descriptors:
            os.close(self._descriptors.pop())

    def _signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._pid, number)

    def _exchange(self, request: bytes, seconds: float, messages: Messages) -> dict[str, Any]:
        limits = _Limits(self._pid, self._folder, self._memory, seconds)
        unsent, poller = memoryview(request), select.poll()
        poller.register(self._raw, select.POLLIN)
        poller.register(self._replies, select.POLLIN)
        while True:
            with contextlib.suppress(BlockingIOError, BrokenPipeError):
                unsent = unsent[os.write(self._requests, unsent) :] if unsent else unsent
            poller.register(self._requests, select.POLLOUT if unsent else 0)
            ready = dict(poller.poll(WATCH_SECONDS * 1000))
            if self._raw in ready and (data := os.read(self._raw, 2**16)):
                messages.add(["stream", {"name": "stdout", "text": data.decode(errors="replace")}], len(data))
            for kind, content, size in self._read() if self._replies in ready else []:
                if kind == "done":
                    return {**content, "timed_out": limits.interrupted}
                if kind == "serialize":
                    unsent = memoryview(pickle.dumps(_serialized(content.get("name"))))
                else:
                    messages.add([kind, content], size)
            if limits.check():
                self._signal(signal.SIGINT)

    def _read(self) -> list[tuple[str, dict[str, Any], int]]:
        data = os.read(self._replies, 2**16)
        if not data:
            raise CopyEnded("CopyCrashed", "The code crashed or ended the copy's process.")
        *lines, rest = data.split(b"\n")
        if lines:
            lines[0], self._unfinished = bytes(self._unfinished) + lines[0], bytearray()
        if len(self._unfinished) < 20 * KEPT_BYTES:
            self._unfinished += rest
        messages = []
        for line in filter(None, lines):
            with contextlib.suppress(ValueError, TypeError, RecursionError):
                kind, content = json.loads(line)
                messages.append((str(kind), dict(content), len(line)))
        return messages


class _Limits:
    def __init__(self, group: int, folder: str, memory: int, seconds: float) -> None:
        self._group, self._folder, self._memory, self._seconds = group, folder, memory, seconds
        self._started = self._measured = self._active = time.monotonic()
        self._ticks = -1
        self.interrupted = False

    def check(self) -> bool:
        """True once, when it is time to interrupt the copy. Raises `CopyEnded` if it must be killed."""
        now = time.monotonic()
        if now - self._started > self._seconds + INTERRUPT_SECONDS:
            raise CopyEnded("TimeoutError", f"The code was ended at its limit of {self._seconds:g} seconds.")
        if now - self._measured >= WATCH_SECONDS:
            self._check_usage(now)
            self._measured = time.monotonic()
        if now - self._started > self._seconds and not self.interrupted:
            self.interrupted = True
            return True
        return False

    def _check_usage(self, now: float) -> None:
        used = usage.measure(self._group, self._folder)
        if used.memory > self._memory:
            raise CopyEnded("MemoryError", f"The code was ended at its limit of {self._memory >> 20:,} MiB.")
        if used.processes > MAX_PROCESSES:
            raise CopyEnded("CopyCrashed", f"The code was ended for starting over {MAX_PROCESSES} processes.")
        if used.cpu_ticks != self._ticks or not used.waits_for_lock:
            self._ticks, self._active = used.cpu_ticks, now
        elif now - self._active > STUCK_SECONDS:
            raise CopyEnded("CopyStuck", "The code waited for a thread of the kernel, which a copy lacks.")


def _serialized(name: Any) -> bytes | None:
    """The plan of the polars LazyFrame in this variable."""
    with contextlib.suppress(Exception):
        value = sys.modules["IPython"].get_ipython().user_ns[name]
        if type(value) is sys.modules["polars"].LazyFrame:
            return bytes(value.serialize())
    return None
