"""The published description of the API is current, and its examples work."""

import asyncio
import os
import re
import subprocess
import sys

import jsonschema

from hdsp_agent.server.routes import PUBLIC
from scripts.generate_openapi import DOCS, ROUTES, files, openapi
from tests.server import walking
from tests.support.agent import done, plan, step


def test_the_generated_files_are_current():
    for path, text in files().items():
        assert path.read_text(encoding="utf-8") == text, "Run `python scripts/generate_openapi.py`"


def test_every_public_route_is_described():
    served = {route for route in walking.ROUTES if any(re.fullmatch(each, route[1]) for each in PUBLIC)}
    assert served == {(route.method.upper(), route.path.format(id=walking.UNKNOWN_RUN)) for route in ROUTES}


async def test_the_examples_run_and_the_replies_fit_the_description(client, model, root, jp_serverapp):
    model.script(*[plan(step("sum", "total = sum(range(11))", "total == 55")), done("55.")] * 2)
    env = os.environ | {"JUPYTER_URL": client.url, "JUPYTER_TOKEN": jp_serverapp.identity_provider.token}
    options = {"cwd": root, "env": env | {"NO_PROXY": "127.0.0.1"}, "capture_output": True, "text": True}
    printed = []
    for code in re.findall(r"(?s)```python\n(.*?)```", (DOCS / "api.md").read_text(encoding="utf-8")):
        ran = await asyncio.to_thread(subprocess.run, [sys.executable, "-c", code], timeout=120, **options)
        assert ran.returncode == 0, ran.stderr
        printed.append(ran.stdout.strip())
    assert (printed[0], printed[2]) == ("['verified']", "completed")
    assert printed[1].startswith("x = 2\n\nRefused:")

    described, run_id = openapi(), (await client.get("runs"))[0]["run_id"]
    for path, methods in described["paths"].items():
        if "get" in methods:
            [content] = methods["get"]["responses"]["200"]["content"].values()
            route = path[1:].format(id=run_id)
            for reply in await client.all_events(run_id) if "events" in path else [await client.get(route)]:
                jsonschema.validate(reply, content["schema"] | {"components": described["components"]})
