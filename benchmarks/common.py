"""What several benchmarks share: a scratch home, a plan run with no model, kept results, a verdict."""

import contextlib
import json
import os
import tempfile
from pathlib import Path

from pydantic import ValidationError

from hdsp_agent.hosts.cli.headless import create, hosting
from hdsp_agent.plans import plan_to_markdown
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.commands import RunRequest
from hdsp_agent.protocol.model_settings import PROVIDER_VARIABLES
from hdsp_agent.protocol.plan import Plan
from hdsp_agent.runs.manager import Origin

MODEL_VARIABLES = (*PROVIDER_VARIABLES, "HDSP_AGENT_")


@contextlib.contextmanager
def scratch():
    """An empty workspace, with the user's own runs, settings and keys out of reach."""
    for name in [name for name in os.environ if name.startswith(MODEL_VARIABLES)]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as home:
        for name in ("JUPYTER_DATA_DIR", "JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
            os.environ[name] = str(Path(home, name.lower()))
        workspace = Path(home, "workspace").resolve()
        workspace.mkdir()
        yield workspace


@contextlib.asynccontextmanager
async def run_as_plan(workspace, steps, **settings):
    """Yields the ended run, while its kernel is still up."""
    markdown = plan_to_markdown(Plan(goal="Benchmark", steps=steps))
    request = RunRequest(mode="plan", notebook="run.ipynb", plan_markdown=markdown)
    async with hosting(workspace) as manager:
        hosted = await create(manager, request, Origin(workspace, approve=True, replay=True, flags=settings))
        await hosted.start()
        await hosted.runner.wait_idle()
        yield hosted


def read_recordings(folder):
    """One notebook a line: {"file_name", "cells": [{"code", "failed"}]}."""
    with (folder / "runs.jsonl").open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def read_results(file, model):
    """A last line that a break left unfinished does not count."""
    *whole, _ = (file.read_bytes() if file.exists() else b"").split(b"\n")
    try:
        return [model.model_validate_json(line) for line in whole]
    except ValidationError:
        raise AgentError("bad_usage", f"{file} holds something else.", "Name another with --out.") from None


def append_result(file, result):
    with file.open("a+b") as lines:
        lines.seek(0)
        lines.truncate(lines.read().rfind(b"\n") + 1)
        lines.write(result.model_dump_json().encode() + b"\n")
        lines.flush()
        os.fsync(lines.fileno())


def verdict(label, figure, limit, unit="times"):
    print(
        f"{label}: {figure:,.2f} {unit} (target: at most {limit:,}) {'met' if figure <= limit else 'MISSED'}"
    )
    return figure <= limit
