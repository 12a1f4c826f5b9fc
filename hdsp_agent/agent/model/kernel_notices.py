"""Tells the user, once a run, what the agent cannot do in their kernel."""

import asyncio
import contextlib
import json
from importlib import metadata

from hdsp_agent.agent.run import Run


def _install_source() -> str:
    """The package is on no registry, so another environment must get it from where this one did."""
    with contextlib.suppress(metadata.PackageNotFoundError, KeyError, TypeError, ValueError):
        origin = json.loads(metadata.distribution("hdsp-agent").read_text("direct_url.json") or "")
        return f"{'git+' if 'vcs_info' in origin else ''}{origin['url']}"
    return "PATH_OF_THE_CHECKOUT"


async def report_kernel_limits(run: Run) -> None:
    state, probe = run.state, run.context.probe
    if state.threads:
        return
    if not probe.available:
        limits = "assert checks cannot run, there is no data diff, and undo restores cells and files only"
        run.note("notice", f"This kernel runs {run.context.executor.language}: {limits}.")
    elif not (state.start.memory or state.start.prompt_cell) and await probe.missing_modules(["hdsp_agent"]):
        step = f"%pip install {await asyncio.to_thread(_install_source)}"
        run.note(
            "notice", f"This kernel lacks hdsp-agent. The sidebar needs nothing; for %agent, run: {step}"
        )
