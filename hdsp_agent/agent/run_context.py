"""The dependencies of one run."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from hdsp_agent.files.history import FileHistory
from hdsp_agent.kernel.executors.base import Executor
from hdsp_agent.llm.pool import ModelPool
from hdsp_agent.protocol.settings import Settings
from hdsp_agent.tools.context import ToolContext
from hdsp_agent.tools.registry import ToolRegistry


@dataclass(frozen=True)
class RunContext(ToolContext):
    """Tools and actions are typed to use only the fields of `ToolContext`."""

    settings: Settings
    history: FileHistory
    models: ModelPool
    fresh_kernel: Callable[[], AbstractAsyncContextManager[Executor]]

    @property
    def tools(self) -> ToolRegistry:
        return ToolRegistry(self, self.settings.disabled_tools)
