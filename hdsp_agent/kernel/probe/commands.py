"""Makes a failed `!command`, `x = !command` or `%pip` raise, as a failed `%%bash` does."""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator

POSIX_SHELLS = {"sh", "bash", "dash", "ksh", "zsh"}


def _check(status: int, command: str) -> None:
    __tracebackhide__ = True
    if status == -signal.SIGINT:  # IPython suppresses the interrupt, and would go on to the next line.
        raise KeyboardInterrupt
    if status:
        raise subprocess.CalledProcessError(status, command)


def _system(original: Callable[[str], int], command: str) -> int:
    __tracebackhide__ = True
    sys.audit("hdsp_agent.command", command)  # IPython starts it in a way that has no event of its own.
    # Nobody can answer a prompt on the command's terminal, so it gets the end of input at once.
    posix = os.name == "posix" and os.path.basename(os.environ.get("SHELL", "sh")) in POSIX_SHELLS
    _check(original("exec </dev/null; " + command if posix else command), command)
    return 0


def _getoutput(command: str) -> str:
    __tracebackhide__ = True
    done = subprocess.run(
        command,
        shell=True,
        executable=os.environ.get("SHELL") if os.name == "posix" else None,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    text = done.stdout.decode(errors="replace")
    if done.returncode:
        sys.stderr.write(text)
    _check(done.returncode, command)
    return text


@contextlib.contextmanager
def failures_raise() -> Iterator[None]:
    # These two get the command after `{name}` is expanded, which depends on the depth of the stack.
    kernel_shell = vars(sys.modules["ipykernel.zmqshell"])
    base_shell = vars(sys.modules["IPython.core.interactiveshell"])
    system, getoutput = kernel_shell["system"], base_shell["getoutput"]
    try:
        kernel_shell["system"], base_shell["getoutput"] = functools.partial(_system, system), _getoutput
        yield
    finally:
        kernel_shell["system"], base_shell["getoutput"] = system, getoutput


def failures_are_raising() -> bool:
    """True while one of the agent's cells runs, even if another copy of this module set it up."""
    return isinstance(getattr(sys.modules.get("ipykernel.zmqshell"), "system", None), functools.partial)
