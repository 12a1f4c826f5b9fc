"""Runs the agent with no browser: for the command line and for `hdsp_agent.run`."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from jupyter_client.kernelspec import KernelSpecManager, NoSuchKernel

from hdsp_agent.notebook.storage import load_notebook, new_notebook, save_notebook
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.commands import Command, RunRequest
from hdsp_agent.protocol.status import RunResult
from hdsp_agent.runs.config import read_config_files
from hdsp_agent.runs.hosted import HostedRun
from hdsp_agent.runs.local import LocalHost
from hdsp_agent.runs.manager import Origin, RunManager
from hdsp_agent.runs.requests import request_from
from hdsp_agent.state.result import result_of

Responder = Callable[[HostedRun], Awaitable[Command | None]]
"""Answers a run that waits, or gives None to leave it waiting."""


@contextlib.asynccontextmanager
async def hosting(root: Path, *, headless: bool = True) -> AsyncIterator[RunManager]:
    host = LocalHost(root, await asyncio.to_thread(read_config_files), headless=headless)
    manager = RunManager(host)
    try:
        yield manager
    finally:
        await manager.close()
        await host.close()


def _check_notebook(path: Path) -> None:
    if path.suffix != ".ipynb":
        raise AgentError("bad_usage", f"{path.name} is not a notebook's name.", "It must end in .ipynb.")
    if path.exists():
        load_notebook(path)


def _create_notebook(path: Path, kernel_name: str | None) -> None:
    if path.exists():
        return
    language = "python"
    if kernel_name:
        with contextlib.suppress(NoSuchKernel):  # starting it says so
            language = KernelSpecManager().get_kernel_spec(kernel_name).language
    with contextlib.suppress(OSError):  # saving says why
        path.parent.mkdir(parents=True, exist_ok=True)
    save_notebook(path, new_notebook(kernel_name or "python3", language))


async def create(manager: RunManager, request: RunRequest, origin: Origin) -> HostedRun:
    """Nothing is written unless the request and the settings can work."""
    if not request.notebook:
        return await manager.create(request, origin)
    notebook = manager.host.root / request.notebook
    await asyncio.to_thread(_check_notebook, notebook)
    await asyncio.to_thread(manager.validate, request, origin)
    await asyncio.to_thread(_create_notebook, notebook, origin.kernel_name)
    return await manager.create(request, replace(origin, conversation=notebook))


async def run_until_idle(hosted: HostedRun, respond: Responder | None = None) -> RunResult:
    """Until the run ends, or waits for a person and gets no response."""
    await hosted.runner.wait_idle()
    while hosted.state.end is None and respond and (command := await respond(hosted)):
        await hosted.submit(command)
        await hosted.runner.wait_idle()
    return result_of(hosted.state)


def run(
    text: str,
    *,
    notebook: str | os.PathLike[str] | None = None,
    mode: str = "auto",
    approve: bool = False,
    model: str | None = None,
) -> RunResult:
    """Do a task in the working directory, in a kernel of its own, and return how it went.

    `approve` approves plans, never a risky action. A run that needs a person returns with its `status`
    saying so, and `hdsp-agent resume` takes it up. Bad arguments or settings raise `AgentError`.
    """
    request = request_from(prompt=text, mode=mode, notebook=os.fspath(notebook or ""), model=model)

    async def work() -> RunResult:
        async with hosting(Path.cwd()) as manager:
            hosted = await create(manager, request, Origin(manager.host.root, approve=approve))
            await hosted.start()
            return await run_until_idle(hosted)

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # called from a notebook or from async code
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, work()).result()
    return asyncio.run(work())
