"""The gate, questions and Ctrl-C at a real terminal."""

import sys

import pytest

from tests.hosts.cli.support import at_a_terminal, hdsp, sources, wait_for
from tests.support.agent import done, last_words, plan, step
from tests.support.model_server import call

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a pty")
RUN = ("run", "Do it", "--notebook", "work.ipynb", "--json")


def test_a_person_answers_gives_feedback_and_approves(model, folder):
    question = call("ask_user", questions=[{"question": "Which year?", "options": ["2023", "2024"]}])
    model.script(question, plan(step("a", "x = 1  # \x1b[2J")), plan(step("a", "x = 2", "x == 2")), done())
    with at_a_terminal(*RUN) as screen:
        screen.expect("[2] 2024")
        screen.type("2\n")
        screen.expect("x = 1")
        for keys in ("\n", "sure, why not\n", "give feedback\n"):
            screen.expect("[1] Approve")
            screen.type(keys)
        screen.expect("What should change?")
        screen.type("make it two\n")
        screen.expect("check: assert x == 2")
        screen.expect("[1] Approve")
        assert sources() == []
        screen.type("y\n")
        status, result = screen.finish()
    assert (status, result["status"], sources()) == (0, "completed", ["x = 2"])
    assert "2024" in last_words(model.requests[1])
    assert "make it two" in last_words(model.requests[2])
    assert "\x1b[2J" not in screen.text


def test_ctrl_d_leaves_the_plan_waiting_and_ctrl_c_cancels_it(model, folder):
    model.script(plan(step("a", "x = 1")))
    with at_a_terminal(*RUN) as screen:
        screen.expect("[1] Approve")
        screen.type("\x04")
        status, result = screen.finish()
    assert (status, result["status"]) == (3, "awaiting_approval")

    with at_a_terminal("resume", result["run_id"], "--json") as screen:
        screen.expect("[1] Approve")
        screen.type("\x03")
        status, result = screen.finish()
    assert (status, result["status"], sources()) == (1, "cancelled", [])
    assert "Traceback" not in screen.text


@pytest.mark.usefixtures("no_rehearsal")
def test_ctrl_c_stops_a_running_step_and_keeps_the_finished_ones(model, folder):
    slow = "import os, time\nx /= 2\nopen('started', 'w').close()\nos.path.exists('go') or time.sleep(200)"
    model.script(plan(step("a", "x = 1", "x == 1"), step("b", slow), step("c", "y = x", "y == 0.5")), done())
    with at_a_terminal(*RUN, "--yes") as screen:
        screen.expect("✓ Do a")
        wait_for((folder / "started").exists)
        screen.type("\x03")
        status, result = screen.finish()
    assert (status, result["status"], result["steps"][0]["status"]) == (1, "cancelled", "verified")
    assert sources() == ["x = 1", slow]
    assert hdsp("runs", "--json").result == [result]
    assert ("hdsp-agent resume" in screen.text, "Traceback" in screen.text) == (True, False)

    (folder / "go").touch()
    assert hdsp("resume", result["run_id"], "--yes", "--json").result["status"] == "completed"
    assert (sources(), len(model.requests)) == (["x = 1", slow, "y = x"], 2)
