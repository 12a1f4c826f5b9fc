import json

import pytest

from hdsp_agent.protocol.messages import AssistantMessage, Image, ToolCall, ToolResult, UserMessage
from tests.llm.hosted import HELLO, answered, ask, connect, every_format, failure
from tests.support.model_server import call, calls, events, fail, raw_call, say
from tests.support.model_server.streams import chunk

PLOT = Image(media_type="image/png", base64="UExPVA==")


def joined(heard, kind):
    return "".join(news.text for news in heard if news.kind == kind)


@every_format
async def test_text_reasoning_and_parallel_calls_are_streamed(server, provider):
    both = call("run_cell", code="a = '한'"), call("run_cell", code="b")
    server.script(calls(*both, text="Two cells.", thinking="Plan it."), say("Done."))
    heard = []
    async with connect(server, provider) as model:
        first = await ask(model, heard=heard)
        second = await ask(model, HELLO, *answered(first))

    assert [json.loads(each.arguments)["code"] for each in first.message.calls] == ["a = '한'", "b"]
    assert (first.stop, first.message.model) == ("done", server.settings(provider)["model"])
    assert (joined(heard, "text"), joined(heard, "reasoning")) == ("Two cells.", "Plan it.")
    assert joined(heard, "arguments") == "".join(each.arguments for each in first.message.calls)
    assert {news.tool for news in heard if news.kind == "arguments"} == {"run_cell"}
    assert second.message.text == "Done."
    assert not server.violations


@every_format
async def test_a_call_cut_at_the_output_cap_is_marked_and_does_not_spoil_the_history(server, provider):
    server.script(raw_call("run_cell", '{"code": "df.dr', stop="truncated", thinking="Hm."), say("Again."))
    async with connect(server, provider) as model:
        cut = await ask(model)
        await ask(model, HELLO, cut.message)
    assert (cut.stop, cut.message.calls[0].arguments) == ("truncated", '{"code": "df.dr')
    assert not server.violations


@every_format
async def test_a_refusal_comes_with_its_reason(server, provider):
    server.script(say("", stop="refused"))
    async with connect(server, provider) as model:
        reply = await ask(model)
    assert (reply.stop, reply.detail) == ("refused", "This request was declined.")


@every_format
async def test_a_call_without_arguments_gets_an_empty_object(server, provider):
    server.script(raw_call("run_cell", ""))
    async with connect(server, provider) as model:
        assert (await ask(model)).message.calls[0].arguments == "{}"


@pytest.mark.parametrize("provider", ["anthropic", "openai", "gemini", "compatible"])
async def test_images_reach_only_a_model_with_sight(server, provider):
    server.script(say("A line."))
    asked = AssistantMessage(calls=[ToolCall(id="a", name="run_cell", arguments="{}")])
    async with connect(server, provider) as model:
        await ask(model, HELLO, asked, ToolResult(call_id="a", text="", images=[PLOT]))
    sent = json.dumps(server.requests[0])
    assert (PLOT.base64 in sent) == (provider != "compatible") == ("image not shown" not in sent)


async def test_a_server_that_refuses_images_is_sent_no_more(server):
    server.script(fail(500, "image input is not supported"), say("Blind."))
    async with connect(server, send_images=True) as model:
        await ask(model, UserMessage(text="See", images=[PLOT]))
        assert not model.supports_images
    assert [PLOT.base64 in json.dumps(body) for body in server.requests] == [True, False]


@every_format
async def test_a_request_adds_little_to_its_prompt_and_schemas(server, provider):
    server.script(say("Hi"))
    async with connect(server, provider) as model:
        await ask(model, cache_key="notebooks/a very long name.ipynb")
    assert server.sizes[0] < 500


def piece(name=None, arguments=None, **place):
    return chunk(tool_calls=[{**place, "function": {"name": name, "arguments": arguments}}])


DEVIATIONS = {
    "no index": [piece("a", '{"x":', id="1"), piece(None, "1}"), piece("b", "{}", id="2")],
    "one index": [piece("a", '{"x":1}', id="1", index=0), piece("b", "{}", id="2", index=0)],
    "no id": [piece("a", '{"x":1}', index=0), piece("b", "", index=0)],
    "one id": [piece("a", '{"x":1}', id="1", index=0), piece("b", "{}", id="1", index=1)],
    "objects": [piece("a", {"x": 1}, id="1"), piece("b", {}, id="2")],
    "interleaved": [
        piece("a", '{"x":', id="1", index=0),
        piece("b", "{}", index=1),
        piece(None, "1}", index=0),
    ],
    "name repeated": [piece("a", '{"x":', id="1"), piece("a", "1}", id="1"), piece("a", id="1"), piece("b")],
}


