"""An undo never leaves later work standing on what it took away."""

import pytest

from hdsp_agent.protocol.base import AgentError
from tests.support.agent import cell, done, plan, step


async def fast(agent, model, *codes, prompt="Do it"):
    model.script(*map(cell, codes), done())
    settings = {"allow_actions": ["overwrite_data"]}
    assert (await agent.ask(prompt, mode="fast", settings=settings)).status == "completed"
    return agent.hosted


async def take_the_offer(agent):
    await agent.hosted.submit(agent.view.offers[0].command)
    await agent.wait_idle()


async def test_fast_mode_names_the_dependent_steps_and_offers_to_undo_them(agent, model):
    codes = ["a = 1", "b = a + 1", "other = 5", "c = b * 2"]
    await fast(agent, model, *codes)
    with pytest.raises(AgentError, match=r"step 2 uses a; step 4 uses b\."):
        await agent.send("undo", step_id="1")
    assert (agent.sources, agent.view.offers[0].label) == (codes, "Undo it and 2 dependent steps")

    await take_the_offer(agent)
    assert agent.sources == ["other = 5"]
    assert (
        await agent.user_runs("[name for name in ('a', 'b', 'c', 'other') if name in globals()]")
        == "['other']"
    )
    assert [offer.command.with_dependents for offer in agent.view.offers] == [False, False]


@pytest.mark.parametrize(
    ("made", "used", "what"),
    [
        ("rate = 2", "total = rate * 3", "rate"),
        ("rows.append(3)", "last = rows[0]", "rows"),
        ("open(P, 'w').write('1')", "text = open(P).read()", "P"),
        ("import os; os.mkdir('ds'); open('ds/part-0', 'w').close()", "import glob; glob.glob('ds')", "ds"),
        ("import math", "root = math.sqrt(4)", "math"),
        ("def twice(x): return 2 * x", "def four(x): return twice(twice(x))", "twice"),
        ("open('n.txt', 'w').write('1')", "text = open('n.txt').read()", "n.txt"),
    ],
)
async def test_a_later_request_is_named_and_can_be_undone_too(agent, model, made, used, what):
    await agent.user_runs("rows, P = [], 'p.txt'")
    first = await fast(agent, model, made)
    await fast(agent, model, "between = 1")
    last = await fast(agent, model, "kept = 1", used, prompt="The last one")
    agent.hosted = first
    with pytest.raises(AgentError, match=f"step 2 of the request “The last one” uses {what}"):
        await agent.send("undo")

    await take_the_offer(agent)
    assert agent.sources == ["between = 1", "kept = 1"]
    assert [view.status for view in last.view().steps] == ["unverified", "undone"]


async def test_a_plan_that_declares_no_dependency_is_held_to_its_code(agent, model):
    model.script(plan(step("a", "a = 1"), step("b", "b = a", depends_on=[]), step("c", "c = 1")), done())
    await agent.ask(yes=True)
    with pytest.raises(AgentError, match="step b uses a"):
        await agent.send("undo", step_id="a")
    await agent.send("undo", step_id="a", with_dependents=True)
    assert agent.sources == []


async def test_work_that_brings_its_own_import_does_not_depend(agent, model):
    await fast(agent, model, "import math", "import math\nx = math.pi", "y = math.e")
    await agent.send("undo", step_id="1")
    assert agent.sources == ["import math\nx = math.pi", "y = math.e"]


async def test_an_import_that_a_cell_above_makes_too_is_no_dependency(agent, model):
    await fast(agent, model, "import math", "import math\nx = 1", "y = math.e")
    await agent.send("undo", step_id="2")
    assert agent.sources == ["import math", "y = math.e"]
