"""What the tests of hosted models share."""

from contextlib import asynccontextmanager

import pytest

from hdsp_agent.llm.model import ModelError, Request, ToolSpec
from hdsp_agent.llm.pool import ModelPool
from hdsp_agent.protocol.messages import ToolResult, UserMessage
from hdsp_agent.protocol.model_settings import ModelSettings

TOOLS = [ToolSpec("run_cell", "Run code.", {"type": "object", "properties": {"code": {"type": "string"}}})]
HELLO = UserMessage(text="Hello")

every_format = pytest.mark.parametrize("provider", ["anthropic", "openai", "compatible"])


@asynccontextmanager
async def connect(server, provider="compatible", *, headless=False, **changes):
    pool = ModelPool(ModelSettings(**server.settings(provider) | changes), headless=headless)
    try:
        yield await pool.get("executor")
    finally:
        await pool.close()


async def ask(model, *messages, heard=None, **options):
    request = Request(**{"system": "Be brief.", "messages": messages or [HELLO], "tools": TOOLS} | options)
    return await model.complete(request, ([] if heard is None else heard).append)


async def failure(model, *messages, **options):
    with pytest.raises(ModelError) as caught:
        await ask(model, *messages, **options)
    return caught.value


def answered(reply, text="ok"):
    return [reply.message, *(ToolResult(call_id=call.id, text=text) for call in reply.message.calls)]
