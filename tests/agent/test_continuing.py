"""Plans that continue with another, and runs that go on after Stop."""

import json

import pytest

from hdsp_agent.plans import plan_from_markdown
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.runs.replay import from_run
from hdsp_agent.state.result import plan_markdown
from tests.support.agent import cell, done, last_words, plan, step, until
from tests.support.model_server import call, say

FIRST = plan(step("1", "n = 6 * 7\nprint(n)", "n > 0"), continues=True, assumptions=["Units are kg"])
SECOND = plan(step("1", "half = n / 2"), step("2", "print(half)", depends_on=["1"]))
WAITS = "rate /= 10\nimport os, time\nprint('waiting')\nwhile not os.path.exists('go'): time.sleep(0.02)"


def labels(agent):
    return [offer.label for offer in agent.view.offers]


async def test_the_planner_sees_the_results_and_each_plan_passes_the_gate(agent, model, folder):
    model.script(FIRST, SECOND, done("21"))
    await agent.ask()
    assert plan_from_markdown(plan_markdown(agent.hosted.state)).continues
    assert (await agent.approve()).status == "awaiting_approval"
    assert "\n42\n" in last_words(model.requests[1])
    assert last_words(model.requests[1]).count("print(n)") == 1
    assert (agent.statuses, len(agent.sources)) == (["verified", "pending", "pending"], 1)

    result = await agent.approve()
    assert (result.status, result.summary, len(model.requests)) == ("completed", "21", 3)
    assert "print(half)\n21.0" in last_words(model.requests[2])
    whole = plan_from_markdown(plan_markdown(agent.hosted.state))
    assert [(each.id, each.depends_on) for each in whole.steps] == [
        ("1", None),
        ("1-2", None),
        ("2", ["1-2"]),
    ]
    assert whole.assumptions == ["Units are kg"]
    assert [each.code for each in from_run(result.run_id, folder).plan.steps] == agent.sources
    await agent.send("undo")
    assert (agent.sources, await agent.user_runs("'n' in globals()")) == ([], "False")


@pytest.mark.parametrize("answer", [done("It is 42."), say("It is 42.")])
async def test_the_planner_may_finish_instead(agent, model, answer):
    model.script(FIRST, answer)
    result = await agent.ask(yes=True)
    assert (result.status, result.summary, len(model.requests)) == ("completed", "It is 42.", 2)


async def test_later_plans_can_be_approved_in_advance_but_not_their_risky_actions(agent, model, folder):
    (folder / "theirs.csv").write_text("a\n")
    model.script(FIRST, plan(step("b", "m = n"), continues=True), plan(step("c", "!rm theirs.csv")))
    await agent.ask()
    assert "Approve this and later plans" in labels(agent)
    assert (await agent.approve("approve_all")).status == "paused"
    assert (agent.view.pause.reason, len(agent.sources), (folder / "theirs.csv").exists()) == (
        "risky",
        2,
        True,
    )


async def test_the_summary_can_propose_more_work_and_take_feedback_on_it(agent, model):
    more, changed = plan(step("b", "m = n + 1")), plan(step("b", "m = n + 2"))
    model.script(plan(step("a", "n = 40\nprint(n)")), more, say("No."), changed, done())
    await agent.ask()
    assert (await agent.approve()).status == "awaiting_approval"
    await agent.send("feedback", plan_version=agent.view.plan.version, text="Add two")
    assert all(words in json.dumps(model.requests[2]) for words in ("m = n + 1", "\\n40\\n", "Add two"))
    assert (await agent.approve()).status == "completed"
    assert await agent.user_runs("m") == "42"


async def test_a_plan_of_finished_steps_is_refused(agent, model):
    model.script(FIRST, FIRST, done())
    assert (await agent.ask(yes=True)).status == "completed"
    assert ("have run already" in last_words(model.requests[2]), len(agent.sources)) == (True, 1)


@pytest.mark.usefixtures("no_rehearsal")
async def test_more_work_cannot_hide_a_failed_step(agent, model):
    give_up = call("signal_completion", summary="No.", succeeded=False)
    model.script(plan(step("a", "1 / 0"), continues=True), give_up, plan(step("b", "x = 1")), done())
    await agent.ask(yes=True)
    await agent.choose("skip")
    assert (agent.result.status, agent.sources) == ("failed", [])


async def stop_in_the_step(agent):
    await until(lambda: "waiting" in agent.hosted.run.live.output)
    assert (await agent.send("stop")).status == "cancelled"
    (agent.folder / "go").touch()


