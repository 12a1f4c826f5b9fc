"""What a host lends to a run: a kernel, a notebook, a folder and models."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol

from hdsp_agent.files.history import FileHistory
from hdsp_agent.kernel.executors.base import Executor
from hdsp_agent.llm.pool import ModelPool
from hdsp_agent.protocol.cells import Cell
from hdsp_agent.protocol.settings import Settings
from hdsp_agent.tools.tool import ToolContext


class Notebook(Protocol):
    """Cell changes are events of the run. This is how the run sees them, and gets them onto disk."""

    async def cells(self, whole: str | None = None) -> list[Cell]:
        """As the user sees them now. Only the cell `whole` is sure to have its images."""

    async def save(self) -> None:
        """Write the run's unsaved changes, unless a browser tab owns the notebook."""

    async def save_if_due(self) -> None:
        """The same, but seldom enough that a long run does not spend its time on it."""


@dataclass
class RunContext:
    settings: Settings
    executor: Executor
    notebook: Notebook
    desk: ToolContext
    history: FileHistory
    models: ModelPool
    fresh_kernel: Callable[[], AbstractAsyncContextManager[Executor]]
