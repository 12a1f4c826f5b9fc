import asyncio
import random
import traceback
from email.utils import formatdate
from time import time

import pytest

from hdsp_agent.llm import retry
from hdsp_agent.llm.model import Request
from tests.llm.hosted import HELLO, answered, ask, connect, every_format, failure
from tests.support.model_server import call, events, fail, hang, say
from tests.support.model_server.streams import chunk

DOWN = fail(503, "Upstream is down", retry_after=0)


@pytest.fixture
def no_backoff(monkeypatch):
    monkeypatch.setattr(retry, "BACKOFF", lambda state: 0)


@every_format
@pytest.mark.parametrize("drop", ["close", "cut", "error"])
async def test_a_dropped_stream_is_voided_and_asked_for_again(server, provider, drop, no_backoff):
    server.script(call("run_cell", code="lost").but(drop=drop), call("run_cell", code="kept"))
    heard = []
    async with connect(server, provider) as model:
        reply = await ask(model, heard=heard)
    assert [each.arguments for each in reply.message.calls] == ['{"code": "kept"}']
    assert [news.kind for news in heard] == ["arguments"] * 2 + ["restart", "status"] + ["arguments"] * 2


async def test_a_malformed_stream_is_asked_for_again(server):
    server.script(events(chunk(tool_calls=["nonsense"])), say("Fine."))
    async with connect(server) as model:
        assert (await ask(model)).message.text == "Fine."


@pytest.mark.parametrize(("headless", "attempts"), [(False, 3), (True, 6)])
async def test_attempts_run_out_sooner_when_a_person_is_waiting(server, headless, attempts):
    server.script(*[DOWN] * 9)
    async with connect(server, headless=headless) as model:
        error = await failure(model)
    assert (error.fault, len(server.requests)) == ("transient", attempts)
    assert "Upstream is down" in error.message


@every_format
async def test_a_rate_limit_is_waited_out_in_plain_sight(server, provider):
    server.script(fail(429, "Too many tokens a minute", retry_after=0.3), say("Now."))
    heard = []
    async with connect(server, provider) as model:
        began = time()
        await ask(model, heard=heard)
    assert time() - began >= 0.3
    assert heard[1].text.endswith("Too many tokens a minute. Retrying in 1 s (attempt 2 of 3).")


async def test_a_wait_can_be_cancelled(server):
    server.script(fail(429, retry_after=50))
    waiting = asyncio.Event()
    async with connect(server) as model:
        task = asyncio.create_task(model.complete(Request("", [HELLO]), lambda news: waiting.set()))
        await waiting.wait()
        task.cancel()
        await asyncio.wait([task], timeout=20)
    assert task.cancelled()
    assert len(server.requests) == 1


@every_format
async def test_cancelling_hangs_up_on_the_server(server, provider):
    server.script(hang())
    async with connect(server, provider) as model, asyncio.timeout(60):
        task = asyncio.create_task(ask(model))
        assert await asyncio.to_thread(server.hanging.wait, 60)
        task.cancel()
        while server.hanging.is_set():
            await asyncio.sleep(0.02)
    assert task.cancelled()


@pytest.mark.parametrize("as_date", [False, True])
async def test_a_wait_of_hours_stops_at_once(server, as_date):
    server.script(fail(429, retry_after=formatdate(time() + 10_800, usegmt=True) if as_date else 10_800))
    async with connect(server, headless=True) as model:
        error = await failure(model)
    assert (error.fault, len(server.requests)) == ("unavailable", 1)
    assert "3 hours" in error.hint


def failed_response(code):
    return events({"type": "response.failed", "response": {"error": {"code": code, "message": "No."}}})


LASTING = [
    ("quota", "anthropic", fail(429, code="enforced_spend_limit_reached")),
    ("quota", "anthropic", fail(400, "Your credit balance is too low")),
    ("quota", "openai", fail(429, code="insufficient_quota")),
    ("quota", "openai", fail(429, code="organization_usage_limit_exceeded")),
    ("quota", "compatible", events({"error": {"code": 402, "message": "No credit"}})),
    ("auth", "gemini", fail(400, body=[{"error": {"code": 400, "message": "API key not valid."}}])),
    ("overflow", "anthropic", fail(400, "prompt is too long: 210000 tokens > 200000 maximum")),
    ("overflow", "anthropic", fail(413)),
    ("overflow", "openai", failed_response("context_length_exceeded")),
    ("overflow", "openai", events({"type": "error", "code": "context_length_exceeded", "message": "No."})),
    ("overflow", "compatible", fail(400, "This model's maximum context length is 8192. Lower max_tokens.")),
    ("overflow", "compatible", fail(400, "request (9000 tokens) exceeds the available context size")),
    ("overflow", "ollama", fail(500, "no user query found in messages")),
    ("rejected", "compatible", fail(500, "Failed to parse tool call arguments as JSON")),
    ("rejected", "openai", failed_response("invalid_prompt")),
    ("setup", "openai", fail(404, "The model does not exist")),
]


