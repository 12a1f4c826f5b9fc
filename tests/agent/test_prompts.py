"""What each phase sends to a model, as snapshots. Update them with `--snapshot-update`."""

import json
import re

import pytest

from hdsp_agent.tools.control import ASK_USER, CREATE_PLAN, PROPOSE_EDIT, SIGNAL_COMPLETION
from hdsp_agent.tools.guides import READ_GUIDE
from hdsp_agent.tools.registry import TOOLS
from tests.support.agent import cell, done, plan, step
from tests.support.model_server import fail, say

PROMPT = "What is the total amount in orders.csv?"
LOAD = "import pandas as pd\norders = pd.read_csv('orders.csv').astype({'region': object})"
# Library versions, the device, sizes and execution counts differ between machines and runs.
VARYING = re.compile(
    r"(?<=Installed: ).*|(?<=device: )\w+|(?<=ipynb \()\d+|(?<=cell )[0-9a-f]{6}|(?<=Cell In\[)\d+"
)


@pytest.fixture(autouse=True)
def orders(folder):
    (folder / "orders.csv").write_text("region,amount\nnorth,5\nsouth,7\n")


def rendered(request):
    names = [tool["function"]["name"] for tool in request.get("tools", [])]
    messages = [f"[{message['role']}]\n{message['content']}" for message in request["messages"]]
    return VARYING.sub("*", "\n\n".join([f"[tools] {', '.join(names)}", *messages]))


@pytest.mark.parametrize("mode", ["auto", "ask", "plan", "deep", "fast"])
@pytest.mark.parametrize("has_tools", [True, False], ids=["tools", "text"])
async def test_the_first_request(agent, model, snapshot, mode, has_tools):
    refusal = [] if has_tools else [fail(400, "This model does not support tools")]
    model.script(*refusal, say("DONE: nothing"))
    request = {"mode": "plan", "deep": True} if mode == "deep" else {"mode": mode}
    await agent.ask(PROMPT, settings={"max_iterations": 1}, **request)
    assert rendered(model.requests[-1]) == snapshot


@pytest.mark.usefixtures("no_rehearsal")
async def test_a_repair_an_open_step_and_the_summary(agent, model, snapshot):
    steps = [
        step("load", LOAD, "len(orders) == 2"),
        step("total", "total = {}['amount']", "total == 12"),
        step("show", None, "shown"),
    ]
    model.script(plan(*steps), cell("total = int(orders.amount.sum())"), cell("shown = True"), done())
    assert (await agent.ask(PROMPT, yes=True)).status == "completed"
    for name, request in zip(["repair", "open step", "summary"], model.requests[1:], strict=True):
        assert rendered(request) == snapshot(name=name)


def test_the_tools(snapshot):
    tools = [*TOOLS, READ_GUIDE, ASK_USER, CREATE_PLAN, PROPOSE_EDIT, SIGNAL_COMPLETION]
    specs = [f"{t.name}: {t.description}\n{json.dumps(t.spec.parameters)}" for t in tools]
    assert "\n\n".join(specs) == snapshot
