"""The log in trouble: torn, damaged, newer, shared, out of space, and old."""

import errno
import json
import os
import shutil
import sys
import time
from pathlib import Path

import pytest

from hdsp_agent.runs import archive, conversations, summaries
from hdsp_agent.runs.folders import home
from hdsp_agent.runs.log import Reader, RunLog
from tests.hosts.cli.support import hdsp, logs, resume, run, sources, spawned, statuses, wait_for
from tests.support.agent import done, plan, step, until
from tests.support.model_server import say

FIXTURE = Path(__file__).parents[1] / "fixtures" / "run-v1"


@pytest.fixture
def stored(folder):
    """The log of a run from format 1, moved with its workspace to this test's folders."""
    shutil.copytree(FIXTURE / "hdsp-agent", home())
    shutil.copytree(FIXTURE / "workspace", folder, dirs_exist_ok=True)
    [log] = logs()
    log.write_bytes(log.read_bytes().replace(b'"/workspace"', json.dumps(str(folder)).encode()))
    return log


def cut_after(log, kind):
    lines = log.read_bytes().splitlines(keepends=True)
    last = max(number for number, line in enumerate(lines) if json.loads(line).get("type") == kind)
    log.write_bytes(b"".join(lines[: last + 1]))
    return lines[last + 1]


def test_a_run_from_format_one_opens_whole_and_is_replayed_and_undone(stored, folder):
    [result] = hdsp("runs", "--json").result
    expected = json.loads((FIXTURE / "result.json").read_text())
    for name in ("status", "summary", "files_created", "files_modified", "commands_run", "iterations"):
        assert result[name] == expected[name]
    assert conversations.runs_of(Path("/workspace/work.ipynb")) == [stored.stem]
    assert b'"side"' in stored.read_bytes()
    assert max(len(event.model_dump_json()) for event in Reader(stored.stem).read()) > 70_000
    assert "Which unit?" in hdsp("sent", stored.stem).out

    assert hdsp("replay", stored.stem).status == 0
    assert hdsp("undo", stored.stem).status == 0
    assert sorted(path.name for path in folder.iterdir()) == ["notes.md", "work.ipynb"]
    assert ((folder / "notes.md").read_text(), sources()) == ("Unit: unknown\n", [])


def test_listing_replays_a_log_only_when_it_has_changed(stored, model, monkeypatch):
    replayed = []

    def counted(reader):
        replayed.append(reader.run_id)
        return archive.read_state(reader)

    def listed():
        replayed.clear()
        return [result["status"] for result in hdsp("runs", "--json").result], replayed

    monkeypatch.setattr(summaries, "read_state", counted)
    model.script(say("Hello."))
    assert hdsp("run", "Say hello", "--mode", "ask").status == 0
    assert listed() == (["completed", "completed"], [stored.stem])
    assert listed() == (["completed", "completed"], [])

    whole = stored.read_bytes()
    cut_after(stored, "plan_proposed")
    assert listed() == (["completed", "awaiting_approval"], [stored.stem])
    stored.write_bytes(whole)  # as an older release, in another process, would append to it
    assert listed() == (["completed", "completed"], [stored.stem])

    (stored.with_suffix("") / summaries.FILE_NAME).write_text('{"stamp": [')
    assert listed() == (["completed", "completed"], [stored.stem])


def test_every_beginning_of_a_log_is_a_run(stored):
    lines = stored.read_bytes().splitlines(keepends=True)
    for end in range(2, len(lines)):
        stored.write_bytes(b"".join(lines[:end]) + lines[end][:-9])
        assert archive.read_state(Reader(stored.stem)).seq == end - 1


def test_a_torn_last_line_is_set_aside_and_the_step_before_it_is_not_repeated(model, folder):
    model.script(plan(step("a", "print('a', file=open('marks.txt', 'a'))", "1 < len('ab')")), done(), done())
    ran = run("--yes")
    [log] = logs()
    torn = cut_after(log, "action_finished")[:25]
    log.write_bytes(log.read_bytes() + torn)

    resumed = resume(ran)

    assert (resumed.status, statuses(resumed)) == (0, statuses(ran))
    assert "incomplete" in resumed.err
    assert [path.read_bytes() for path in log.with_suffix("").glob("torn-*")] == [torn]
    assert ((folder / "marks.txt").read_text(), len(sources())) == ("a\n", 1)


def test_resuming_an_ended_run_saves_the_cells_that_a_crash_kept_from_the_notebook(stored, folder):
    cells = sources()
    lines = [line for line in stored.read_bytes().splitlines(keepends=True) if b'"cells_saved"' not in line]
    stored.write_bytes(b"".join(lines))
    (folder / "work.ipynb").unlink()
    assert hdsp("resume", stored.stem).status == 0
    assert sources() == cells


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"version": 1}', b'"version": 2}', "Upgrade HDSP Agent"),
        (b'"type":"approved"', b'"type":"appr\x00', "damaged at byte"),
        (b'"type":"approved"', b'"type":"kernel_rebuilding"', "do not follow"),
    ],
)
def test_a_newer_or_damaged_log_is_named_and_left_untouched(stored, old, new, message):
    stored.write_bytes(changed := stored.read_bytes().replace(old, new, 1))
    for command in ("resume", "undo", "replay"):
        refused = hdsp(command, stored.stem)
        assert refused.status == 1
        assert message in refused.err
    listed = hdsp("runs", "--json")
    assert (listed.status, listed.result, message in listed.err) == (0, [], True)
    os.utime(stored, (0, 0))
    archive.prune(1)
    assert stored.read_bytes() == changed


