"""Every run of a notebook stays within reach, with its cells, its undo and its cost."""

import pytest

from hdsp_agent.runs import conversations
from tests.support.agent import cell, done, plan, step
from tests.support.model_server import say


@pytest.fixture
def two_shown(monkeypatch):
    monkeypatch.setattr("hdsp_agent.runs.manager.SHOWN_RUNS", 2)


async def evict(jp_serverapp):
    manager = (await jp_serverapp.web_app.settings["hdsp_agent_app"].service()).manager
    manager.runs.clear()


def prompts(conversation):
    return [run["prompt"] for run in conversation["runs"]]


async def test_older_runs_keep_their_cost_and_undo_after_a_reload_and_a_rename(client, model, two_shown):
    model.script(cell("x = 1"), done(), say("B"), say("C"))
    first = await client.ask("first", mode="fast")
    for prompt in ("second", "third"):
        await client.ask(prompt, mode="ask")
    await client.jupyter("PATCH", "api/contents/work.ipynb", {"path": "moved.ipynb"})
    await client.view_when(first["run_id"], lambda view: view["notebook"] == "moved.ipynb")
    user = await client.kernel("moved.ipynb")
    tab = await client.tab("moved.ipynb", user)
    shown = await tab.message("conversation")
    assert (prompts(shown), shown["hidden"]) == (["second", "third"], 1)
    assert shown["meter"].startswith("4 iterations")

    tab.send("show_runs", path="moved.ipynb", count=3)

    shown = await tab.message("conversation", lambda message: not message["hidden"])
    assert prompts(shown) == ["first", "second", "third"]
    await user.run("%load_ext hdsp_agent")
    await user.run("%agent --undo")
    assert await user.run("print('x' in dir())") == "False"


async def test_unsaved_cells_outlast_a_new_conversation_whose_cost_starts_anew(client, model, jp_serverapp):
    user = await client.kernel()
    tab = await client.tab("work.ipynb", user)
    model.script(cell("x = 1"), done(), say("B"))
    await client.ask("first", mode="fast")
    await client.post("reset", notebook="work.ipynb")
    await client.ask("second", mode="ask")
    tab.close()
    await evict(jp_serverapp)

    tab = await client.tab("work.ipynb", user)

    shown = await tab.message("conversation")
    assert (prompts(shown), shown["hidden"], shown["meter"][:11]) == (["second"], 1, "1 iteration")
    assert (await tab.message("apply"))["change"]["source"] == "x = 1"
    tab.send("show_runs", path="work.ipynb", count=2)
    shown = await tab.message("conversation", lambda message: not message["hidden"])
    assert (prompts(shown), shown["forgotten"]) == (["first", "second"], 1)


@pytest.mark.parametrize("reason", ["the run is not over", "another tab holds them"])
async def test_a_discard_keeps_cells_that_are_still_needed(client, model, reason):
    user = await client.kernel()
    tabs = [await client.tab("work.ipynb", user) for _ in range(1 + ("tab" in reason))]
    model.script(plan(step("a", "x = 1"), step("b", "y = x")), done())
    view = await client.press(await client.ask(), "Approve" if "tab" in reason else "Step by step")

    tabs[0].send("discarded", path="work.ipynb", applied={view["run_id"]: 1000})
    tabs[0].send("show_runs", path="work.ipynb", count=1)
    shown = await tabs[0].message("conversation", lambda message: message["runs"])

    assert ("put back" in str(shown["runs"][0]["entries"])) == ("over" in reason)
    reopened = await client.tab("work.ipynb", user)
    assert (await reopened.message("apply"))["change"]["source"] == "x = 1"


def test_a_model_can_look_back_only_to_a_reset_while_an_undo_looks_past_it(tmp_path):
    notebook = tmp_path / "work.ipynb"
    conversations.add(notebook, "old")
    conversations.reset(notebook)
    conversations.add(notebook, "first")
    conversations.add(notebook, "second")
    assert conversations.neighbours("second") == (["first"], [])
    assert conversations.neighbours("old") == ([], ["first", "second"])
