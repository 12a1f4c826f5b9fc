"""The published description of the API is current, and the server's replies fit it."""

import re

import jsonschema

from hdsp_agent.hosts.server.routes import PUBLIC
from scripts.generate_openapi import ROUTES, files, openapi
from tests.hosts.server import walking
from tests.support.agent import done, plan, step


def test_the_generated_files_are_current():
    for path, text in files().items():
        assert path.read_text(encoding="utf-8") == text, "Run `python scripts/generate_openapi.py`"


def test_every_public_route_is_described():
    served = {route for route in walking.ROUTES if any(re.fullmatch(each, route[1]) for each in PUBLIC)}
    assert served == {(route.method.upper(), route.path.format(id=walking.UNKNOWN_RUN)) for route in ROUTES}


async def test_the_replies_fit_the_description(client, model):
    model.script(plan(step("sum", "total = sum(range(11))", "total == 55")), done("55."))
    run_id = (await client.approve(await client.ask()))["run_id"]

    described = openapi()
    for path, methods in described["paths"].items():
        if "get" in methods:
            [content] = methods["get"]["responses"]["200"]["content"].values()
            route = path[1:].format(id=run_id)
            for reply in await client.all_events(run_id) if "events" in path else [await client.get(route)]:
                jsonschema.validate(reply, content["schema"] | {"components": described["components"]})
