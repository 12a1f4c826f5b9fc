"""The baseline: the table's first lines, one script, two retries."""

import asyncio
import os
import re
import subprocess
import sys
from itertools import islice

from benchmarks.daeval.attempt import Attempt
from hdsp_agent.llm.model import Request
from hdsp_agent.llm.pool import ModelPool
from hdsp_agent.protocol.messages import AssistantMessage, Usage, UserMessage

SYSTEM = (
    "You are a data analyst. Answer with one complete Python script, in a code block, that prints the answer."
)
RETRIES = 2
FIRST_LINES = 4
LINE_LENGTH = 400
SCRIPT_SECONDS = 120
_BLOCK = re.compile(r"```\w*\n(.*?)(?:```|\Z)", re.DOTALL)
_PASSED_ON = ("PATH", "HOME", "LANG", "SYSTEMROOT")  # A model's script gets no API key.


def _first_lines(table):
    with table.open(encoding="utf-8-sig", errors="replace") as lines:
        return "\n".join(line.rstrip("\n")[:LINE_LENGTH] for line in islice(lines, FIRST_LINES))


def _run_script(code, folder):
    """The output, and the error if there was one."""
    env = {name: os.environ[name] for name in _PASSED_ON if name in os.environ} | {"MPLBACKEND": "Agg"}
    options = {"capture_output": True, "text": True, "errors": "replace", "timeout": SCRIPT_SECONDS}
    try:
        done = subprocess.run([sys.executable, "-"], input=code, cwd=folder, env=env, check=False, **options)
    except subprocess.TimeoutExpired:
        return "", f"It did not end within {SCRIPT_SECONDS} s."
    error = "\n".join(done.stderr.splitlines()[-3:])[-500:] or f"Exit status {done.returncode}."
    return done.stdout, error if done.returncode else ""


async def attempt(question, folder, settings):
    opening = f"The first lines of {question.table.name}:\n{_first_lines(question.table)}\n\n{question.task}"
    messages, usage = [UserMessage(text=opening)], Usage()
    pool = ModelPool(settings, headless=True)
    try:
        model = await pool.get("planner")
        for _ in range(RETRIES + 1):
            reply = await model.complete(
                Request(SYSTEM, list(messages), stop_after_code=True), lambda _: None
            )
            usage += reply.usage.model_copy(update={"requests": 1})
            block = _BLOCK.search(reply.message.text)
            code = block[1] if block else reply.message.text
            output, error = await asyncio.to_thread(_run_script, code, folder)
            if not error:
                break
            messages.append(AssistantMessage(text=reply.message.text, model=reply.message.model))
            messages.append(UserMessage(text=f"The script failed:\n{error}\nWrite it again, corrected."))
    finally:
        await pool.close()
    return Attempt(answer=output, code=code, completed=not error, repairs=usage.requests - 1, usage=usage)