@pytest.mark.usefixtures("no_rehearsal")
async def test_continue_keeps_the_edited_plan_and_rolls_the_stopped_step_back(agent, model):
    model.script(plan(step("a", "rate = 42"), step("b", WAITS), step("c", "last = 1")), done())
    await agent.ask()
    edited = agent.view.plan.plan.model_copy(deep=True)
    edited.steps[2].code = "last = 2"
    await agent.send("edit", plan_version=1, plan=edited)
    await agent.hosted.submit(agent.view.offers[0].command)
    await stop_in_the_step(agent)
    assert labels(agent)[0] == "Continue"

    assert (await agent.send("continue")).status == "completed"
    assert (agent.sources, len(model.requests)) == (["rate = 42", WAITS, "last = 2"], 2)
    assert await agent.user_runs("rate") == "4.2"


async def test_continue_in_fast_mode_tells_the_model_of_the_stop(agent, model):
    model.script(cell("rate = 42"), cell(WAITS), cell("rate /= 10"), done())
    await agent.begin(mode="fast")
    await stop_in_the_step(agent)
    assert (await agent.send("continue")).status == "completed"
    assert "Stopped by the user" in json.dumps(model.requests[2])
    assert (agent.sources, await agent.user_runs("rate")) == (["rate = 42", "rate /= 10"], "4.2")


@pytest.mark.usefixtures("no_rehearsal")
async def test_a_step_whose_variables_cannot_be_rolled_back_is_not_run_again_unasked(agent, model):
    model.script(plan(step("a", "rate = 42"), step("b", WAITS)), done())
    await agent.begin(yes=True)
    await stop_in_the_step(agent)
    await agent.user_runs("rate = round(rate)")
    assert (await agent.send("continue")).status == "paused"
    assert ("rate" in agent.view.pause.detail, await agent.user_runs("rate")) == (True, "4")


@pytest.mark.usefixtures("no_rehearsal")
async def test_a_follow_up_is_told_what_a_stopped_run_had_done(agent, model):
    model.script(plan(step("a", "rate = 42"), step("b", WAITS)), say("Press Continue."))
    await agent.begin(yes=True)
    await stop_in_the_step(agent)
    await agent.ask("go on", mode="auto")
    assert "- a (unverified): rate = 42" in last_words(model.requests[1])


@pytest.mark.usefixtures("no_rehearsal")
async def test_a_cancelled_or_undone_run_cannot_continue(agent, model):
    model.script(plan(step("a", "x = 1")), plan(step("a", "rate = 42"), step("b", WAITS)))
    await agent.ask()
    await agent.send("stop")
    assert labels(agent) == []
    await agent.begin(yes=True)
    await stop_in_the_step(agent)
    await agent.send("undo")
    with pytest.raises(AgentError, match="Only a run that was stopped"):
        await agent.send("continue")


async def test_a_step_that_repeats_a_finished_one_after_a_change_runs_again(agent, model):
    score = step("2", "score = x * 10")
    model.script(plan(step("1", "x = 1"), score, continues=True), plan(step("1", "x = 2"), score), done())
    await agent.ask(yes=True)
    assert await agent.user_runs("score") == "20"


async def test_feedback_on_a_later_plan_can_finish_the_run(agent, model):
    model.script(FIRST, SECOND, done("It is 42."))
    await agent.ask()
    await agent.approve()
    result = await agent.send("feedback", plan_version=2, text="No more, finish")
    assert (result.status, agent.statuses) == ("completed", ["verified", "skipped", "skipped"])


async def test_the_planner_is_told_of_a_skipped_step(agent, model):
    model.script(plan(step("a", "x = 1"), step("b", "UNWANTED = 1"), continues=True), done())
    await agent.ask()
    await agent.approve("approve_stepwise")
    await agent.choose("skip")
    told = last_words(model.requests[1])
    assert ("The user skipped step b: Do b" in told, "UNWANTED" in told) == (True, False)


async def test_after_a_restart_the_next_plan_may_use_what_a_rebuild_brings_back(agent, model):
    model.script(FIRST, call("ask_user", questions=[{"question": "More?"}]), SECOND, done())
    await agent.ask(yes=True)
    await agent.user_runs("del n")
    agent.hosted.state.kernel = "the token of an earlier kernel"
    await agent.send("answer", gate=agent.hosted.state.wait_id, text="Yes")
    assert "was restarted" in json.dumps(model.requests[2])
    assert (agent.view.pause.reason, len(model.requests)) == ("kernel_lost", 3)
    assert (await agent.choose("rebuild")).status == "completed"


async def test_waiting_for_the_kernel_draws_nothing_from_a_seeded_generator(agent, model):
    seed = plan(step("a", "import random\nrandom.seed(1)"), continues=True)
    model.script(seed, plan(step("b", "x = random.random()")), done())
    await agent.ask()
    await agent.approve()
    await agent.approve()
    assert await agent.user_runs("round(x, 4)") == "0.1344"
