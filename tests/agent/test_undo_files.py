"""What a run does to files: what it asks first, what it claims, and what undo and rollback put back."""

import os
from pathlib import Path

import pytest

from hdsp_agent.kernel.probe.tracking import restore, store
from hdsp_agent.protocol.base import AgentError
from tests.files.tracking import contents, write
from tests.support.agent import cell, done, last_words, plan, step, until
from tests.support.model_server import call

WAITS = (
    "import os, time\nprint('waiting', flush=True)\nwhile not os.path.exists('../go'):\n    time.sleep(0.01)"
)
UNSEEN = "save = lambda: open('raw.csv', 'w').write('new')"
OVERWRITES = "count += 1\nopen('made.txt', 'a').write('1')\nsave()"


def said(agent):
    return "\n".join(entry.text for entry in (*agent.view.entries, *agent.view.outcomes))


def files(folder):
    return {name: found for name, found in contents(folder).items() if not name.endswith(".ipynb")}


async def while_it_waits(agent, folder, theirs):
    await agent.begin(yes=True)
    await until(lambda: "waiting" in agent.hosted.run.live.output)
    write(folder, theirs)
    (folder.parent / "go").touch()
    return await agent.wait_idle()


async def test_a_rollback_names_its_work_and_leaves_a_file_that_the_step_only_read(agent, model, folder):
    write(folder, {"data.csv": "1\n", "log.txt": "old"})
    code = f"rows = open('data.csv').read()\nopen('log.txt', 'a').write(' new')\n{WAITS}\n1 / 0"
    model.script(plan(step("a", code, files=["data.csv"])), cell("rows = 1"), done())
    await while_it_waits(agent, folder, {"data.csv": "1\n2\n3\n"})

    assert ((folder / "data.csv").read_text(), (folder / "log.txt").read_text()) == ("1\n2\n3\n", "old")
    assert "While step a ran, data.csv was modified" in said(agent)
    report = next(line for line in said(agent).splitlines() if line.startswith("Rolled back"))
    assert "log.txt" in report
    kept = Path(report.rpartition("kept in ")[2].removesuffix("."))
    assert [file.read_text() for file in kept.rglob("log.txt")] == ["old new"]


async def test_a_file_that_another_writes_meanwhile_is_not_the_steps(agent, model, folder):
    model.script(plan(step("a", WAITS)), done())
    assert (await while_it_waits(agent, folder, {"nums.txt": "1"})).files_created == []
    await agent.send("undo")
    assert (folder / "nums.txt").read_text() == "1"
    assert "nums.txt was created" in agent.view.outcomes[-1].text


@pytest.mark.parametrize(
    ("earlier", "code"),
    [
        ("DATA = Path('..')", "(DATA / 'raw.csv').write_text('new')"),
        ("%cd ..", "Path('raw.csv').write_text('new')"),
        ("import pandas as pd\nsmall, P = pd.DataFrame({'x': [1]}), '../raw.csv'", "small.to_csv(P)"),
        ("import polars as pl\nsmall, P = pl.DataFrame({'x': [1]}), '../raw.csv'", "small.write_parquet(P)"),
    ],
)
@pytest.mark.parametrize("who", ["user", "agent"])
async def test_an_overwrite_through_earlier_state_asks_once_and_is_undone(
    agent, model, folder, earlier, code, who
):
    raw, earlier = folder.parent / "raw.csv", f"from pathlib import Path\n{earlier}"
    raw.write_text("original")
    if who == "user":
        await agent.user_runs(earlier)
    model.script(plan(*[step("a", earlier)] * (who == "agent"), step("b", code)), done())

    assert (await agent.ask(yes=True)).status == "paused"
    assert ("raw.csv" in agent.view.pause.detail, raw.read_text()) == (True, "original")
    result = await agent.choose("allow")
    assert (result.status, result.files_modified, result.repair_trace) == ("completed", [str(raw)], [])
    await agent.send("undo")
    assert raw.read_text() == "original"
    assert await agent.user_runs("print(__import__('os').getcwd())") == str(
        folder.parent if who == "user" and "%cd" in earlier else folder
    )


