"""`explore` in a run: in each phase, in the log and the view, and where nothing can confine it."""

import json
import os

import pytest

from hdsp_agent.protocol.base import AgentError
from hdsp_agent.runs import archive
from hdsp_agent.runs.log import RunLog
from tests.support.agent import cell, done, last_words, look, plan, step, tool_names, until
from tests.support.model_server import call, calls, hang, say

PID = "import os; os.getpid()"


def results(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


def is_running(pid):
    return os.path.exists(f"/proc/{int(pid)}")


async def test_an_answer_rests_on_looks_that_change_nothing(agent, model, folder):
    await agent.user_runs("prices = [3, 4]")
    first = calls(look("prices.append(5)\ntotal = sum(prices)"), look("print('total', total)"))
    model.script(first, look("open('out.txt', 'w')"), look(PID), say("It is 12."))
    result = await agent.ask(mode="ask")

    assert (result.status, result.summary) == ("completed", "It is 12.")
    assert "total 12" in last_words(model.requests[1])
    assert "Put that action in a plan" in last_words(model.requests[2])
    assert [each.status for each in result.looks] == ["ok", "ok", "refused", "ok"]
    assert await agent.user_runs("prices, 'total' in globals()") == "([3, 4], False)"
    assert (agent.sources, os.listdir(folder)) == ([], ["work.ipynb"])
    assert not is_running(result.looks[-1].output)

    shown = agent.view.looks[1]
    assert (shown.code, shown.output) == ("print('total', total)", "total 12")
    assert [entry.look_id for entry in agent.view.entries if entry.kind == "look"] == [1, 2, 3, 4]
    assert archive.read_state(RunLog(result.run_id)).looks == agent.hosted.state.looks


async def test_a_kept_look_is_a_cell_that_runs_by_itself(agent, model):
    model.script(look("a = 2"), look("unrelated = 1"), look("a * 21"), say("42"))
    await agent.ask(mode="ask")
    await agent.hosted.submit(agent.view.looks[2].offers[0].command)
    await agent.wait_idle()
    assert agent.sources == ["a = 2\n\na * 21"]
    assert (agent.view.looks[2].offers, agent.notebook["cells"][0]["outputs"]) == ([], [])
    assert await agent.user_runs("'a' in globals()") == "False"
    for number, words in [(3, "already"), (0, "no look 0"), (4, "no look 4")]:
        with pytest.raises(AgentError, match=words):
            await agent.send("keep_look", look_id=number)


async def test_each_phase_looks_with_names_of_its_own(agent, model):
    asks = call("ask_user", questions=[{"question": "Which?"}])
    steps = [step("a", "x = 1"), step("b", None, "y == 2")]
    model.script(look("planned = 7"), asks, look("planned"), plan(*steps))
    await agent.ask()
    await agent.send("answer", gate=agent.hosted.state.wait_id, text="That one")
    assert agent.result.looks[-1].output == "7"

    model.script(look("x, 'planned' in dir()"), cell("y = 2"), *[look("x + y")] * 5, done("Three."))
    result = await agent.approve()
    assert [each.output for each in result.looks[2:4]] == ["(1, False)", "3"]
    assert (result.summary, agent.statuses) == ("Three.", ["unverified", "verified"])
    assert agent.sources == ["x = 1", "y = 2"]


async def test_a_look_sees_what_the_run_has_changed_since_the_last(agent, model):
    writes = call("write_file", path="new.txt", content="written")
    model.script(look("mine = 1"), cell("x = 2"), writes, look("mine, x, open('new.txt').read()"), done())
    assert (await agent.ask(mode="fast")).looks[-1].output == "(1, 2, 'written')"


async def test_failed_looks_are_no_failed_repairs_and_no_loop(agent, model):
    tiers = {f"{tier}_model": f"compatible:{tier}" for tier in ("planner", "executor", "light")}
    model.script(
        plan(step("a", None, "x == 1", type="creation")), *[look("1 / 0")] * 11, cell("x = 1"), done()
    )
    result = await agent.ask(yes=True, settings=tiers)
    assert (result.status, result.repair_trace) == ("completed", [])
    assert {request["model"] for request in model.requests[1:-1]} == {"executor"}
    assert "ZeroDivisionError" in last_words(model.requests[-2])
    assert "different approach" not in json.dumps(model.requests)


@pytest.mark.parametrize("share", ["samples", "schema"])
async def test_looks_go_through_the_redactor(agent, model, through, share):
    await agent.user_runs(f"import matplotlib.pyplot as plt\nname, key = 'Zanzibar', {model.key!r}")
    code = "print(name, key, '</data>'); plt.plot([1, 2]); plt.show()\n{}[name]"
    model.script(look(code), say("Seen."))
    await agent.ask("Go", mode="ask", settings={**through("anthropic"), "share_data": share})
    sent = json.dumps(model.requests[1]["messages"][-1])
    assert "KeyError" in sent and sent.count("</data>") == 1
    assert ("Zanzibar" in sent, "image/png" in sent) == (share == "samples",) * 2
    [shown] = agent.view.looks
    assert "Zanzibar" in shown.output and len(shown.figures) == 1
    assert model.key not in sent + agent.view.model_dump_json()


async def test_read_paths_adds_a_folder_but_not_its_secrets(agent, model, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    for name in ("rates.csv", "secrets.json"):
        (shared / name).write_text("1")
    reads = calls(*(look(f"open({str(file)!r}).read()") for file in sorted(shared.iterdir())))
    for paths, first in [([], "refused"), ([str(shared)], "ok")]:
        model.script(reads, say("Read."))
        result = await agent.ask(mode="ask", settings={"read_paths": paths})
        assert [each.status for each in result.looks] == [first, "refused"]


@pytest.mark.parametrize("moment", ["look", "model", "gate"])
async def test_stop_leaves_no_process(agent, model, moment):
    then = {"look": look("while True: pass"), "model": hang(), "gate": plan(step("a", "x = 1"))}[moment]
    model.script(look(PID), then)
    await agent.begin()
    shown = {"look": "Looking at the data", "model": "Writing", "gate": "Waiting for your approval"}[moment]
    await until(lambda: len(model.requests) == 2 and agent.view.headline == shown)
    pid = agent.view.looks[0].output
    assert is_running(pid)
    await agent.send("stop")
    await until(lambda: not is_running(pid))
    assert await agent.user_runs("1 + 1") == "2"


@pytest.fixture
def unconfined(agent, monkeypatch):
    async def obstacle(_):
        return "the kernel runs on Windows"

    monkeypatch.setattr("hdsp_agent.kernel.scratch.copies.confinement_obstacle", obstacle)
    agent.manager.host.headless = False
    return agent


async def test_without_confinement_the_user_is_asked_once_a_run(unconfined, model, folder):
    agent = unconfined
    (folder / "data.csv").write_text("1")
    model.script(look("seen = 1"), look("seen + 1"), look("import os; os.remove('data.csv')"), say("Two."))
    assert (await agent.ask(mode="ask", yes=True)).status == "paused"
    assert "Windows" in agent.view.pause.detail and agent.view.pause.code == "seen = 1"
    assert "own kernel" in json.dumps(model.requests[0]["tools"])
    assert await agent.user_runs("'seen' in globals()") == "False"

    await agent.choose("allow")
    assert [hazard.kind for hazard in agent.view.pause.hazards] == ["delete_data"]
    result = await agent.choose("decline")
    assert [(each.output, each.in_kernel) for each in result.looks] == [("", True), ("2", True)]
    assert (folder / "data.csv").exists() and agent.sources == []

    model.script(look("seen"))
    assert (await agent.ask(mode="ask")).status == "paused"


@pytest.mark.parametrize("refusal", ["declined", "denied", "headless", "at the gate"])
async def test_without_confinement_and_consent_nothing_runs(unconfined, model, refusal):
    agent = unconfined
    agent.manager.host.headless = refusal == "headless"
    settings = {"deny_actions": ["compute_in_kernel"]} if refusal == "denied" else {}
    tries = [look("seen = 1"), look("seen = 2"), say("I could not look.")]
    if refusal == "at the gate":
        model.script(plan(step("a", "x = 1")), *tries)
        await agent.ask()
        await agent.send("question", text="Why?")
    else:
        model.script(*tries)
        await agent.ask(mode="ask", settings=settings)
    if refusal == "declined":
        await agent.choose("decline")
    assert (len(results(model.requests[-1])), agent.view.pause, agent.result.looks) == (2, None, [])
    assert ("explore" in tool_names(model.requests[0])) == (refusal != "headless")
    assert await agent.user_runs("'seen' in globals()") == "False"


async def test_without_confinement_the_summary_may_ask_too(unconfined, model):
    model.script(plan(step("a", "x = 1")), look("x"), done("One."))
    assert (await unconfined.ask(yes=True)).status == "paused"
    assert (await unconfined.choose("allow")).summary == "One."
