"""The host for runs with no Jupyter server: it writes the notebook, and starts a kernel if it needs one."""

import asyncio
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager

from hdsp_agent.agent.bench import Notebook
from hdsp_agent.agent.record import Record
from hdsp_agent.agent.run import Run
from hdsp_agent.kernel.executor import Executor
from hdsp_agent.kernel.owned import own_kernel
from hdsp_agent.runs.notebook import in_file, in_memory
from hdsp_agent.workspace.notebook_files import load_notebook


def kernel_name(record: Record) -> str | None:
    """The notebook's own kernel. None, for this Python, where it names the default or a missing Python."""
    path = Path(record.start.root, record.notebook)
    spec = load_notebook(path)["metadata"].get("kernelspec", {}) if record.notebook and path.exists() else {}
    name: str = spec.get("name", "python3")
    is_python = spec.get("language", "python").lower() == "python"
    return record.start.kernel_name or (
        None
        if name == "python3" or (is_python and name not in KernelSpecManager().find_kernel_specs())
        else name
    )


class LocalHost:
    allow_hidden = False

    def __init__(self, root: Path, configured: Mapping[str, Any], *, headless: bool) -> None:
        self.root, self.configured, self.headless = root.resolve(), configured, headless
        self._stack = AsyncExitStack()
        self._kernel: Executor | None = None

    async def kernel(self, record: Record, *, start: bool) -> Executor | None:
        if self._kernel is None and start:
            name = await asyncio.to_thread(kernel_name, record)
            env = {"HDSP_AGENT_DEVICE": record.start.device}
            self._kernel = await self._stack.enter_async_context(own_kernel(record.start.cwd, name, env))
        return self._kernel

    def notebook(self, run: Run) -> Notebook:
        record = run.record
        return in_file(run, Path(record.start.root, record.notebook)) if record.notebook else in_memory(run)

    def fresh_kernel(self, record: Record) -> AbstractAsyncContextManager[Executor]:
        return own_kernel(record.start.cwd, kernel_name(record), {"HDSP_AGENT_DEVICE": record.start.device})

    async def close(self) -> None:
        await self._stack.aclose()
