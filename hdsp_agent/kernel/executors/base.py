"""The interface between the agent and a kernel. An executor never shuts the kernel down."""

from collections.abc import Callable
from typing import Protocol

from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.evidence import Execution, Output

OutputListener = Callable[[list[Output]], None]
"""Gets all of a cell's outputs so far, each time they change."""


class KernelLost(AgentError):
    def __init__(self) -> None:
        super().__init__("kernel_lost", "The kernel died or was restarted, so its variables are gone.")


class Executor(Protocol):
    @property
    def language(self) -> str:
        """The kernel's language, in lower case."""

    async def run(self, code: str, on_outputs: OutputListener) -> Execution:
        """Run a cell. Cancelling the task interrupts this cell, and never one of the user's."""

    async def evaluate(self, expression: str, *, before_cell: bool = False) -> str:
        """Evaluate our own Python expression, which yields a string, with no output or history.

        `before_cell` says that `run` comes next, so that one request can also reserve the kernel for it.
        Raises `KernelLost`, or `AgentError` if the expression raises.
        """
