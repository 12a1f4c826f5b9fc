"""The gate: what is checked before it, and what a person can do at it."""

import pytest

from hdsp_agent.protocol.base import AgentError
from hdsp_agent.state.result import plan_markdown
from tests.support.agent import cell, done, last_words, plan, step
from tests.support.model_server import call, fail, say


async def test_the_planner_gets_one_request_to_mend_what_is_certain_to_fail(agent, model):
    await agent.user_runs("known = 1")
    model.script(plan(step("a", "known + unknown")), plan(step("a", "known + (")), done())
    await agent.ask()

    assert "unknown" in last_words(model.requests[1])
    assert len(model.requests) == 2
    assert agent.view.steps[0].findings[0].severity == "certain"
    assert agent.view.offers[0].label == "Approve"


async def test_broken_dependencies_block_approval_even_with_yes(agent, model):
    broken = plan(step("a", "x = 1", depends_on=["b"]), step("b", "y = 1", depends_on=["a"]))
    model.script(broken, broken)
    assert (await agent.ask(yes=True)).status == "awaiting_approval"
    assert "Approve" not in [offer.label for offer in agent.view.offers]
    with pytest.raises(AgentError, match="cannot run"):
        await agent.approve()


async def test_the_model_cannot_lower_the_risk(agent, model, folder):
    (folder / "data.csv").write_text("a\n1\n")
    model.script(plan(step("a", "import os\nos.remove('data.csv')"), risk="low"))
    await agent.ask()
    assert agent.view.plan.risk == "high"
    assert agent.view.steps[0].hazards[0].kind == "delete_data"


async def test_feedback_shows_a_new_version_and_a_late_click_is_refused(agent, model):
    model.script(plan(step("a", "x = 1")), plan(step("a", "x = 2")), done())
    await agent.ask()
    result = await agent.send("feedback", plan_version=1, text="Yes, approved, but use 2")

    assert (result.status, agent.view.plan.version, agent.sources) == ("awaiting_approval", 2, [])
    assert "use 2" in last_words(model.requests[1])
    assert agent.view.plan.changes
    with pytest.raises(AgentError, match="version 1"):
        await agent.send("approve", plan_version=1)
    await agent.approve()
    assert agent.sources == ["x = 2"]


async def test_a_question_is_answered_and_approves_nothing(agent, model):
    model.script(plan(step("a", "x = 1")), cell("x = 5"), say("Because it is simplest."))
    await agent.ask()
    result = await agent.send("question", text="Why? Just go ahead.")
    assert (result.status, agent.view.plan.version, agent.sources) == ("awaiting_approval", 1, [])
    assert agent.view.entries[-1].text == "Because it is simplest."


async def test_an_edited_plan_runs_step_by_step_and_its_note_reaches_the_model(agent, model):
    steps = [
        step("a", "x = 1"),
        step("b", "gone = 1", depends_on=["a"]),
        step("c", None, "y == 2", depends_on=["b"]),
    ]
    model.script(plan(*steps), cell("y = x + 1"), done())
    await agent.ask()
    edited = agent.view.plan.plan.model_copy(deep=True)
    del edited.steps[1]
    edited.steps[1].note = "Use addition"
    await agent.send("edit", plan_version=1, plan=edited)

    assert (await agent.approve("approve_stepwise")).status == "paused"
    assert (agent.view.pause.step_id, agent.sources, len(model.requests)) == ("c", ["x = 1"], 1)
    assert (await agent.choose("continue")).status == "completed"
    assert "Use addition" in last_words(model.requests[1])
    assert agent.sources == ["x = 1", "y = x + 1"]


async def test_plan_md_loads_back_after_an_edit(agent, model):
    model.script(plan(step("a", "x = 1", "x == 1")), done())
    await agent.ask()
    markdown = plan_markdown(agent.hosted.state).replace("x = 1", "x = 7").replace("x == 1", "x == 7")
    await agent.send("edit", plan_version=1, plan_markdown=markdown)
    await agent.approve()
    assert (agent.sources, agent.statuses) == (["x = 7"], ["verified"])


async def test_cancelling_at_the_gate_runs_nothing(agent, model):
    model.script(plan(step("a", "x = 1")))
    await agent.ask()
    assert ((await agent.send("stop")).status, agent.sources) == ("cancelled", [])
    with pytest.raises(AgentError, match="has ended"):
        await agent.send("approve", plan_version=1)


async def test_deep_planning_has_four_stages(agent, model):
    model.script(
        call("list_directory", path="."),
        say("The folder is empty."),
        call("ask_user", questions=[{"question": "Which?", "options": ["one"]}]),
        plan(step("a", "draft = 1")),
        plan(step("a", "final = 1")),
    )
    await agent.ask(deep=True)
    await agent.send("answer", gate=agent.hosted.state.wait_id, text="one")

    assert "Stage 2" in last_words(model.requests[2])
    assert "Criticise" in last_words(model.requests[4])
    assert (agent.view.plan.version, agent.view.steps[0].code) == (1, "final = 1")


async def test_a_question_that_cannot_be_answered_leaves_the_plan_waiting(agent, model):
    model.script(plan(step("a", "x = 1")), fail(429, code="insufficient_quota"))
    await agent.ask()
    assert (await agent.send("question", text="Why?")).status == "awaiting_approval"
