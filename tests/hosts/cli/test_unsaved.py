"""A command whose cells are not in the notebook fails, and works once the notebook can be saved."""

import os
from pathlib import Path

import pytest

from tests.hosts.cli.support import hdsp, resume, run, sources
from tests.support.agent import cell, done, plan, step
from tests.support.model_server import say


@pytest.fixture
def read_only(monkeypatch):
    """Call it to take away, or give back, the right to write the notebook. Modes do not bind root."""
    access = os.access

    def set_to(is_read_only):
        Path("work.ipynb").chmod(0o444 if is_read_only else 0o644)

    def as_a_user(path, mode, **options):
        is_refused = mode == os.W_OK and os.path.exists(path) and not os.stat(path).st_mode & 0o200
        return access(path, mode, **options) and not is_refused

    monkeypatch.setattr(os, "access", as_a_user)
    return set_to


@pytest.mark.parametrize("mode", ["plan", "fast"])
def test_a_run_whose_notebook_is_not_saved_fails_and_can_be_resumed(model, folder, read_only, mode):
    def first_reply(request):
        read_only(True)
        return plan(step("a", "x = 1")) if mode == "plan" else cell("x = 1")

    model.script(first_reply, *[say("DONE: It is set.")] * 3)
    failed = run("--yes", "--mode", mode)

    assert (failed.status, failed.result["status"], sources()) == (1, "failed", [])
    assert "work.ipynb cannot be saved" in failed.result["summary"]
    assert resume(failed).status == 1
    read_only(False)
    assert (resume(failed).status, sources()) == (0, ["x = 1"])
    assert model.requests[-1]["messages"][-1]["role"] == "user"


def test_an_undo_that_is_not_saved_fails_and_the_next_run_saves_it_first(model, folder, read_only):
    model.script(cell("x = 1"), done(), cell("y = 2"), done())
    ended = run("--mode", "fast")
    read_only(True)

    undone = hdsp("undo", ended.result["run_id"])

    assert (undone.status, sources()) == (1, ["x = 1"])
    assert "undo again" in undone.err
    again = resume(ended)
    assert (again.status, again.result["status"]) == (1, "failed")
    read_only(False)
    assert (run("--mode", "fast").status, sources()) == (0, ["y = 2"])


def test_a_notebook_that_a_kill_emptied_is_read_from_jupyters_backup(model, folder):
    model.script(cell("x = 1"), done(), cell("y = 2"), done())
    run("--mode", "fast")
    Path("work.ipynb").rename(".~work.ipynb")
    Path("work.ipynb").touch()
    assert (run("--mode", "fast").status, sources()) == (0, ["x = 1", "y = 2"])