def test_a_second_process_is_refused_while_the_first_is_at_work(model, folder):
    wait = (
        "import os, time\nopen('started', 'a').write('x')\nwhile not os.path.exists('go'): time.sleep(0.02)"
    )
    model.script(plan(step("a", wait)), done())
    with spawned("run", "Wait", "--yes", "--json") as first:
        wait_for((folder / "started").exists)
        for words in (["resume", "--yes"], ["resume", "--choose", "abort"], ["undo"]):
            second = hdsp(*words, logs()[0].stem)
            assert second.status == 1
            assert "Another process is working" in second.err
        (folder / "go").touch()
        assert json.loads(first.communicate()[0])["status"] == "completed"
    assert (folder / "started").read_text() == "x"


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_with_no_room_for_the_log_nothing_runs_until_there_is(model, folder, cli):
    fill = (
        "import glob, os, resource\n"
        "if not os.path.exists('room'):\n"
        f"    size = os.path.getsize(glob.glob({str(home() / 'runs' / '*.jsonl')!r})[0]) + 50\n"
        "    resource.prlimit(os.getppid(), resource.RLIMIT_FSIZE, (size, size))"
    )
    model.script(plan(step("fill", fill), step("b", "open('b.txt', 'w').close()")), done())
    full = cli("run", "Do it", "--yes", "--json")
    assert (full.returncode, full.result["status"], len(model.requests)) == (1, "failed", 1)
    assert "Free some space" in full.result["summary"]
    assert not (folder / "b.txt").exists()

    (folder / "room").touch()
    assert resume(full, "--yes", "--choose", "retry").status == 0
    assert (folder / "b.txt").exists()


async def test_no_room_for_a_steps_intent_is_not_taken_for_the_steps_fault(agent, model, monkeypatch):
    put = RunLog._put

    def fill_up(self, data, *, sync):
        if b'"action_started"' in data:
            raise OSError(errno.ENOSPC, "No space left on device")
        put(self, data, sync=sync)

    model.script(plan(step("a", "x = 1", "x == 1")), done())
    with monkeypatch.context() as patch:
        patch.setattr(RunLog, "_put", fill_up)
        await agent.ask(yes=True)
    assert "Free some space" in agent.view.pause.detail
    assert await agent.user_runs("'x' in globals()") == "False"

    await agent.choose("retry")
    assert (agent.view.pause.reason, len(model.requests)) == ("interrupted", 1)
    assert (await agent.choose("retry")).status == "completed"
    assert agent.sources == ["x = 1"]


@pytest.mark.usefixtures("no_rehearsal")
async def test_events_that_nobody_flushes_are_synced_while_a_step_runs(agent, model, folder, monkeypatch):
    synced, put = [], RunLog._put

    def note(self, data, *, sync):
        put(self, data, sync=sync)
        synced.append(sync and b'"cell_changed"' in data)

    monkeypatch.setattr(RunLog, "_put", note)
    model.script(plan(step("a", "import os, time\nwhile not os.path.exists('go'): time.sleep(0.02)")), done())
    await agent.begin(yes=True)
    await until(lambda: any(synced))
    (folder / "go").touch()
    assert (await agent.wait_idle()).status == "completed"


def test_a_data_folder_that_cannot_be_written_stops_a_run_before_it_begins(model, folder):
    home().parent.mkdir(mode=0o500, parents=True)
    if os.access(home().parent, os.W_OK):  # root, or Windows
        home().write_text("in the way")
    refused = run("--yes")
    assert (refused.status, refused.result["status"], model.requests) == (1, "failed", [])
    assert "JUPYTER_DATA_DIR" in refused.result["summary"]


def test_old_runs_are_pruned_with_their_snapshots_unless_they_wait(stored, model, monkeypatch):
    waiting = stored.with_name("20200101-000000-abcdef.jsonl")
    shutil.copy(stored, waiting)
    cut_after(waiting, "plan_proposed")
    for log in (stored, waiting):
        os.utime(log, (0, time.time() - 100 * archive.DAY))
    model.script(say("Hello."), say("Hello."))

    monkeypatch.setenv("HDSP_AGENT_KEEP_DAYS", "0")
    run()
    assert stored.exists()
    monkeypatch.delenv("HDSP_AGENT_KEEP_DAYS")
    assert run().status == 0

    assert (stored.exists(), stored.with_suffix("").exists(), waiting.exists()) == (False, False, True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")
def test_only_the_owner_can_read_what_is_stored(model, folder):
    model.script(plan(step("a", "open('out.txt', 'w').write('x')")), done())
    run("--yes")
    assert [path for path in [home(), *home().rglob("*")] if path.stat().st_mode & 0o077] == []