@pytest.mark.parametrize("mode", ["plan", "fast"])
@pytest.mark.parametrize("choice", ["allow", "allow_kind", "no"])
async def test_an_overwrite_that_shows_only_at_run_time_stops_and_nothing_is_done_twice(
    agent, model, folder, mode, choice
):
    write(folder, {"raw.csv": "old"})
    await agent.user_runs(f"{UNSEEN}\ncount = 0")
    model.script(plan(step("a", OVERWRITES)) if mode == "plan" else cell(OVERWRITES), done())
    await agent.ask(yes=True, mode=mode)
    assert "Overwrites raw.csv" in agent.view.pause.detail
    assert (set(files(folder)), (folder / "raw.csv").read_text(), agent.sources) == ({"raw.csv"}, "old", [])

    result = await agent.choose({"plan": "skip", "fast": "decline"}[mode] if choice == "no" else choice)
    assert (result.status, len(model.requests)) == ("completed", 2)
    found = {name: data for name, (data, _) in files(folder).items()}, await agent.user_runs("count")
    if choice == "no":
        assert found == ({"raw.csv": b"old"}, "0")
        assert mode == "plan" or ("declined" in last_words(model.requests[1]) and agent.statuses == [])
    else:
        assert found == ({"raw.csv": b"new", "made.txt": b"1"}, "1")
        assert (agent.sources, agent.statuses) == ([OVERWRITES], ["unverified"])


@pytest.mark.parametrize(("setting", "text"), [("allow_actions", "new"), ("deny_actions", "old")])
async def test_the_settings_decide_an_overwrite_at_run_time_too(agent, model, folder, setting, text):
    write(folder, {"raw.csv": "old"})
    await agent.user_runs(f"{UNSEEN}\ncount = 0")
    model.script(cell(OVERWRITES), done())
    result = await agent.ask(mode="fast", settings={setting: ["overwrite_data"]})
    assert (result.status, (folder / "raw.csv").read_text()) == ("completed", text)


async def test_a_long_cell_keeps_its_work_until_the_user_has_answered(agent, model, folder, monkeypatch):
    monkeypatch.setattr("hdsp_agent.state.progress.LONG_SECONDS", 0)
    write(folder, {"raw.csv": "old"})
    await agent.user_runs(f"{UNSEEN}\ncount = 0")
    model.script(plan(step("a", OVERWRITES)), done())
    await agent.ask(yes=True)
    assert ((folder / "made.txt").read_text(), (folder / "raw.csv").read_text()) == ("1", "old")
    assert (await agent.choose("allow")).status == "completed"
    assert ((folder / "made.txt").read_text(), await agent.user_runs("count")) == ("1", "1")


async def test_a_file_too_large_to_back_up_asks_again_and_stops_no_other_command(
    agent, model, folder, monkeypatch
):
    monkeypatch.setattr(store, "MAX_COPY_BYTES", 10)
    monkeypatch.setattr(store, "clone", lambda *_: os.rmdir(""))
    write(folder, {"large.txt": "x" * 11})
    lines = {"a": "echo 1 > large.txt", "b": "sleep 0.3; echo 2 > b.txt"}
    model.script(plan(*(step(name, command=line, depends_on=[]) for name, line in lines.items())), done())
    await agent.ask(yes=True)
    await agent.choose("allow_kind")
    assert "cannot be backed up" in agent.view.pause.detail
    assert ((folder / "large.txt").read_text(), agent.statuses) == ("x" * 11, ["pending", "unverified"])

    result = await agent.choose("allow")
    assert (result.status, sorted(result.commands_run)) == ("completed", list(lines.values()))
    await agent.send("undo")
    assert "large.txt (it has no backup" in said(agent)


