"""What commands do to files, the file checks, and undo. Cells are in `test_tracked_cells.py`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hdsp_agent.files.history import FilePermissions
from hdsp_agent.kernel.probe.tracking import scan, store
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.evidence import FileChange
from hdsp_agent.protocol.plan import Check
from tests.files.tracking import ANYWHERE, NOTHING, Steps, contents, kinds, write

FIXTURE = Path(__file__).parents[1] / "fixtures" / "file_history_v1"


@pytest.fixture
def root(folder):
    return folder


@pytest.fixture
def steps(root, tmp_path):
    return Steps(root, tmp_path / "store")


@pytest.fixture
def no_clones(monkeypatch):
    def refuse(source, target):
        raise OSError

    monkeypatch.setattr(store, "clone", refuse)


@pytest.fixture
def small_cap(monkeypatch, no_clones):
    monkeypatch.setattr(store, "MAX_COPY_BYTES", 10)


def test_a_step_is_undone_from_its_records_and_the_store_alone(root, steps):
    write(root, {"run.sh": "old", "data/a.csv": "1", "data/deep/b.csv": "2", "same.txt": "s"})
    (root / "run.sh").chmod(0o750)
    (root / "empty").mkdir()
    before = contents(root)
    step = steps.command(
        "rm -r run.sh data; echo new > run.sh; mkdir -p empty/out/deep; echo made > empty/out/c"
    )
    assert kinds(step.files) == {
        "run.sh": "modified",
        "data/a.csv": "deleted",
        "data/deep/b.csv": "deleted",
        "empty/out/c": "created",
    }
    step.files = [FileChange.model_validate_json(change.model_dump_json()) for change in step.files]
    later = Steps(root, steps.store)
    later.undo(step)
    assert contents(root) == before
    assert (later.kept("c"), later.kept("run.sh")) == (["made\n"], ["new\n"])
    later.undo(step)
    assert contents(root) == before


def test_the_store_is_private(root, steps):
    write(root, {"a.txt": "1"})
    steps.command("echo 2 > a.txt")
    stored = [steps.store, *steps.store.rglob("*")]
    assert any(path.is_file() for path in stored)
    assert not any(path.stat().st_mode & 0o077 for path in stored)


def test_undo_leaves_the_users_new_file_and_commit_alone(root, steps):
    write(root, {"a.py": "old\n"})
    git = "git -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false"
    step = steps.command(f"{git} init -q .; echo new > a.py; ls .git")
    subprocess.run(f"echo 1 > mine.csv; {git} add .; {git} commit -qm mine", shell=True, cwd=root, check=True)
    before = contents(root)
    assert steps.undo(step).restored == ["a.py"]
    assert contents(root) == before | {"a.py": (b"old\n", before["a.py"][1])}


@pytest.mark.parametrize("command", ["echo new > a.txt", "rm a.txt", "echo new > b.txt"])
def test_what_the_user_changed_since_is_not_overwritten(root, steps, command):
    write(root, {"a.txt": "old\n"})
    step = steps.command(command)
    path = step.files[0].path
    assert steps.conflicts(step) == []
    write(root, {path: "own\n"})
    assert steps.conflicts(step) == [path]
    assert steps.restore(step).not_restored == {path: "it has been changed since"}
    assert (root / path).read_text() == "own\n"


def test_what_the_user_changed_between_two_steps_is_not_overwritten(root, steps):
    first = steps.command("echo 1 > a.txt")
    write(root, {"a.txt": "mine\n"})
    second = steps.command("echo 2 >> a.txt")
    assert steps.conflicts(first, second) == ["a.txt"]
    assert steps.restore(first, second).restored == []
    assert steps.restore(second).restored == ["a.txt"]
    assert (root / "a.txt").read_text() == "mine\n"


def test_several_steps_and_a_rolled_back_attempt_are_undone_together(root, steps):
    write(root, {"a.txt": "0"})
    before = contents(root)
    steps.undo(failed := steps.command("echo bad > a.txt"))
    steps.undo(
        failed, steps.command("echo 1 > a.txt; echo 1 > b.txt"), steps.command("echo 22 | tee a.txt b.txt")
    )
    assert contents(root) == before


@pytest.mark.parametrize("command", ["wc -l data.csv", "sort data.csv", "cp data.csv copy.csv", "sleep 0"])
def test_what_someone_else_writes_meanwhile_is_reported_and_left(root, steps, command):
    write(root, {"data.csv": "1\n"})
    step = steps.command(command, meanwhile=lambda: write(root, {"data.csv": "1\n2\n", "new/b.txt": "b"}))
    assert kinds(step.untied) == {"data.csv": "modified", "new": "created", "new/b.txt": "created"}
    steps.undo(step)
    assert (root / "data.csv").read_text() == "1\n2\n"
    assert sorted(contents(root)) == ["data.csv", "new", "new/b.txt"]


@pytest.mark.parametrize(
    "command",
    [
        "cd data && sed -i s/1/2/ a.csv && cd .. && cp -r data copy",
        'for f in data/*.csv; do mv "$f" "$f.old"; done',
        "OUT=out; mkdir -p $OUT/{a,b}; cat > ${OUT}/a/x <<END\nrm -r data\nEND\n"
        "echo 1 2>/dev/null >>data/b.csv",
        "mv data d; mv d/a.csv a; echo 3 >> a; rm -r d",
        "mkdir into; mv data into; ln -s into/data data",
        "sort -o data/a.csv data/b.csv; chmod -R 700 data; truncate -s 0 data/b.csv",
        "tar cf all.tar data; mkdir out; tar xf all.tar -C out",
        "sh -c 'rm data/a.csv'; mv data/b.csv tmp; mkdir data/b.csv",
        f"{sys.executable} -c \"open('data/a.csv', 'w').write('x'); open('b.txt', 'w')\"",
        f"{sys.executable} script.py",
    ],
)
def test_the_paths_of_a_command_are_read_from_it(root, steps, command):
    script = "from pathlib import Path\ndef main():\n    (Path('data') / 'a.csv').write_text('x')\nmain()"
    write(root, {"data/a.csv": "1\n", "data/b.csv": "22\n", "script.py": script})
    before = contents(root)
    step = steps.command(command)
    assert (step.untied, contents(root) != before) == ([], True)
    steps.undo(step)
    assert contents(root) == before


def test_a_file_that_the_step_declares_is_its_own_once_it_starts_a_program(root, steps):
    write(root, {"a.txt": "1"})
    assert kinds(steps.command("echo a.txt | xargs truncate -s 0", ("declare", "a.txt")).files) == {
        "a.txt": "modified"
    }
    step = steps.command("cat a.txt", ("declare", "a.txt"), meanwhile=lambda: write(root, {"a.txt": "22"}))
    assert (step.files, kinds(step.untied)) == ([], {"a.txt": "modified"})


def test_a_file_that_is_too_large_is_asked_about_first_and_named_afterwards(root, steps, small_cap):
    write(root, {"large.txt": "x" * 11})
    [refused] = steps.command("echo 2 > large.txt", may=FilePermissions(ANYWHERE)).refused
    assert (refused.target, refused.no_backup) == ("large.txt", True)
    assert (root / "large.txt").read_text() == "x" * 11
    step = steps.command("echo 2 > large.txt")
    assert not step.files[0].restorable
    assert "no backup" in steps.restore(step).not_restored["large.txt"]


def test_only_the_users_own_data_is_asked_about(root, steps):
    write(root, {"mine.txt": "1", "ours.txt": "1", "empty.txt": ""})
    may = FilePermissions(own=["ours.txt"])
    assert steps.command("echo 2 | tee ours.txt empty.txt new.txt >> mine.txt", may=may).refused == []
    assert [each.detail for each in steps.command("rm *.txt", may=may).refused] != []
    assert (root / "mine.txt").read_text() == "12\n"


def test_a_large_file_of_the_runs_own_is_undone_with_the_step_that_made_it(root, steps, small_cap):
    made = steps.command("seq 20 > large.txt")
    again = steps.command("seq 30 > large.txt", may=FilePermissions(own=["large.txt"]))
    steps.undo(made, again)
    assert contents(root) == {}


def test_a_full_store_takes_no_more(root, steps, monkeypatch, no_clones):
    monkeypatch.setattr(store, "MAX_STORE_BYTES", 5)
    write(root, {"a": "1111", "b": "2222"})
    assert [change.restorable for change in steps.command("rm a b").files] == [True, False]


def test_a_large_file_is_cloned_where_the_file_system_can(root, steps, monkeypatch):
    write(root, {"large.txt": "x" * 11})
    try:
        store.clone(str(root / "large.txt"), str(root.parent / "clone"))
    except OSError:  # Not on Btrfs, XFS, ZFS or APFS. All but the system call can still be tested.
        monkeypatch.setattr(store, "clone", shutil.copyfile)
    monkeypatch.setattr(store, "MAX_COPY_BYTES", 10)
    steps.undo(steps.command("echo 2 > large.txt", may=FilePermissions(ANYWHERE)))
    assert (root / "large.txt").read_text() == "x" * 11


def test_moves_need_no_backup_however_they_follow_each_other(root, steps, small_cap):
    write(root, {"in/.hidden": "h" * 11, "in/large": "x" * 11, "a": "a" * 11, "b": "b" * 12})
    before = contents(root)
    done = [
        steps.command(line) for line in ("mv in out", "mv a t; mv b a; mv t b", "mv out/large c; rm -rf t")
    ]
    steps.undo(*done)
    assert contents(root) == before


def test_a_moved_file_is_followed_through_a_change_of_mode(root, steps, small_cap):
    write(root, {"a": "a" * 11})
    before = contents(root)
    steps.undo(steps.command("mv a b"), steps.command("chmod 700 b"))
    assert contents(root) == before


def test_undoing_a_move_never_takes_away_the_only_copy(root, steps, small_cap):
    write(root, {"large": "x" * 11})
    step = steps.command("mv large moved")
    write(root, {"large": "mine"})
    assert set(steps.restore(step).not_restored) == {"large", "moved"}
    assert (root / "moved").read_text() == "x" * 11


def test_a_created_folder_that_holds_someone_elses_file_stays_and_is_named(root, steps):
    step = steps.command("mkdir out; echo 1 > out/a")
    write(root, {"out/mine": "1"})
    assert steps.restore(step).not_restored == {"out": "it holds other files"}
    assert sorted(contents(root)) == ["out", "out/mine"]


def test_a_damaged_backup_is_not_written_back(root, steps):
    write(root, {"a.txt": "old"})
    step = steps.command("echo new > a.txt")
    for path in (steps.store / "v1/objects").iterdir():
        path.write_text("rot")
    assert list(steps.restore(step).not_restored) == ["a.txt"]
    assert (root / "a.txt").read_text() == "new\n"


@pytest.mark.parametrize("function", ["replace", "rename", "mkdir", "symlink", "rmdir", "chmod"])
@pytest.mark.parametrize("working_calls", [0, 1, 3])
def test_a_restore_that_fails_halfway_can_be_run_again(root, steps, monkeypatch, function, working_calls):
    write(root, {"a": "a", "b": "bb", "d/x": "x", "f": "f", "m": "m"})
    (root / "link").symlink_to("a")
    before = contents(root)
    step = steps.command(
        "mv a t; mv b a; mv t b; mv d e; rm f link; mkdir f; echo 1 | tee f/new m; chmod 600 m"
    )
    real, calls = getattr(os, function), iter(range(100))

    def failing(*arguments, **options):
        if next(calls) >= working_calls:
            raise PermissionError(13, "Permission denied")
        return real(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(os, function, failing)
        outcome = steps.restore(step)
    assert outcome.not_restored == {}
    assert outcome.failed or contents(root) == before
    steps.undo(step)
    assert contents(root) == before


def test_globs_that_a_step_declares_back_up_what_they_match(root, steps):
    write(root, dict.fromkeys(["a.csv", "a.txt", "x/b.csv", "y/z/c.tsv", "y/d.tsv", "[1].md"], "1"))
    declared = [("declare", text) for text in ("*.csv", "y/**/*.tsv", "[1].md")]
    step = steps.command("ls | xargs rm -r", *declared)
    assert {change.path for change in step.files if change.restorable} == {
        *("a.csv", "y/z/c.tsv", "y/d.tsv", "[1].md")
    }


def test_tool_folders_and_notebooks_count_only_where_named(root, steps):
    names = [".cache/a", "node_modules/a", "__pycache__/a", "env/pyvenv.cfg", "env/a", "open.ipynb"]
    write(root, dict.fromkeys(names, "1"))
    step = steps.command("true", ("change", "."), meanwhile=lambda: write(root, dict.fromkeys(names, "22")))
    assert (step.files, step.untied) == ([], [])
    step = steps.command("echo 3 | tee .cache/a open.ipynb")
    assert kinds(step.files) == {".cache/a": "modified", "open.ipynb": "modified"}


def test_our_own_store_within_the_workspace_is_no_change(root):
    write(root, {"a.txt": "1"})
    (root / "store").mkdir()
    step = Steps(root, root / "store").command("true", ("change", "a.txt"), ("change", "."))
    assert (step.files, step.folders, step.untied) == ([], [], [])


def test_a_file_beyond_the_scans_bounds_is_never_taken_for_a_created_one(root, steps, monkeypatch):
    monkeypatch.setattr(scan, "MAX_ENTRIES", 20)
    write(root, {f"huge/{number}": "1" for number in range(30)} | {"small/a": "1"})
    step = steps.command("ls huge/1? huge/2? | xargs rm; echo 22 | tee huge/0 small/b")
    assert (kinds(step.files), step.untied) == ({"huge/0": "modified", "small/b": "created"}, [])


def test_junk_is_ignored(root, steps):
    write(root, {"a.txt": "1"})
    os.mkfifo(root / "pipe")
    (root / "loop").symlink_to("loop")
    junk = ["", " ", "\0", "a\nb", "x" * 300, "x" * 5000, "\ud800", "[z-a]*", "**", "/", "..", "a.txt/b"]
    targets = [("change", text) for text in [*junk, "pipe", "loop", "s3://a/b", r"\d+.*"]]
    assert kinds(steps.command("echo 1 > b", *targets, ("command", "echo 'open"), may=NOTHING).files) == {
        "b": "created"
    }


def test_a_file_outside_the_workspace_is_restored_too(root, steps, tmp_path):
    write(tmp_path, {"outside.txt": "old"})
    (root / "link").symlink_to(tmp_path / "outside.txt")
    step = steps.command("echo new > link")
    assert kinds(step.files) == {str(tmp_path / "outside.txt"): "modified"}
    assert steps.history.check_file(Check(kind="file_modified", path="../outside.txt"), step.files).passed
    steps.undo(step)
    assert (tmp_path / "outside.txt").read_text() == "old"


def test_a_restore_does_not_follow_a_link_that_someone_has_made_since(root, steps, tmp_path):
    write(root, {"data/a": "1"})
    step = steps.command("rm -r data")
    (tmp_path / "elsewhere").mkdir()
    (root / "data").symlink_to(tmp_path / "elsewhere")
    assert sorted(steps.restore(step).not_restored) == ["data", "data/a"]
    assert contents(tmp_path / "elsewhere") == {}


def test_a_hard_link_gets_its_content_back_under_both_names(root, steps):
    write(root, {"a": "old"})
    os.link(root / "a", root / "b")
    steps.undo(steps.command("echo new > a"))
    assert (root / "b").read_text() == "old"


def test_a_rewrite_with_the_same_bytes_in_the_same_instant_is_seen(root, steps):
    write(root, {"a.txt": "same"})
    for number in range(10):
        steps.history.begin(steps.history.request(number, [("change", "a.txt")], NOTHING))
        write(root, {"a.txt": "same"})
        assert kinds(steps.history.changes(number).files) == {"a.txt": "modified"}


@pytest.mark.parametrize(
    ("command", "kind", "path", "fault"),
    [
        ("echo 1 > new", "file_created", "./new", ""),
        ("printf 1 > old", "file_created", "old", ""),
        ("mkdir out; echo 1 > out/a.png", "file_created", "out", ""),
        ("mkdir out; echo 1 > out/a.png", "file_created", "out/*.png", ""),
        ("cat old", "file_created", "old", "did not write it"),
        ("chmod 600 old", "file_created", "old", "did not write it"),
        ("echo 1 > newer", "file_created", "new", "does not exist"),
        ("echo 1 > new", "file_created", "\0", "does not exist"),
        ("printf 2 > old", "file_modified", "old", ""),
        ("printf 1 > old", "file_modified", "old", "same as before"),
        ("echo 1 > new", "file_modified", "new", "not modified"),
        ("rm old", "file_modified", "old", "does not exist"),
        ("rm old", "file_deleted", "old", ""),
        ("true", "file_deleted", "old", "still exists"),
        ("true", "file_deleted", "new", "was not there before"),
    ],
)
def test_a_file_check_holds_only_for_what_this_step_did(root, steps, command, kind, path, fault):
    write(root, {"old": "1"})
    check = Check(kind=kind, path=path)
    result = steps.history.check_file(check, steps.command(command, ("change", path)).files)
    assert (result.label, result.passed) == (check.label, not fault)
    assert fault in result.detail


def test_small_text_changes_have_a_bounded_diff(root, steps):
    write(root, {"a.txt": "one\ntwo\n"})
    command = "printf 'one\\n2\\n' > a.txt; printf '\\0' > binary; seq 100000 > large; seq 2500 > long"
    text, binary, large, long = map(steps.history.diff, steps.command(command).files)
    assert text == "--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2"
    assert binary == large == ""
    assert "left out" in long


def test_the_first_store_format_can_still_be_restored(root, steps):
    shutil.copytree(FIXTURE / "store", steps.store)
    changes = [FileChange(**change) for change in json.loads((FIXTURE / "changes.json").read_text())]
    write(root, {"a.txt": "new", "out/b.txt": "new"})
    outcome = steps.history.restore([changes])
    assert (outcome.not_restored, outcome.failed) == ({}, {})
    assert contents(root) == {"a.txt": (b"old", 0o644)}


def test_a_record_from_a_newer_release_is_refused(steps):
    with pytest.raises(AgentError, match="newer release"):
        steps.history.restore([[FileChange(path="a", kind="deleted", before='{"version": 3}')]])
