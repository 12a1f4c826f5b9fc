"""The life of the copy: it confines itself, and then answers the kernel's requests until it is killed.

Requests come pickled. Replies go as lines of JSON, because the kernel must not trust them.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from typing import Any

from . import carried, libraries, polars_runtime
from .confine import confine

OUTPUT_MESSAGES = ("stream", "display_data", "execute_result", "error", "update_display_data", "clear_output")
CHANGING_EVENTS = {"os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.truncate", "os.chmod", "os.utime"}
LISTING_EVENTS = {"os.listdir", "os.scandir"}
OUTSIDE_EVENTS = {"socket.getaddrinfo", "socket.gethostbyname", "socket.connect", "socket.sendto"}


def _system(command: str) -> int:
    """IPython's own needs a terminal."""
    __tracebackhide__ = True
    return subprocess.run(command, shell=True, check=True).returncode


class Worker:
    def __init__(self, requests: int, replies: int, raw_output: int, folder: str) -> None:
        self._descriptors = {requests, replies, raw_output}
        self._requests, self._replies, self._raw_output = os.fdopen(requests, "rb"), replies, raw_output
        self._folder = folder
        self._shell = sys.modules["IPython"].get_ipython()
        self._inherited = dict(self._shell.user_ns)
        self._sending = threading.RLock()
        self._reached_outside = False

    def serve(self, policy: dict[str, Any], memory: int) -> None:
        try:
            unchecked = self._start(policy, memory)
        except Exception as error:
            self._send("done", {"problem": f"{type(error).__name__}: {error}"})
            return
        self._send("done", {"unchecked": unchecked[:5]})
        pid = os.getpid()
        while True:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            operation, argument = pickle.load(self._requests)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            reply = getattr(self, operation)(argument)
            if os.getpid() != pid:  # The code forked, and both came back.
                return
            self._send("done", reply)

    def _start(self, policy: dict[str, Any], memory: int) -> list[str]:
        os.setsid()
        libraries.before_confinement(self._folder)
        polars = polars_runtime.duplicate_library()
        keep = self._descriptors if polars is None else {*self._descriptors, polars}
        unchecked = confine(policy, self._folder, keep, memory)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(self._raw_output, 1)
        os.dup2(self._raw_output, 2)
        self._take_over_shell()
        libraries.after_confinement(list(self._inherited.values()))
        if polars is not None:
            with contextlib.suppress(Exception):  # With another version of polars, the rest still works.
                polars_runtime.restart(polars, self._serialized_by_kernel)
        sys.addaudithook(self._notice)
        return unchecked

    def _take_over_shell(self) -> None:
        """Outputs go to the pipe, and nothing reaches the kernel's sockets, history or hooks."""
        shell, stream = self._shell, sys.modules["ipykernel.iostream"].OutStream
        shell.kernel.session.send = self._publish
        # On the class, because logging handlers hold the kernel's own streams.
        stream.write = lambda own, text: self._write(own.name, text)
        stream.flush = lambda own: None
        for name in ("stdout", "stderr"):
            if not isinstance(getattr(sys, name), stream):
                setattr(sys, name, getattr(sys, f"__{name}__"))
        for callbacks in shell.events.callbacks.values():
            callbacks[:] = [
                c for c in callbacks if str(getattr(c, "__module__", "")).startswith("matplotlib")
            ]
        shell.ast_transformers = []
        shell.kernel._allow_stdin = shell.call_pdb = False
        shell.loop_runner = asyncio.run
        # A partial, as in the agent's own cells: that is how the probe tells them from the user's.
        vars(sys.modules["ipykernel.zmqshell"])["system"] = functools.partial(_system)

    def run(self, code: str) -> dict[str, Any]:
        self._reached_outside = False
        # IPython would look for the semicolon in its history, which has only the kernel's cells.
        self._shell.displayhook.quiet = lambda: code.rstrip().endswith(";")
        result = self._shell.run_cell(code)
        if "matplotlib.pyplot" in sys.modules:
            sys.modules["matplotlib.pyplot"].show()
        error = result.error_before_exec if result.error_in_exec is None else result.error_in_exec
        failure = None if error is None else [type(error).__name__, str(error)[:10_000]]
        return {"error": failure, "refused": self._reached_outside or _is_refusal(error)}

    def evaluate(self, expression: str) -> dict[str, Any]:
        self._reached_outside = False
        try:
            return {"value": str(eval(expression, self._shell.user_ns)), "refused": self._reached_outside}
        except (Exception, KeyboardInterrupt) as error:
            return {"error": [type(error).__name__, str(error)[:10_000]]}

    def save_names(self, _: None) -> dict[str, Any]:
        return {"names": carried.save(self._shell.user_ns, self._inherited, self._folder)}

    def load_names(self, names: list[str]) -> dict[str, Any]:
        return {"names": carried.load(self._shell.user_ns, names, self._folder)}

    def _serialized_by_kernel(self, lazy_frame: Any) -> bytes | None:
        for name, value in self._inherited.items():
            if value is lazy_frame:
                self._send("serialize", {"name": name})
                serialized: bytes | None = pickle.load(self._requests)
                return serialized
        return None

    def _notice(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Only to explain a failure, also where the code swallowed the refusal. It enforces nothing."""
        if event in CHANGING_EVENTS or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            path = arguments[0]
            if isinstance(path, (str, os.PathLike)):
                self._reached_outside |= not str(path).startswith((self._folder, os.devnull))
        elif event in OUTSIDE_EVENTS:
            self._reached_outside = True
        elif event in LISTING_EVENTS and "importlib" not in sys._getframe(1).f_code.co_filename:
            self._reached_outside |= _cannot_list(arguments[0])  # `glob` would just find nothing.

    def _write(self, name: str, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        for start in range(0, len(text), 50_000):
            self._send("stream", {"name": name, "text": text[start : start + 50_000]})
        return len(text)

    def _publish(self, _socket: Any, message: Any, content: Any = None, *_: Any, **__: Any) -> Any:
        kind = message if isinstance(message, str) else message["header"]["msg_type"]
        if kind in OUTPUT_MESSAGES:
            session = self._shell.kernel.session
            content = content if isinstance(message, str) else message["content"]
            self._send(kind, session.unpack(session.pack(content)))
        return message

    def _send(self, kind: str, content: dict[str, Any]) -> None:
        # The first newline ends a line that an interrupt may have cut short.
        data = memoryview(f"\n{json.dumps([kind, content])}\n".encode())
        with self._sending:
            while data:
                data = data[os.write(self._replies, data) :]


def _cannot_list(folder: Any) -> bool:
    try:
        os.close(os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
    except (OSError, TypeError, ValueError) as error:
        return isinstance(error, PermissionError)
    return False


def _is_refusal(error: BaseException | None) -> bool:
    """Compiled libraries raise errors of their own, so the words count too."""
    words = ("permission denied", "not permitted", "bad file descriptor", "non-socket", "name resolution")
    words_of_databases = ("readonly database", "unable to open database file", "disk i/o error")
    for _ in range(10):
        if error is None:
            return False
        if any(word in str(error).lower() for word in (*words, *words_of_databases)):
            return True
        error = error.__cause__ or error.__context__
    return False
