"""For models without tool calling: a fenced code block is a cell or a step.

Such models are small, so the prompt is tiny, and code does what it can for them: it loads the table,
adds forgotten imports and prints a result that was only assigned.
"""

import ast
import asyncio
import contextlib
import json
import re
from dataclasses import dataclass, replace

from hdsp_agent.agent.analysis import read_code, usual_import
from hdsp_agent.agent.context import focused_cell, named_tables, request_text, standing_instructions
from hdsp_agent.agent.phases import Phase
from hdsp_agent.agent.progress import Thread
from hdsp_agent.agent.prompts import prompt
from hdsp_agent.agent.run import Run
from hdsp_agent.llm.model import Request
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.messages import AssistantMessage, Message, ToolCall, UserMessage
from hdsp_agent.protocol.plan import Check, Plan, Step
from hdsp_agent.protocol.text import clip, one_line
from hdsp_agent.workspace.tables import Profile, profile_file

NUDGE = "Reply with one fenced code block."
MAX_COLUMNS = 40
_BLOCK = re.compile(r"^(`{3,})[ \t]*(\w*)[^\n]*\n(.*?)^\1[ \t]*$", re.MULTILINE | re.DOTALL)
_NOT_CODE = ("text", "output", "json", "csv", "plaintext", "markdown")
_DRAWS = re.compile(r"\b(plt|sns|px)\.\w+\(|\.(plot|hist|boxplot)\b")
_LOADED = "is already loaded"
_FENCES = re.compile(r"^</?data>\n?|^This attempt was rolled back\.\n?", re.MULTILINE)


@dataclass(frozen=True)
class _Table:
    name: str
    path: str
    profile: Profile

    @property
    def is_estimate(self) -> bool:
        return any("estimate" in note for note in self.profile.notes)


async def _tables(run: Run) -> list[_Table]:
    """The files that the request names, each with a variable name that clobbers nothing."""
    desk = run.bench.desk
    if not desk.probe.available or any(step.id.startswith("load") for step in run.record.done_steps):
        return []
    taken = await desk.probe.names()
    free = (name for name in ["df", "data", *(f"df{n}" for n in range(2, 99))] if name not in taken)
    tables = []
    for path in await asyncio.to_thread(named_tables, request_text(run), desk):
        with contextlib.suppress(AgentError):
            profile = await asyncio.to_thread(profile_file, desk.workspace.resolve(path), path)
            tables.append(_Table(next(free), path, profile))
    return tables


def _describe(table: _Table, question: str, *, loaded: bool, share_values: bool) -> str:
    columns = sorted(table.profile.columns, key=lambda column: column.name.lower() not in question.lower())
    kept = {column.name for column in columns[:MAX_COLUMNS]}
    lines = [
        f"The pandas DataFrame `{table.name}` {_LOADED} from {table.path}. Its columns:"
        if loaded
        else f"Load {table.path} with `{table.name} = {table.profile.read_with}`. Its columns:"
    ]
    for column in table.profile.columns:
        if column.name in kept:
            samples = (
                ", ".join(one_line(str(value), 20) for value in column.values[:3]) if share_values else ""
            )
            missing = ", has missing values" if column.nulls else ""
            lines.append(f"- {column.name!r} ({column.type}{missing}){samples and f': {samples}'}")
    return "\n".join(lines)


async def _picture(run: Run, phase: Phase) -> str:
    desk, question = run.bench.desk, request_text(run)
    parts = [
        _describe(table, question, loaded=phase.plans, share_values=desk.share_values)
        for table in await _tables(run)
    ]
    if not parts:
        parts.append(await desk.probe.overview(question, share_values=desk.share_values, budget=900))
    if cell := await focused_cell(run):
        errors = [str(output.get("ename")) for output in cell.outputs if output.get("output_type") == "error"]
        parts.append(
            f"The cell:\n```\n{clip(cell.source, 1500)}\n```" + "".join(f"\nIt raises {e}." for e in errors)
        )
    return desk.masker.mask("\n".join(filter(None, parts)))


async def opening(run: Run, phase: Phase) -> tuple[str, str]:
    """The system prompt and the first message."""
    record, language = run.record, run.bench.executor.language
    planning = record.threads.get(f"plan:{record.replans}:text")
    if phase.step and planning:
        # The same start as before lets the embedded model reuse its cache.
        system, text = planning.opened.system, planning.messages[0].text
    else:
        picture = await _picture(run, phase)
        is_chat = phase.kind in ("ask", "question") or (phase.kind == "auto" and _LOADED not in picture)
        name = "text_fast" if phase.kind == "fast" else "text_chat" if is_chat else "text_code"
        parts = [clip(await standing_instructions(run), 600), clip(record.start.memory, 400), picture]
        system, text = prompt(name, language=language), "\n\n".join(filter(None, [*parts, request_text(run)]))
    if phase.kind == "question":
        codes = "\n".join(step.code or step.description for step in record.order)
        text += f"\n\nThe plan:\n```\n{codes}\n```\nQuestion: {record.gate_question}"
    elif phase.kind == "step" and phase.step:
        failures = record.progress(phase.step.id).failures
        text += f"\n\n{phase.step.note}" if phase.step.note else ""
        if failures and failures[-1].end:
            text += f"\n\nThis code failed:\n```{language}\n{failures[-1].start.code}\n```\n"
            text += _feedback(failures[-1].end.report)
        else:
            text += f"\n\nWrite the code for this step only: {phase.step.description}"
    elif record.replans:
        text += f"\n\nTry another way, because: {record.replan_reason}"
    return system, text


