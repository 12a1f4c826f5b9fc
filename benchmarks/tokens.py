"""Bytes, requests and priced cost of the same three cells: python -m benchmarks.tokens

The replies are scripted, so this measures the harness and says nothing of any model. Tokens are bytes / 4,
priced at Anthropic's default tiers with no cache discount. Only fast mode sends the plot, as an image.
"""

import asyncio
import os
import shutil
import sys
from pathlib import Path

from benchmarks.common import scratch, verdict
from hdsp_agent.hosts.cli.headless import create, hosting, run_until_idle
from hdsp_agent.kernel.describe import output_text
from hdsp_agent.kernel.executors.owned import own_kernel
from hdsp_agent.llm.model import Request
from hdsp_agent.llm.pool import ModelPool
from hdsp_agent.protocol.commands import RunRequest
from hdsp_agent.protocol.messages import ToolResult, Usage, UserMessage
from hdsp_agent.protocol.model_settings import ModelSettings
from hdsp_agent.runs.manager import Origin
from hdsp_agent.tools.cells import RunCell
from hdsp_agent.tools.registry import TOOLS
from tests.support.agent import cell, done, plan, step
from tests.support.model_server import ModelServer, say

PROMPT = "compare body mass across species in penguins.csv"
STEPS = [
    step("load", "import pandas as pd\ndf = pd.read_csv('penguins.csv')\ndf.head()", "len(df) == 344"),
    step("means", "means = df.groupby('species')['body_mass_g'].describe()\nmeans", "len(means) == 3"),
    step("plot", "df.boxplot('body_mass_g', by='species');", {"kind": "figure"}),
]
SUMMARY = "Gentoo penguins are the heaviest, at 5,076 g on average, against 3,701 g and 3,733 g."


async def agent(workspace, server, mode, *replies):
    server.script(*replies)
    async with hosting(workspace) as manager:
        hosted = await create(manager, RunRequest(prompt=PROMPT, mode=mode), Origin(workspace, approve=True))
        await hosted.start()
        result = await run_until_idle(hosted)
    assert result.status == "completed", result.summary
    return result.usage


async def plain_loop(workspace, server):
    """One model, one call for each step, the same tools, a one-line prompt, and no picture of the data."""
    server.script(*(cell(each["code"]) for each in STEPS), say(SUMMARY))
    pool = ModelPool(ModelSettings(model="anthropic"), headless=True)
    model, messages, usage = await pool.get("planner"), [UserMessage(text=PROMPT)], Usage()
    tools = [tool.spec for tool in TOOLS]
    async with own_kernel(workspace) as kernel:
        while messages[-1].role != "assistant":
            reply = await model.complete(
                Request("You are a notebook agent.", messages, tools), lambda _: None
            )
            messages.append(reply.message)
            usage += reply.usage
            for call in reply.message.calls:
                ran = await kernel.run(RunCell.model_validate_json(call.arguments).code, lambda _: None)
                messages.append(ToolResult(call_id=call.id, text=output_text(ran.outputs)))
    await pool.close()
    return usage


async def main():
    with scratch() as workspace, ModelServer() as server:
        os.environ.update(server.env("anthropic"), HDSP_AGENT_MODEL="anthropic")
        shutil.copy(Path(__file__).parents[1] / "notebooks/data/penguins.csv", workspace)
        ways = {
            "plan (auto)": lambda: agent(workspace, server, "auto", plan(*STEPS), done(SUMMARY)),
            "fast": lambda: agent(
                workspace, server, "fast", *(cell(s["code"]) for s in STEPS), done(SUMMARY)
            ),
            "ask": lambda: agent(workspace, server, "ask", say(SUMMARY)),
            "plain loop": lambda: plain_loop(workspace, server),
        }
        sizes = {}
        for name, way in ways.items():
            usage, sizes[name] = await way(), list(server.sizes)
            print(f"{name:12} {usage.requests} requests, first {sizes[name][0]:,} bytes, ", end="")
            print(f"all {sum(sizes[name]):,} bytes, ${usage.cost:.4f}")
            server.reset()
    first = max(each[0] for each in sizes.values())
    return all(
        [
            verdict("A plan", sum(sizes["plan (auto)"]), 14_000, "bytes"),
            verdict("A first request", first, 10_000, "bytes"),
        ]
    )


if __name__ == "__main__":
    sys.exit(not asyncio.run(main()))
