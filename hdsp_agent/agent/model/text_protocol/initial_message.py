"""How a thread begins: its system prompt, its first message, and the first words of the reply."""

import re
from typing import NamedTuple

from hdsp_agent.agent.model.context import focused_cell, request_text, user_instructions
from hdsp_agent.agent.model.phases import Phase
from hdsp_agent.agent.model.prompts import prompt
from hdsp_agent.agent.model.text_protocol.tables import LOAD, NamedTable, describe_columns, tables_of, words
from hdsp_agent.agent.run import Run
from hdsp_agent.protocol.text import clip

OVERVIEW_BUDGET = 900
LOADED_COMMENT = re.compile(r"\A# [\w, ]+ (is|are) already loaded\n")
_KERNEL_WORDS = {"data", "dataset", "error", "frame", "kernel", "notebook", "table", "variable"}
_FRAME = re.compile(r"^(\w+): \w+ DataFrame, .*\n  (.*)", re.MULTILINE)


class ThreadStart(NamedTuple):
    system: str
    text: str
    prefill: str
    """Opens a code block where nothing but code will do, and is empty where the model may just talk."""


async def _live_frames(run: Run) -> list[str]:
    """The kernel's DataFrames that the request speaks of, by name, by a column, or as rows and columns."""
    request = request_text(run)
    overview = await run.context.probe.overview(request, share_values=False, budget=OVERVIEW_BUDGET * 2)
    asked = words(request)
    frames = _FRAME.findall(overview)

    def is_meant(name: str, columns: str) -> bool:
        names = [re.sub(r" \S+( \(.* null\))?$", "", column) for column in columns.split("; ")]
        long_words = {word for word in words(" ".join(names)) if len(word) > 2}
        return words(name) <= asked or bool(long_words & asked)

    meant = [name for name, columns in frames if is_meant(name, columns)]
    return meant or [name for name, _ in frames if asked & {"row", "column"}]


async def _concerns_kernel(run: Run) -> bool:
    request = request_text(run)
    named = set(re.findall(r"\w+", request)) & await run.context.probe.names()
    return bool(named or words(request) & _KERNEL_WORDS)


async def _describe_data(run: Run, phase: Phase, tables: list[NamedTable], *, may_be_small_talk: bool) -> str:
    context, request = run.context, request_text(run)
    parts = []
    for table in tables:
        if not (phase.plans or table.is_loaded):
            parts.append(f"Load {table.path} with `{table.statement}`.")
        elif len(tables) > 1:
            parts.append(f"{table.name} holds {table.path}.")
        parts.append(describe_columns(table, request))
    # Shown the variables, a small model answers even a greeting by reciting them.
    if not parts and (not may_be_small_talk or await _concerns_kernel(run)):
        parts = [await context.redactor.overview(context.probe, request, OVERVIEW_BUDGET)]
    if cell := await focused_cell(run):
        errors = [output.get("ename") for output in cell.outputs if output.get("output_type") == "error"]
        parts += [f"The cell:\n```\n{clip(cell.source, 1500)}\n```", *(f"It raises {e}." for e in errors)]
    return context.redactor.mask("\n".join(filter(None, parts)))


async def _new_start(run: Run, phase: Phase) -> ThreadStart:
    language, tables = run.context.executor.language, await tables_of(run)
    frames = [table.name for table in tables if phase.plans or table.is_loaded]
    if phase.kind in ("auto", "plan", "deep") and not tables:
        frames = await _live_frames(run)
    prefill = f"```{language}\n"
    if phase.kind == "fast":
        name = "text_fast"
    elif phase.kind in ("ask", "question"):
        name, prefill = "text_ask", ""
    elif phase.kind == "auto" and not frames:
        name, prefill = "text_chat", ""
    elif frames and phase.kind != "revise_cell":
        # Without this a small model reads a file that it has made up.
        prefill += f"# {', '.join(frames)} {'is' if len(frames) == 1 else 'are'} already loaded\n"
        name = "text_table"
    else:
        name = "text_code"
    parts = [
        clip(await user_instructions(run, 6000), 600),
        clip(run.state.start.memory, 400),
        await _describe_data(run, phase, tables, may_be_small_talk=name == "text_chat"),
        f"Question: {request_text(run)}" if name == "text_table" else request_text(run),
    ]
    return ThreadStart(prompt(name, language=language), "\n\n".join(filter(None, parts)), prefill)


async def thread_start(run: Run, phase: Phase) -> ThreadStart:
    state = run.state
    planning = state.threads.get(f"{state.planning_thread}:text")
    if phase.step and planning and planning.opened.prefill:
        # The same start as before lets the embedded model reuse its cache.
        start = ThreadStart(planning.opened.system, planning.messages[0].text, planning.opened.prefill)
    else:
        start = await _new_start(run, phase)
    return start._replace(text=start.text + _phase_suffix(run, phase))


def _phase_suffix(run: Run, phase: Phase) -> str:
    state = run.state
    if phase.kind == "question":
        codes = "\n".join(step.code or step.description for step in state.order)
        return f"\n\nThe plan:\n```\n{codes}\n```\nQuestion: {state.gate_question}"
    if phase.kind == "step" and phase.step:
        note = f"\n\n{phase.step.note}" if phase.step.note else ""
        is_whole_task = phase.step.code and sum(step.id != LOAD for step in state.order) == 1
        return (
            note
            if is_whole_task
            else f"{note}\n\nWrite the code for this step only: {phase.step.description}"
        )
    return f"\n\nTry another way, because: {state.replan_reason}" if state.replan_reason else ""