def _feedback(error: str) -> str:
    return f"{clip(_FENCES.sub('', error).strip(), 700)}\nWrite the whole code again, corrected."


def as_text(request: Request, phase: Phase, thread: Thread) -> Request:
    messages: list[Message] = []
    failed = False
    for message in request.messages:
        failed = message.role == "tool" and message.is_error
        if message.role == "assistant":
            messages.append(AssistantMessage(text=message.text, model=message.model))
            continue
        text = (
            _feedback(message.text)
            if failed
            else clip(message.text, 1200 if message.role == "tool" else 10**6)
        )
        if messages and messages[-1].role == "user":
            text = f"{messages.pop().text}\n{text}"
        messages.append(UserMessage(text=text))
    wants_code = "DONE:" not in request.system and "Be brief" not in request.system
    wants_code = wants_code or failed or (phase.kind == "fast" and len(thread.messages) == 1)
    language = re.search(r"one short (\S+) code block", request.system)
    prefill = f"```{language[1]}\n" if wants_code and language else ""
    acts = phase.kind not in ("ask", "question")
    return replace(request, messages=messages, stop_after_code=acts, prefill=prefill)


def _completed(code: str, known: set[str]) -> str:
    """With the usual imports that it forgot, and a print of its result if it would show nothing."""
    facts = read_code(code)
    imports = [line for name in sorted(facts.uses - known) if (line := usual_import(name))]
    with contextlib.suppress(SyntaxError, IndexError, ValueError):
        last = ast.parse(code).body[-1]
        if isinstance(last, ast.Assign) and isinstance(last.targets[0], ast.Name) and "print(" not in code:
            code += f"\nprint({last.targets[0].id})"
    return "\n".join([*imports, code])


def _load_step(tables: list[_Table]) -> Step:
    lines = ["import pandas as pd", "", *(f"{table.name} = {table.profile.read_with}" for table in tables)]
    checks = [
        Check(
            kind="assert",
            expr=f"len({t.name}) > 0" if t.is_estimate else f"len({t.name}) == {t.profile.rows}",
        )
        for t in tables
    ]
    description = f"Load {', '.join(table.path for table in tables)}"
    return Step(id="load", description=description, code="\n".join(lines), checks=checks)


async def _plan(run: Run, phase: Phase, blocks: list[str], known: set[str]) -> Plan:
    goal = one_line(request_text(run), 200)
    if phase.kind == "revise_cell" and (cell := await focused_cell(run)):
        return Plan(goal=goal, steps=[Step(id="edit", description=goal, code=blocks[0], cell_id=cell.id)])
    tables = await _tables(run)
    steps = [_load_step(tables)] if tables else []
    known = known | {name for step in steps for name in read_code(step.code or "").defines}
    for number, block in enumerate(blocks, len(run.record.done_steps) + len(steps) + 1):
        code = _completed(block, known) if run.bench.desk.probe.available else block
        known |= read_code(code).defines
        steps.append(Step(id=f"step-{number}", description="Work out the answer", code=code))
    last = steps[-1].code or ""
    if "savefig" not in last and not read_code(last).writes:
        # Printing proves nothing, so the step stays unverified. But a silent cell goes back for repair.
        steps[-1].checks = [
            Check(kind="figure") if _DRAWS.search(last) else Check(kind="output_matches", pattern=r"\S")
        ]
    return Plan(
        goal=goal, steps=steps, assumptions=[note for table in tables for note in table.profile.notes]
    )


async def calls_in(run: Run, phase: Phase, text: str) -> list[ToolCall]:
    found = [(match[2].lower(), match[3].strip("\n")) for match in _BLOCK.finditer(text)]
    blocks = [
        f"%%bash\n{code}" if language in ("bash", "sh", "shell") else code
        for language, code in found
        if code.strip() and language not in _NOT_CODE
    ]
    if not blocks or not (phase.plans or phase.step):
        return []
    probe, call_id = run.bench.desk.probe, f"text-{run.record.seq}"
    known = await probe.names()
    if phase.plans:
        plan = await _plan(run, phase, blocks, known)
        return [
            ToolCall(id=call_id, name="create_plan", arguments=plan.model_dump_json(exclude_defaults=True))
        ]
    code = "\n".join(blocks)
    arguments = {"code": _completed(code, known) if probe.available else code}
    return [ToolCall(id=call_id, name="run_cell", arguments=json.dumps(arguments))]
