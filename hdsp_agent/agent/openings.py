"""The first message of each kind of thread. The plan is what carries work from one thread to the next."""

import asyncio

from hdsp_agent.agent import roles
from hdsp_agent.agent.context import briefing, request_text, standing_instructions, surroundings
from hdsp_agent.agent.record import Record
from hdsp_agent.agent.result import fenced
from hdsp_agent.agent.run import Run
from hdsp_agent.protocol.plan import Plan, Step
from hdsp_agent.protocol.text import clip, one_line

SUMMARY_BUDGET = 8000


def _plan_json(run: Run, plan: Plan) -> str:
    """A step that replaces one of the user's cells holds that cell's text, passwords included."""
    return run.bench.desk.masker.mask(plan.model_dump_json(exclude_defaults=True))


def _lines(*parts: str | None) -> str:
    return "\n".join(filter(None, parts))


def _said(record: Record) -> str:
    return _lines(*(words for words in record.decisions if words not in record.unheard))


def _notes(record: Record) -> str:
    return _lines(*(f"The user's note on step {step.id}: {step.note}" for step in record.order if step.note))


def _history(record: Record, steps: list[Step], budget: int, *, with_code: bool) -> str:
    """What these steps did. Later ones matter more, so earlier ones are dropped first."""
    share = max(budget // max(len(steps), 1), 400)
    parts = []
    for step in steps[-(budget // share) :]:
        progress = record.steps[step.id]
        action = progress.final or next(reversed(progress.actions), None)
        parts.append(f"Step {step.id} ({progress.status}): {one_line(step.description, 200)}")
        if action and action.end:
            parts += [clip(action.start.code, share) if with_code else "", clip(action.end.report, share)]
        parts.append(progress.finish.remark if progress.finish else "")
    return _lines(*parts)


async def for_planning(run: Run) -> str:
    record = run.record
    brief = _lines(await asyncio.to_thread(roles.offer, run.bench.desk), await briefing(run))
    if not record.replans or record.plan is None:
        return brief
    tried = [step for step in record.order if record.steps[step.id].actions]
    return _lines(
        brief,
        _said(record),
        f"The plan so far: {_plan_json(run, record.plan)}",
        run.bench.desk.as_data(_history(record, tried, 5000, with_code=True)),
        f"Replan, because: {record.replan_reason}",
        "Finished steps are kept and never rerun. Send only the steps that remain, and reuse no finished id.",
    )


async def for_question(run: Run) -> str:
    record = run.record
    assert record.plan is not None
    return _lines(
        await briefing(run),
        f"This plan awaits approval: {_plan_json(run, record.plan)}",
        f"Answer only this question about it: {record.gate_question}",
    )


async def for_step(run: Run, step: Step) -> str:
    record, progress = run.record, run.record.progress(step.id)
    as_data, mask = run.bench.desk.as_data, run.bench.desk.masker.mask
    failure = progress.failures[-1].end if progress.failures else None
    done = _history(record, record.done_steps, 2400, with_code=True)
    later = [one_line(mask(s.code or s.description), 120) for s in record.open_steps() if s.id != step.id][:8]
    own = mask(step.code or step.command or "")
    about = f"{step.description}\n{own or request_text(run)}"
    return _lines(
        await standing_instructions(run),
        f"Request: {request_text(run)}",
        _said(record),
        _notes(record),
        await surroundings(run, about, with_notebook=False),
        f"Done so far:\n{as_data(done)}" if done else "",
        f"Later steps: {'; '.join(later)}" if later else "",
        f"Your step, {step.id}: {step.description}",
        f"Expected: {step.expected}" if step.expected else "",
        f"Files: {', '.join(step.files)}" if step.files else "",
        *(f"Check: {check.label}" for check in step.checks),
        f"Its {'code' if step.code else 'command'}:\n{fenced(own)}" if own else "",
        f"It failed:\n{as_data(failure.report)}" if failure else "",
    )


async def for_summary(run: Run) -> str:
    record = run.record
    assert record.plan is not None
    return _lines(
        await standing_instructions(run),
        f"Request: {request_text(run)}",
        _said(record),
        _notes(record),
        *(f"Assumed: {assumption}" for assumption in record.plan.assumptions),
        run.bench.desk.as_data(_history(record, record.order, SUMMARY_BUDGET, with_code=False)),
    )
