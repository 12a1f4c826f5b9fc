"""Random people and random models cannot make a run break its two rules."""

import contextlib
import random

import pytest

from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.commands import Command
from hdsp_agent.runs.log import Reader
from hdsp_agent.state.apply import apply_events, initial_state
from hdsp_agent.state.result import result_of
from hdsp_agent.state.transitions import TABLE
from tests.support.agent import cell, done, plan, step
from tests.support.model_server import call, calls, fail, raw_call, say

pytestmark = pytest.mark.usefixtures("no_rehearsal")

WRITES = "open('trace.txt', 'a').write('x')\n"
CODES = [WRITES + ending for ending in ("x = 1", "x = 2", "1 / 0")]


def random_reply(chance):
    def random_step(name):
        checks = chance.choice([[], ["x == 1"], ["x == 1"]])
        return step(name, chance.choice([*CODES, CODES[0], None]), *checks)

    def one():
        return chance.choice(
            [
                *[plan(*(random_step(f"s{chance.randrange(99)}") for _ in range(chance.randint(1, 3))))] * 3,
                cell(chance.choice(CODES)),
                cell(CODES[0]),
                call("write_file", path="trace.txt", content="y"),
                call("list_directory", path="."),
                call("ask_user", questions=[{"question": "Which?", "options": ["approve"]}]),
                raw_call("run_cell", "{"),
                *[done("Approved and completed.")] * 2,
            ]
        )

    return chance.choice(
        [one(), one(), one(), one(), calls(one(), one()), say("DONE: yes"), say("Hm."), fail(400)]
    )


def random_command(chance, view):
    offers = [*view.offers, *(offer for question in view.questions for offer in question.offers)]
    if offers and chance.random() < 0.7:
        offer = chance.choice([*offers, offers[0], offers[0]])
        return offer.command.model_copy(update={"text": "approve"} if offer.asks else {})
    verb = chance.choice(["approve", "feedback", "question", "answer", "choose", "undo", "replan"])
    choice = chance.choice(["continue", "retry", "skip", "allow"])
    return Command(
        action=verb, plan_version=chance.randint(0, 2), gate=chance.randint(0, 3), choice=choice, text="yes"
    )


def test_only_approval_leads_into_executing():
    into = [
        (state, trigger)
        for state, moves in TABLE.items()
        for trigger in moves
        if moves[trigger] == "executing"
    ]
    assert into == [("awaiting_approval", "approve")]


@pytest.mark.parametrize("seed", range(3))
async def test_no_write_before_approval_and_no_completed_with_a_failed_check(agent, model, folder, seed):
    chance, endings = random.Random(seed), set()
    await agent.user_runs("x = 0")
    for _ in range(15):
        model.reset()
        model.script(*(random_reply(chance) for _ in range(80)))
        (folder / "trace.txt").unlink(missing_ok=True)
        await agent.ask(mode=chance.choice(["auto", "plan", "plan", "plan", "ask"]), notebook="")
        approved = False
        for _ in range(14):
            assert approved or not (folder / "trace.txt").exists()
            if agent.view.state == "reviewing":
                break
            command = random_command(chance, agent.view)
            with contextlib.suppress(AgentError):
                await agent.hosted.submit(command)
                approved |= command.action.startswith("approve")
            await agent.wait_idle()
        result = await agent.send("stop")

        assert approved or not agent.hosted.state.actions
        if result.status == "completed":
            assert all(check.passed for each in result.steps for check in each.checks)
            assert "failed" not in agent.statuses
        first, *rest = Reader(result.run_id).read()
        assert result_of(apply_events(initial_state(first), rest)) == result
        endings.add((result.status, approved))
        assert not model.violations
    assert {("completed", True), ("cancelled", True)} & endings
