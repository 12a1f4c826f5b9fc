import json
import random

import pytest

from hdsp_agent.protocol.messages import AssistantMessage, Image, ToolCall, ToolResult, UserMessage
from tests.llm.hosted import HELLO, TOOLS, answered, ask, connect, every_format
from tests.support.model_server import call, calls, fail, say

THOUGHT = call("run_cell", code="1").but(thinking="Secret plan.")
SIGNED = {"anthropic": '"signature"', "openai": "encrypted_content", "gemini": "thought_signature"}
every_signer = pytest.mark.parametrize("provider", SIGNED)


def saved_and_loaded(messages):
    return [type(message).model_validate_json(message.model_dump_json()) for message in messages]


def signatures(body, provider):
    sent = json.dumps(body)
    return sent.count(SIGNED[provider]) - sent.count("skip_thought_signature") * 2 * (provider == "gemini")


async def converse(server, model, turns, history=(HELLO,), text="ok"):
    history = list(history)
    for _ in range(turns):
        server.script(THOUGHT)
        history += answered(await ask(model, *history, cache_key="run"), text)
    return history


@every_signer
async def test_signed_reasoning_goes_back_unchanged_after_a_save_and_resume(server, provider):
    async with connect(server, provider) as model:
        history = await converse(server, model, 2)
    async with connect(server, provider) as model:
        await converse(server, model, 1, saved_and_loaded(history))
    assert [signatures(body, provider) for body in server.requests] == [0, 1, 2]
    assert json.dumps(server.requests[-1]).count("redacted_thinking") == 2 * (provider == "anthropic")
    assert not server.violations


@every_signer
@pytest.mark.parametrize("successor", [*SIGNED, "compatible"])
async def test_another_model_is_sent_none_of_the_reasoning(server, provider, successor):
    async with connect(server, provider) as model:
        history = await converse(server, model, 2)
    other = f"{successor}:{'gemini-other' if successor == 'gemini' else 'deepseek-other'}"
    async with connect(server, successor, model=other) as model:
        await converse(server, model, 1, history)
    assert "Secret plan." not in json.dumps(server.requests[-1])
    assert signatures(server.requests[-1], provider) == 0
    assert not server.violations


async def test_thinking_before_an_edit_is_kept_and_after_it_is_dropped_for_good(server):
    async with connect(server, "anthropic") as model:
        history = await converse(server, model, 3)
        history[2].text = "[trimmed]"
        await converse(server, model, 2, history)
    assert [signatures(body, "anthropic") for body in server.requests] == [0, 1, 2, 1, 2]
    assert not server.violations


@every_signer
async def test_an_edited_reply_is_sent_as_edited(server, provider):
    server.script(say("The password is hunter2.", thinking="Hm."), say("Bye"))
    async with connect(server, provider) as model:
        reply = await ask(model)
        await ask(model, HELLO, reply.message.model_copy(update={"text": "It is masked."}), HELLO)
    assert "hunter2" not in json.dumps(server.requests[1])


@pytest.mark.parametrize(
    ("provider", "complaint"),
    [("anthropic", "thinking is bound to a different conversation"), ("openai", "invalid_encrypted_content")],
)
async def test_reasoning_that_the_vendor_disowns_is_dropped(server, provider, complaint):
    async with connect(server, provider) as model:
        history = await converse(server, model, 1)
        server.script(fail(400, complaint))
        await converse(server, model, 1, history)
    assert [signatures(body, provider) for body in server.requests] == [0, 1, 0]


@pytest.mark.parametrize("provider", [*SIGNED, "compatible"])
async def test_every_slice_of_a_history_is_accepted(server, provider):
    """A stop or a crash cuts off the end, and a trim the beginning."""
    server.script(calls(THOUGHT, THOUGHT, THOUGHT, thinking="Three."))
    async with connect(server, provider) as model:
        history = await converse(server, model, 1, [HELLO, *answered(await ask(model))])
        for end in range(1, len(history) + 1):
            for start in range(end):
                server.script(say("Fine."))
                await ask(model, *history[start:end])
    assert not server.violations


def random_message(dice):
    text = dice.choice(["", " \n", "text", "bad \udcff byte"])
    ids = ["a", "b", "", "functions.run:0", "x" * 90]
    images = [Image(media_type=dice.choice(["image/png", "image/svg+xml"]), base64="AA==")] * dice.randrange(
        2
    )
    arguments = ["", "{}", '{"a": 1}', '{"a": NaN}', '{"cut', "[1]"]
    made = [
        ToolCall(
            id=dice.choice(ids), name=dice.choice(["run_cell", "a.b", ""]), arguments=dice.choice(arguments)
        )
        for _ in range(dice.randrange(3))
    ]
    return dice.choice(
        [
            UserMessage(text=text, images=images),
            AssistantMessage(text=text, calls=made, model="other:model", native=[1]),
            ToolResult(call_id=dice.choice(ids), text=text, images=images, is_error=dice.random() < 0.5),
        ]
    )


@pytest.mark.parametrize("provider", [*SIGNED, "compatible"])
async def test_any_jumble_of_messages_is_accepted(server, provider):
    dice = random.Random(6)
    async with connect(server, provider) as model:
        for _ in range(100):
            server.script(say("Fine."))
            jumble = [random_message(dice) for _ in range(dice.randrange(1, 9))]
            await ask(model, *jumble, tools=dice.choice([TOOLS, TOOLS, []]), system=dice.choice(["", "Go."]))
    assert len(server.requests) == 100
    assert not server.violations


def shared_prefix(old, new):
    return next((at for at, character in enumerate(old) if character != new[at]), len(old))


@every_format
async def test_a_long_run_mostly_repeats_its_last_request(server, provider):
    async with connect(server, provider) as model:
        await converse(server, model, 30, text="row\n" * 100)
    marker = ', "cache_control": {"type": "ephemeral"}'
    sent = [json.dumps(body).replace(marker, "") for body in server.requests]
    repeated = sum(map(shared_prefix, sent, sent[1:]))
    assert repeated / sum(map(len, sent)) > 0.9


async def test_the_cache_is_marked_at_the_prompt_the_last_request_and_the_end(server):
    async with connect(server, "anthropic") as model:
        await converse(server, model, 4)
    body = server.requests[-1]
    assert "cache_control" in body["system"][-1]
    assert [at for at, turn in enumerate(body["messages"]) if "cache_control" in turn["content"][-1]] == [
        4,
        6,
    ]


async def test_openai_gets_one_cache_key_for_a_thread(server):
    async with connect(server, "openai") as model:
        await converse(server, model, 2)
    assert server.requests[0]["prompt_cache_key"] == server.requests[1]["prompt_cache_key"]