@pytest.mark.parametrize("deviation", DEVIATIONS)
async def test_parallel_calls_stay_apart_however_a_server_numbers_them(server, deviation):
    server.script(events(*DEVIATIONS[deviation], chunk("stop")), say("Fine."))
    async with connect(server) as model:
        reply = await ask(model)
        await ask(model, HELLO, *answered(reply))
    assert [(each.name, json.loads(each.arguments)) for each in reply.message.calls] == [
        ("a", {"x": 1}),
        ("b", {}),
    ]
    assert len({each.id for each in reply.message.calls}) == 2


async def test_two_calls_to_one_tool_stay_apart_with_neither_id_nor_index(server):
    server.script(events(piece("a", '{"x":1}'), piece("a", '{"x":2}'), chunk("stop")))
    async with connect(server) as model:
        assert [each.arguments for each in (await ask(model)).message.calls] == ['{"x":1}', '{"x":2}']


async def test_a_call_that_used_up_the_cap_is_truncated_whatever_the_server_says(server):
    server.script(raw_call("run_cell", "{}", usage=(10, 50)))
    async with connect(server) as model:
        assert (await ask(model, max_output_tokens=50)).stop == "truncated"


async def test_fragments_of_reasoning_go_back_whole(server):
    fragments = [{"text": "One, "}, {"text": "two."}, {"signature": "s"}]
    stream = [chunk(reasoning_details=[{"type": "reasoning.text", "index": 0, **each}]) for each in fragments]
    server.script(events(*stream, chunk("stop", content="Hi")), say("Bye"))
    async with connect(server) as model:
        await ask(model, HELLO, (await ask(model)).message, HELLO)
    whole = {"type": "reasoning.text", "index": 0, "text": "One, two.", "signature": "s"}
    assert server.requests[1]["messages"][2]["reasoning_details"] == [whole]


async def test_a_prompt_that_ollama_cut_silently_gets_a_warning(server):
    server.script(say("Hm", usage=(4096, 1)), say("Hm"))
    long = UserMessage(text="word " * 20_000)
    async with connect(server, "ollama") as model:
        assert "OLLAMA_CONTEXT_LENGTH" in (await ask(model, long)).detail
        assert (await ask(model, long)).detail == ""


async def test_a_refused_token_limit_is_renamed_then_dropped_and_that_is_remembered(server):
    renamed = fail(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    server.script(renamed, fail(422, "Extra input: max_completion_tokens"), say("One"), say("Two"))
    async with connect(server) as model:
        await ask(model, max_output_tokens=99)
        await ask(model, max_output_tokens=99)
    caps = [[name for name in body if name.startswith("max_")] for body in server.requests]
    assert caps == [["max_tokens"], ["max_completion_tokens"], [], []]


@pytest.mark.parametrize(
    ("provider", "parameter"),
    [
        ("anthropic", "thinking"),
        ("anthropic", "cache_control"),
        ("openai", "prompt_cache_key"),
        ("openai", "max_output_tokens"),
        ("compatible", "stream_options"),
    ],
)
async def test_a_refused_parameter_is_dropped_once(server, provider, parameter):
    server.script(*[fail(400, f"{parameter}: not permitted here")] * 3)
    async with connect(server, provider) as model:
        error = await failure(model, max_output_tokens=99, cache_key="k")
    assert [parameter in json.dumps(body) for body in server.requests] == [True, False]
    assert error.fault == "rejected"
    assert "not permitted here" in error.message


async def test_llama_cpp_is_asked_whether_it_ignored_the_tools_and_how_large_its_window_is(server):
    properties = {
        "chat_template_caps": {"supports_tools": False},
        "default_generation_settings": {"n_ctx": 2048},
    }
    reply = events(chunk("stop", content="Hi") | {"timings": {}})
    server.script(reply, reply, reply)
    async with connect(server) as model:
        assert (await ask(model)).message.text == "Hi"
    server.pages["/props"] = properties
    async with connect(server) as model:
        assert (await failure(model)).fault == "no_tools"
        assert (model.supports_tools, model.context_window) == (False, 2048)
        assert (await ask(model, tools=[])).message.text == "Hi"
