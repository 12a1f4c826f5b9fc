"""What release 0.1.0 stored opens whole, and can be taken further. Its model replies were scripted."""

import json
from pathlib import Path

import pytest

from hdsp_agent.runs.folders import home
from hdsp_agent.runs.log import Reader
from tests.hosts.cli.support import hdsp, logs, run, sources, statuses
from tests.hosts.server.conftest import client, jp_server_config, server_settings  # noqa: F401
from tests.support.agent import cell, done
from tests.support.model_server import fail, say
from tests.support.stored import events_in, restore

RELEASE = Path(__file__).parent / "fixtures" / "release-0.1.0"
SCENES = sorted(path.name for path in RELEASE.iterdir() if path.is_dir())
LOAD = "import csv\nrows = list(csv.DictReader(open('sales.csv')))"
TOTAL = (
    "total = sum(int(row['price']) for row in rows)\nprint(total, file=open('total.txt', 'w'), flush=True)"
)


@pytest.fixture
def stored(model, folder):
    """Puts a scene in place, and gives the id of its first run."""

    def put(scene):
        restore(RELEASE / scene, folder, home(), model.url)
        return logs()[0].stem

    return put


def cut_to(old, new):
    """`new` without the fields that were added since `old` was written."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: cut_to(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [cut_to(*pair) for pair in zip(old, new, strict=True)]
    return new


def resume(run_id, *words):
    return hdsp("resume", run_id, "--json", *words)


def sent(request):
    return json.dumps(request["messages"])


@pytest.mark.parametrize("scene", SCENES)
def test_every_event_and_result_is_read_as_it_was_written(stored, scene):
    stored(scene)
    written = {log: log.read_bytes() for log in logs()}
    for log in written:
        events = events_in(log)
        assert cut_to(events, [event.model_dump(mode="json") for event in Reader(log.stem).read()]) == events
        said = [event["message"]["text"] for event in events if event["type"] == "message_added"]
        transcript = hdsp("sent", log.stem).out
        assert [text for text in said if text not in transcript] == []
    results = json.loads((RELEASE / scene / "results.json").read_text())
    assert cut_to(results, hdsp("runs", "--json").result) == results
    assert {log: log.read_bytes() for log in logs()} == written


def test_a_waiting_plan_is_approved(stored, model, folder):
    model.script(done("The total is 6."))
    resumed = resume(stored("waiting"), "--yes")
    assert (resumed.status, resumed.result["summary"]) == (0, "The total is 6.")
    assert statuses(resumed) == ["verified", "verified", "unverified"]
    assert (sources(), (folder / "total.txt").read_text()) == ([LOAD, TOTAL], "6\n")
    assert resumed.result["commands_run"] == ["wc -l < sales.csv"]


def test_a_question_is_answered(stored, model):
    model.script(say("In euros, then."))
    resumed = resume(stored("asking"), "--answer", "Euros")
    assert (resumed.status, resumed.result["summary"]) == (0, "In euros, then.")
    assert all(words in sent(model.requests[0]) for words in ("Add up the prices", "Which unit?", "Euros"))


def test_a_risky_step_still_waits_for_a_person_and_is_then_allowed(stored, model, folder):
    run_id = stored("paused_risky")
    assert (resume(run_id, "--yes").result["status"], (folder / "old.csv").exists()) == ("paused", True)

    model.script(done())
    assert "rebuild" in resume(run_id, "--choose", "allow").err
    resumed = resume(run_id, "--choose", "rebuild")

    assert (resumed.status, statuses(resumed)) == (0, ["verified"] * 3)
    assert ((folder / "old.csv").exists(), (folder / "total.txt").read_text()) == (False, "6\n")


def test_a_thread_that_was_paused_in_a_step_goes_on(stored, model, folder):
    # The first cell finds the old kernel gone, so the step begins again once the variables are rebuilt.
    model.script(cell(TOTAL), cell(TOTAL), done("The total is 6."))
    resumed = resume(stored("paused_in_a_step"), "--yes")
    assert (resumed.status, statuses(resumed)) == (0, ["verified"] * 2), resumed.err
    assert "North,2" in sent(model.requests[0])
    assert (sources(), (folder / "total.txt").read_text()) == ([LOAD, TOTAL], "6\n")


def test_undoing_a_finished_run_brings_back_its_files_and_the_users_cell(stored, folder):
    assert hdsp("undo", stored("finished")).status == 0
    assert not (folder / "total.txt").exists()
    assert (folder / "notes.md").read_bytes() == b"# Notes\r\nUnit: unknown\r\n"
    assert (folder / "log.txt").read_text() == "first\n"
    notebook = json.loads((folder / "work.ipynb").read_text())
    assert (sources(), notebook["cells"][0]["metadata"]["tags"]) == (["unit = 'unknown'"], ["mine"])
    assert (notebook["metadata"]["author"], notebook["nbformat_minor"]) == ("Me", 4)


@pytest.mark.parametrize("source", ["the run", "PLAN.md"])
def test_a_repaired_run_and_its_plan_are_replayed(stored, model, folder, source):
    run_id = stored("recorded")
    (folder / "total.txt").unlink()
    replayed = hdsp("replay", run_id if source == "the run" else source, "--json")
    assert (replayed.status, statuses(replayed), model.requests) == (0, ["verified"] * 2, [])
    assert (folder / "total.txt").read_text() == "6\n"


def test_a_recording_is_played_back(stored, model, folder):
    stored("recorded")
    for name in ("total.txt", "work.ipynb"):
        (folder / name).unlink()
    first = run("--yes", "--model", "replay:replies.jsonl", text="Add up the prices")
    second = run("--model", "replay:replies.jsonl", text="Which region is cheaper?")
    assert (first.status, first.result["summary"], sources()) == (0, "The total is 6.", [LOAD, TOTAL])
    assert (second.result["summary"], model.requests) == ("North is the cheaper one.", [])


def test_a_follow_up_remembers_the_conversation(stored, model):
    stored("recorded")
    model.script(say("Yes."))
    assert run(text="Are you sure?").status == 0
    for words in ("Add up the prices", "The total is 6.", "Which region", "North is the cheaper one."):
        assert words in sent(model.requests[0])


@pytest.mark.parametrize("scene", ["text_waiting", "text_paused"])
def test_a_text_protocol_run_with_blanks_goes_on(stored, model, scene):
    def without_tools(request):
        model.script(without_tools)
        if "tools" in request:
            return fail(400, "This model does not support tools")
        return say("```python\nmean = df['price'].mean()\nprint(f'Mean: {mean}')\n```")

    model.script(without_tools)
    run_id = stored(scene)
    assert ["mean"] in [event.get("blanks") for event in events_in(logs()[0])]
    resumed = resume(run_id, "--yes")
    assert resumed.status == 0, resumed.err
    assert "Mean: 3.0" in resumed.result["summary"]


def test_an_answered_prompt_cell_is_exported_with_its_answer(stored, folder):
    stored("sidebar")
    assert hdsp("export", "work.ipynb").status == 0
    exported = sources("work-plain.ipynb")
    assert exported[-1] == LOAD
    assert all(words in "".join(exported) for words in ("load sales.csv", "There are two rows."))
    assert "%agent" not in "".join(exported)


async def test_the_server_goes_on_with_the_sidebars_model_conversation_and_notebook(
    client,  # noqa: F811
    model,
    jp_root_dir,
    monkeypatch,
):
    for name in model.env():
        monkeypatch.delenv(name)
    restore(RELEASE / "sidebar", jp_root_dir, home(), model.url)
    before = json.loads((jp_root_dir / "work.ipynb").read_text())
    status = await client.get("status")
    assert (status["model"], status["has_stored_key"]) == ("compatible:scripted", True)

    kernel = await client.kernel()
    await kernel.run(LOAD)
    tab = await client.tab("work.ipynb", kernel)
    ended, waiting = (await tab.message("conversation"))["runs"]
    assert (ended["summary"], waiting["status"]) == ("There are two rows.", "awaiting_approval")
    tab.close()

    model.script(done("The total is 6."))
    view = await client.approve(waiting)
    # The plan uses a variable of the kernel that it was made for.
    assert view["pause"]["reason"] == "kernel_lost"
    await client.tell(view, "choose", gate=view["offers"][0]["command"]["gate"], choice="retry")
    assert (await client.wait_idle(view["run_id"]))["summary"] == "The total is 6."
    await client.all_events(view["run_id"])

    after = json.loads((jp_root_dir / "work.ipynb").read_text())
    assert after["metadata"]["hdsp_agent"] == before["metadata"]["hdsp_agent"]
    assert cut_to(before["cells"], after["cells"][:3]) == before["cells"]
    assert (await client.sources())[3:] == [TOTAL]
