"""Turns a thread into plain messages, with errors worded so that a small model can act on them."""

import re
from dataclasses import replace

from hdsp_agent.agent.model.phases import Phase
from hdsp_agent.agent.model.text_protocol.autofix import column_hints
from hdsp_agent.agent.model.text_protocol.tables import tables_of
from hdsp_agent.agent.run import Run
from hdsp_agent.llm.model import Request
from hdsp_agent.protocol.messages import AssistantMessage, Message, UserMessage
from hdsp_agent.protocol.text import clip
from hdsp_agent.state.progress import Thread

NUDGE = "Reply with one fenced code block."
CUT_OFF = "Write short code, with only the columns that you need."
MAX_ERROR = 500
MAX_OUTPUT = 1200
_NOISE = re.compile(
    r"^(</?data>|This attempt was rolled back\.|\(no output\)|Cell In ?\[\d*\], line \d+.*"
    r"|This would fail:|Send it again, whole and corrected\.)$\n?|^- Step step-\d+: ",
    re.MULTILINE,
)
_SILENT = re.compile(r"Check failed: output_matches \\S\. Nothing was printed\.")


def _error(report: str) -> str:
    plain = _SILENT.sub("Nothing was printed. End with print(...).", _NOISE.sub("", report))
    return clip(plain.strip(), MAX_ERROR)


def _without_code(report: str, code: str) -> str:
    written = {line.strip() for line in code.splitlines()}
    return _error("\n".join(line for line in report.splitlines() if line.strip() not in written))


def _plain(messages: list[Message]) -> list[Message]:
    plain: list[Message] = []
    for message in messages:
        if message.role == "assistant":
            # A block that never closed was a loop, which the model would only repeat.
            if message.calls or message.text.count("```") % 2 == 0:
                plain.append(AssistantMessage(text=message.text, model=message.model))
            continue
        text = message.text
        if message.role == "tool":
            text = _failed(text) if message.is_error else clip(text, MAX_OUTPUT)
        if plain and plain[-1].role == "user":
            text = f"{plain.pop().text}\n{text}"
        plain.append(UserMessage(text=text))
    return plain


def _failed(report: str) -> str:
    return f"That code failed:\n{_error(report)}\nWrite the whole code again, corrected."


async def _for_repair(run: Run, phase: Phase, thread: Thread, messages: list[Message]) -> list[Message]:
    """A step's thread holds no turn for the plan's own code, so its failure is put in here."""
    assert phase.step is not None
    first, *rest = messages
    failures = run.state.progress(phase.step.id).failures
    planned = next((action for action in reversed(failures) if action.start.call_id is None), None)
    if planned and planned.end:
        code = f"```{run.context.executor.language}\n{run.context.redactor.mask(planned.start.code)}\n```"
        rest = [AssistantMessage(text=code), UserMessage(text=_failed(planned.end.report)), *rest]
    if not failures or not (latest := failures[-1].end):
        return [first, *rest]
    hints = (
        column_hints(failures[-1].start.code, await tables_of(run)) if latest.error_name == "KeyError" else []
    )
    said = [UserMessage(text=run.context.redactor.mask(hint)) for hint in hints]
    if thread.faults.count(failures[-1].fault) < 2:
        return [first, *rest, *said]
    # A model that sees its own code copies it, so after the same error twice it sees none of it.
    words = [message for message in thread.messages[1:] if message.role == "user"]
    error = _without_code(latest.report, failures[-1].start.code)
    warning = f"\nUse a short, simple way that avoids this error:\n{error}"
    return [first, *words, UserMessage(text=warning), *said]


async def as_text(run: Run, phase: Phase, thread: Thread, request: Request) -> Request:
    messages = list(request.messages)
    if phase.kind == "step":
        messages = await _for_repair(run, phase, thread, messages)
    # In fast mode, a cell that went well may be followed by the answer.
    may_be_done = phase.kind == "fast" and len(messages) > 1 and not thread.faults
    return replace(
        request,
        messages=_plain(messages),
        stop_after_code=phase.kind not in ("ask", "question"),
        prefill="" if may_be_done else thread.opened.prefill,
    )