@pytest.mark.parametrize(
    "action",
    [
        cell("import os\nos.rename('p1', 'p2')"),
        cell("import shutil\nshutil.rmtree('p1')"),
        cell("import os\nos.remove('p1/a.tmp')\nos.mkdir('p1/a.tmp')\nos.chmod('p1', 0o700)"),
        cell("open(b'caf\\xe9.txt', 'w').write('1')"),
        cell("!find . -name '*.tmp' -delete"),
        call("run_command", command="find . -name '*.tmp' | xargs rm"),
        call("run_command", command="mv p1 p2 && mkdir -p p1/new"),
    ],
)
async def test_folders_links_modes_and_odd_names_come_back_whole(agent, model, folder, action):
    write(folder, {"p1/a.tmp": "1", "p1/.hidden": "2"})
    (folder / "p1" / "link").symlink_to("a.tmp")
    (folder / "p1" / "empty").mkdir(mode=0o750)
    before = files(folder)
    model.script(action, done())
    result = await agent.ask(mode="fast")
    if result.status == "paused":
        result = await agent.choose("allow")
    assert (result.status, result.repair_trace, files(folder) != before) == ("completed", [], True)
    await agent.send("undo")
    assert files(folder) == before
    assert "not known to be" not in said(agent)


async def test_a_command_that_fails_beside_another_takes_only_its_own_files(agent, model, folder):
    ours = "mkdir -p out; echo 1 > out/a; while ! test -e out/b; do sleep 0.01; done; sort out/a; false"
    theirs = "while ! test -e out/a; do sleep 0.01; done; echo 2 > out/b"
    model.script(plan(step("a", command=ours), step("b", command=theirs, depends_on=[])), done())
    await agent.ask(yes=True)
    assert set(files(folder)) == {"out", "out/b"}
    assert "not known to be" not in said(agent)


async def test_an_unforeseen_change_to_the_runs_file_is_left_and_does_not_block_the_undo(
    agent, model, folder
):
    unforeseen = step("b", command="echo txt.a | rev | xargs truncate -s +1")
    model.script(
        plan(step("a", "open('a.txt', 'w').write('1')\nopen('b.txt', 'w').close()"), unforeseen), done()
    )
    await agent.ask(yes=True, settings={"allow_actions": ["overwrite_data"]})
    await agent.send("undo")
    assert (set(files(folder)), agent.sources) == ({"a.txt"}, [])
    assert "Not restored: a.txt" in agent.view.outcomes[-1].text


async def test_a_rollback_that_fails_pauses_the_run_and_can_be_tried_again(agent, model, folder, monkeypatch):
    write(folder, {"log.txt": "old"})
    model.script(plan(step("a", "open('log.txt', 'a').write(' new')\nx = 1 / 0", "x")), cell("x = 1"), done())
    with monkeypatch.context() as broken:
        broken.setattr(restore, "copy", lambda *_: os.rmdir(""))
        await agent.ask(yes=True)
    assert ("log.txt" in agent.view.pause.title, len(model.requests)) == (True, 1)
    assert (await agent.choose("retry")).status == "completed"
    assert (folder / "log.txt").read_text() == "old"


async def test_an_undo_that_fails_leaves_the_variables_for_the_next_try(agent, model, folder, monkeypatch):
    write(folder, {"log.txt": "old"})
    model.script(cell("x = 1\nopen('log.txt', 'a').write(' new')"), done())
    await agent.ask(mode="fast")
    with monkeypatch.context() as broken, pytest.raises(AgentError, match=r"log\.txt"):
        broken.setattr(restore, "copy", lambda *_: os.rmdir(""))
        await agent.send("undo")
    assert (await agent.user_runs("x"), len(agent.sources)) == ("1", 1)
    await agent.send("undo")
    assert (await agent.user_runs("'x' in dir()"), (folder / "log.txt").read_text()) == ("False", "old")
