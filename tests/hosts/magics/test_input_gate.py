"""A front end without the labextension: the gate is `input()`, and Stop is the kernel's interrupt."""

import pytest
from jupyter_client.manager import start_new_kernel

from tests.support.agent import done, last_words, plan, step
from tests.support.model_server import call


class Console:
    def __init__(self, manager, client):
        self.manager, self.client = manager, client
        self.printed, self.prompts = "", []

    def run(self, code, *answers):
        """An answer of None is an interrupt."""
        waiting = list(answers)

        def answer(message):
            self.prompts.append(message["content"]["prompt"])
            reply = waiting.pop(0)
            self.manager.interrupt_kernel() if reply is None else self.client.input(reply)

        def keep(message):
            self.printed += message["content"].get("text", "")

        reply = self.client.execute_interactive(
            code, allow_stdin=True, stdin_hook=answer, output_hook=keep, timeout=200
        )
        assert not waiting
        return reply["content"]


@pytest.fixture
def console(model, folder):
    manager, client = start_new_kernel(cwd=str(folder), startup_timeout=120)
    console = Console(manager, client)
    console.run("%load_ext hdsp_agent")
    yield console
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_answers_feedback_and_approval_are_typed(console, model):
    question = call("ask_user", questions=[{"question": "Which?", "options": ["one", "two"]}])
    model.script(question, plan(step("a", "x = 1")), plan(step("a", "x = 2")), done())
    reply = console.run("%agent do it", "2", "", "sounds good", "Give feedback", "use 2", "y")

    assert reply["status"] == "ok"
    assert "two" in last_words(model.requests[1])
    assert "use 2" in last_words(model.requests[2])
    assert "x = 2" in console.printed
    assert console.run("assert x == 2")["status"] == "ok"


def test_an_interrupt_at_the_gate_or_in_a_step_stops_the_run(console, model):
    interrupts_itself = (
        "import os, signal, time\nkept = 1\nos.kill(os.getpid(), signal.SIGINT)\ntime.sleep(100)"
    )
    model.script(plan(step("a", "never = 1")), plan(step("a", interrupts_itself), step("b", "never = 1")))

    for answer in (None, "y"):
        reply = console.run("%agent do it", answer)
        assert (reply["ename"], reply["traceback"]) == ("KeyboardInterrupt", ["HDSP Agent: Stopped."])
    assert console.run("assert kept == 1 and 'never' not in dir()")["status"] == "ok"
    assert console.run("%agent --undo\nassert 'kept' not in dir()")["status"] == "ok"