@pytest.mark.parametrize(("fault", "provider", "answer"), LASTING)
async def test_a_lasting_fault_is_named_and_not_retried(server, fault, provider, answer):
    server.script(answer, say("Resumed."))
    async with connect(server, provider) as model:
        assert (await failure(model, max_output_tokens=99)).fault == fault
        assert (await ask(model)).message.text == "Resumed."


@every_format
async def test_a_bad_key_stops_at_once_and_is_not_quoted(server, provider):
    key = "sk-wrong-" + "0123456789"
    async with connect(server, provider, api_key=key) as model:
        error = await failure(model)
    assert (error.fault, len(server.requests)) == ("auth", 1)
    assert key not in "".join(traceback.format_exception(error))


@pytest.mark.parametrize(
    "complaint",
    ["gemma:2b does not support tools", '"auto" tool choice requires --enable-auto-tool-choice to be set'],
)
async def test_a_model_found_to_lack_tools_says_so_from_then_on(server, complaint):
    server.script(fail(400, complaint))
    async with connect(server) as model:
        assert model.supports_tools
        assert (await failure(model)).fault == "no_tools"
        assert not model.supports_tools


async def test_the_breaker_spares_a_server_from_every_run_until_its_pause_is_over(server):
    server.script(*[DOWN] * 9, say("Back."))
    async with connect(server) as model:
        assert [(await failure(model)).fault for _ in range(3)] == ["transient"] * 3
    async with connect(server) as model:
        assert (await failure(model)).fault == "unavailable"
        assert len(server.requests) == 9
        (breaker,) = retry._breakers.values()
        breaker.pause = 0
        assert (await ask(model)).message.text == "Back."
    assert breaker.failures == 0


@pytest.fixture
def spare(other_server, monkeypatch):
    for name, value in other_server.env("anthropic").items():
        monkeypatch.setenv(name, value)
    return other_server.settings("anthropic")["model"]


async def test_the_fallback_answers_while_the_provider_is_down(server, other_server, spare):
    server.script(*[DOWN] * 20)
    other_server.script(*[say("Here.")] * 4)
    heard = []
    async with connect(server, fallback_model=spare) as model:
        replies = [await ask(model, heard=heard) for _ in range(4)]
    assert {reply.message.model for reply in replies} == {spare}
    assert replies[0].usage.cost > 0
    assert sum(f"Asking {spare} instead" in news.text for news in heard) == 4
    assert len(server.requests) == 9


async def test_the_fallback_covers_a_spent_quota_but_not_a_bad_request(server, other_server, spare):
    server.script(fail(402), fail(400))
    other_server.script(say("Here."))
    async with connect(server, fallback_model=spare) as model:
        assert (await ask(model)).message.text == "Here."
        assert (await failure(model)).fault == "rejected"


@every_format
async def test_with_one_request_in_five_failing_every_call_arrives_once(server, provider, no_backoff):
    dice, faults, ran = random.Random(5), [], []

    def flaky(body):
        turn = call("run_cell", code=str(len(ran)))
        if dice.random() >= 0.2:
            return turn
        drops = [turn.but(drop=how) for how in ("close", "cut", "error")]
        faults.append(dice.choice([fail(429), fail(500), fail(529), *drops]))
        return faults[-1]

    server.script(*[flaky] * 1000)
    async with connect(server, provider, headless=True) as model:
        last = []
        for _ in range(400):
            reply = await ask(model, HELLO, *last)
            ran += [each.arguments for each in reply.message.calls]
            last = answered(reply)
    assert ran == [f'{{"code": "{number}"}}' for number in range(400)]
    assert len(server.requests) - 400 == len(faults) > 70
    assert not server.violations
