import json
import os
import shutil
import stat
import subprocess
from pathlib import Path

import pytest

from hdsp_agent.files import backups, checkpoints, tree_scan
from hdsp_agent.files.history import FileHistory
from hdsp_agent.files.workspace import Workspace
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.evidence import FileChange
from hdsp_agent.protocol.plan import Check

FIXTURE = Path(__file__).parents[1] / "fixtures" / "file_history_v1"


@pytest.fixture
def root(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def history(root, tmp_path):
    return FileHistory(Workspace(root), tmp_path / "store")


@pytest.fixture
def step(history, root):
    """Runs a shell line as a step that names these paths."""

    def run(command, *paths):
        checkpoint = history.begin(paths)
        subprocess.run(command, shell=True, cwd=root, check=True)
        return history.changes(checkpoint)

    return run


@pytest.fixture
def small_cap(monkeypatch):
    for module in (backups, checkpoints):
        monkeypatch.setattr(module, "MAX_FILE_BYTES", 10)


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def contents(root):
    return {str(path.relative_to(root)): path.is_file() and path.read_bytes() for path in root.rglob("*")}


def summary(changes):
    return {change.path: (change.kind, change.restorable) for change in changes}


def test_a_step_is_undone_from_its_records_and_the_store_alone(root, step, tmp_path):
    write(root, {"run.sh": "old", "data/a.csv": "1", "data/deep/b.csv": "2", "same.txt": "s"})
    (root / "run.sh").chmod(0o750)
    (root / "empty").mkdir()
    before = contents(root)
    command = (
        "rm -r run.sh data; echo new > run.sh; mkdir -p empty/out/deep; echo made > empty/out/deep/c.txt"
    )
    changes = step(command, "run.sh", "data")
    assert summary(changes) == {
        "run.sh": ("modified", True),
        "data/a.csv": ("deleted", True),
        "data/deep/b.csv": ("deleted", True),
        "empty/out/deep/c.txt": ("created", True),
    }
    later = FileHistory(Workspace(root), tmp_path / "store")
    outcome = later.restore([FileChange.model_validate_json(change.model_dump_json()) for change in changes])
    assert (len(outcome.restored), outcome.not_restored) == (4, {})
    assert contents(root) == before
    assert stat.S_IMODE((root / "run.sh").stat().st_mode) == 0o750
    assert [path.read_text() for path in (tmp_path / "store").rglob("c.txt")] == ["made\n"]
    assert later.restore(changes).not_restored == {}


def test_the_store_is_private(root, step, tmp_path):
    write(root, {"a.txt": "1"})
    step("true", "a.txt")
    stored = [tmp_path / "store", *(tmp_path / "store").rglob("*")]
    assert any(path.is_file() for path in stored)
    assert not any(path.stat().st_mode & 0o077 for path in stored)


def test_undo_leaves_the_users_new_file_and_commit_alone(root, step, history):
    write(root, {"a.py": "old\n"})
    git = "git -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false"
    changes = step(f"{git} init -q; echo new > a.py", "a.py", ".", ".git", ".git/HEAD")
    subprocess.run(f"echo 1 > mine.csv; {git} add .; {git} commit -qm mine", shell=True, cwd=root, check=True)
    before = contents(root)
    assert history.restore(changes).restored == ["a.py"]
    assert contents(root) == before | {"a.py": b"old\n"}


@pytest.mark.parametrize("command", ["echo new > a.txt", "rm a.txt", "echo new > b.txt"])
def test_what_the_user_changed_since_is_not_overwritten(root, step, history, command):
    write(root, {"a.txt": "old\n"})
    changes = step(command, "a.txt")
    path = changes[0].path
    assert history.conflicts(changes) == []
    write(root, {path: "own\n"})
    assert history.conflicts(changes) == [path]
    assert history.restore(changes).not_restored == {path: "it has been changed since"}
    assert (root / path).read_text() == "own\n"


def test_what_the_user_changed_between_two_steps_is_not_overwritten(root, step, history):
    first = step("echo 1 > a.txt", "a.txt")
    write(root, {"a.txt": "mine\n"})
    second = step("echo 2 >> a.txt", "a.txt")
    assert history.conflicts(first + second) == ["a.txt"]
    assert history.restore(first + second).restored == []
    assert history.restore(second).restored == ["a.txt"]
    assert (root / "a.txt").read_text() == "mine\n"


def test_several_steps_and_a_rolled_back_attempt_are_undone_together(root, step, history):
    write(root, {"a.txt": "0"})
    failed = step("echo bad > a.txt", "a.txt")
    history.restore(failed)
    changes = failed + step("echo 1 > a.txt; echo 1 > b.txt", "a.txt") + step("echo 22 | tee a.txt b.txt")
    assert history.restore(changes).not_restored == {}
    assert contents(root) == {"a.txt": b"0"}


def test_a_file_that_was_not_named_or_is_too_large_is_reported_but_not_restorable(
    root, step, history, small_cap
):
    write(root, {"unnamed.txt": "1", "large.txt": "x" * 11})
    changes = step("echo 2 >> unnamed.txt; echo 2 >> large.txt", "large.txt")
    assert summary(changes) == {"large.txt": ("modified", False), "unnamed.txt": ("modified", False)}
    assert all("no backup" in reason for reason in history.restore(changes).not_restored.values())


def test_a_large_created_file_can_be_undone_after_further_steps(root, history, small_cap):
    checkpoint = history.begin([])
    write(root, {"large.txt": "x" * 11})
    changes = history.changes(checkpoint)
    assert history.changes(history.begin([])) == []
    assert history.restore(changes).restored == ["large.txt"]


def test_a_quick_rewrite_with_no_backup_is_not_reported_as_restored(root, history):
    write(root, {"a.txt": "old"})
    checkpoint = history.begin([])
    write(root, {"a.txt": "new"})
    assert list(history.restore(history.changes(checkpoint)).not_restored) == ["a.txt"]


def test_a_full_store_takes_no_more(root, step, monkeypatch):
    monkeypatch.setattr(backups, "MAX_STORE_BYTES", 5)
    write(root, {"a": "1111", "b": "2222"})
    assert summary(step("rm a b", "a", "b")) == {"a": ("deleted", True), "b": ("deleted", False)}


def test_undoing_a_move_never_takes_away_the_only_copy(root, step, history, small_cap):
    write(root, {"in/small": "1", "in/large": "x" * 11})
    outcome = history.restore(step("mv in out"))
    assert set(outcome.not_restored) == {"in/large", "out/large"}
    assert contents(root) == {"in": False, "in/small": b"1", "out": False, "out/large": b"x" * 11}


def test_a_damaged_backup_is_not_written_back(root, step, history, tmp_path):
    write(root, {"a.txt": "old"})
    changes = step("echo new > a.txt", "a.txt")
    for path in (tmp_path / "store/v1/objects").iterdir():
        path.write_text("rot")
    assert list(history.restore(changes).not_restored) == ["a.txt"]
    assert (root / "a.txt").read_text() == "new\n"


def test_globs_back_up_what_they_match(root, step):
    write(root, dict.fromkeys(["a.csv", "a.txt", "x/b.csv", "y/z/c.tsv", "y/d.tsv", "[1].md"], "1"))
    changes = step("rm -r ./*", "*.csv", "y/**/*.tsv", "[1].md")
    assert {change.path for change in changes if change.restorable} == {
        "a.csv",
        "y/z/c.tsv",
        "y/d.tsv",
        "[1].md",
    }


def test_tool_folders_and_notebooks_count_only_where_named(root, step):
    names = [".cache/a", "node_modules/a", "__pycache__/a", "env/pyvenv.cfg", "env/a", "open.ipynb"]
    write(root, dict.fromkeys(names, "1"))
    command = f"mkdir -p .new && echo 22 | tee .new/a {' '.join(names)}"
    assert step(command, ".", "*") == []
    assert summary(step(command, ".cache", ".new/a", "*.ipynb")) == dict.fromkeys(
        [".cache/a", ".new/a", "open.ipynb"], ("modified", True)
    )


def test_our_own_store_within_the_workspace_is_no_change(root):
    write(root, {"a.txt": "1"})
    history = FileHistory(Workspace(root), root / "store")
    assert history.changes(history.begin(["a.txt", "."])) == []


def test_a_file_beyond_the_scans_bounds_is_never_taken_for_a_created_one(root, step, monkeypatch):
    monkeypatch.setattr(tree_scan, "MAX_ENTRIES", 20)
    write(root, {f"huge/{number}": "1" for number in range(30)} | {"small/a": "1"})
    changes = step("rm huge/1?; rm huge/2?; echo 22 | tee huge/0 small/b", "huge/0")
    assert summary(changes) == {"huge/0": ("modified", True), "small/b": ("created", True)}


def test_junk_is_ignored(root, step):
    write(root, {"a.txt": "1"})
    os.mkfifo(root / "pipe")
    (root / "loop").symlink_to("loop")
    junk = ["", " ", "\0", "a\nb", "x" * 300, "x" * 5000, "\ud800", "[z-a]*", "**", "/", "..", "a.txt/b"]
    assert summary(step("echo 1 > b", *junk, "pipe", "loop", "s3://a/b", r"\d+.*")) == {
        "b": ("created", True)
    }


def test_a_file_outside_is_compared_but_never_copied_or_restored(root, step, history, tmp_path):
    write(tmp_path, {"outside.txt": "old"})
    (root / "link").symlink_to(tmp_path / "outside.txt")
    changes = step("echo new > link", "link")
    assert summary(changes) == {str(tmp_path / "outside.txt"): ("modified", False)}
    assert history.check_file(Check(kind="file_modified", path="../outside.txt"), changes).passed
    assert history.restore(changes).restored == []
    assert not (tmp_path / "store").exists()


def test_a_restore_does_not_follow_a_link_out_of_the_workspace(root, step, history, tmp_path):
    write(root, {"data/a": "1"})
    changes = step("rm -r data", "data")
    (tmp_path / "elsewhere").mkdir()
    (root / "data").symlink_to(tmp_path / "elsewhere")
    assert list(history.restore(changes).not_restored) == ["data/a"]
    assert contents(tmp_path / "elsewhere") == {}


@pytest.mark.parametrize("named", [["a.txt"], []])
def test_a_rewrite_with_the_same_bytes_in_the_same_instant_is_seen(root, history, named):
    write(root, {"a.txt": "same"})
    for _ in range(100):
        assert history.changes(history.begin(named)) == []
        checkpoint = history.begin(named)
        write(root, {"a.txt": "same"})
        assert history.check_file(
            Check(kind="file_created", path="a.txt"), history.changes(checkpoint)
        ).passed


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
def test_a_file_check_holds_only_for_what_this_step_did(root, step, history, command, kind, path, fault):
    write(root, {"old": "1"})
    check = Check(kind=kind, path=path)
    result = history.check_file(check, step(command, path))
    assert (result.label, result.passed) == (check.label, not fault)
    assert fault in result.detail


def test_small_text_changes_have_a_bounded_diff(root, step, history):
    write(root, {"a.txt": "one\ntwo\n"})
    command = "printf 'one\\n2\\n' > a.txt; printf '\\0' > binary; seq 100000 > large; seq 2500 > long"
    text, binary, large, long = map(history.diff, step(command, "a.txt"))
    assert text == "--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2"
    assert binary == large == ""
    assert "left out" in long


def test_the_first_store_format_can_still_be_restored(root, history, tmp_path):
    shutil.copytree(FIXTURE / "store", tmp_path / "store")
    changes = [FileChange(**change) for change in json.loads((FIXTURE / "changes.json").read_text())]
    write(root, {"a.txt": "new", "out/b.txt": "new"})
    assert history.restore(changes).not_restored == {}
    assert contents(root) == {"a.txt": b"old"}


def test_a_record_from_a_newer_release_is_refused(history):
    with pytest.raises(AgentError, match="newer release"):
        history.restore([FileChange(path="a", kind="deleted", before='{"version": 2}')])
