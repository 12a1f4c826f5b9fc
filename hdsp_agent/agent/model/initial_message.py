"""The first message of each kind of thread. The plan is what carries work from one thread to the next."""

import asyncio

from hdsp_agent.agent.model.context import (
    describe_environment,
    request_context,
    request_text,
    user_instructions,
)
from hdsp_agent.agent.playbooks import roles
from hdsp_agent.agent.run import Run
from hdsp_agent.protocol.plan import Plan, Step
from hdsp_agent.protocol.text import clip, one_line
from hdsp_agent.state.result import fenced
from hdsp_agent.state.run_state import RunState

SUMMARY_BUDGET = 8000


def _plan_json(run: Run, plan: Plan) -> str:
    """A step that replaces one of the user's cells holds that cell's text, passwords included."""
    return run.context.redactor.mask(plan.model_dump_json(exclude_defaults=True))


def _lines(*parts: str | None) -> str:
    return "\n".join(filter(None, parts))


def _said(state: RunState) -> str:
    return _lines(*(words for words in state.decisions if words not in state.pending_messages))


def _notes(state: RunState) -> str:
    return _lines(*(f"The user's note on step {step.id}: {step.note}" for step in state.order if step.note))


def _history(state: RunState, steps: list[Step], budget: int, *, with_code: bool) -> str:
    """What these steps did. Later ones matter more, so earlier ones are dropped first."""
    share = max(budget // max(len(steps), 1), 400)
    parts = []
    for step in steps[-(budget // share) :]:
        progress = state.steps[step.id]
        action = progress.final or next(reversed(progress.actions), None)
        parts.append(f"Step {step.id} ({progress.status}): {one_line(step.description, 200)}")
        if action and action.end:
            parts += [clip(action.start.code, share) if with_code else "", clip(action.end.report, share)]
        parts.append(progress.finish.remark if progress.finish else "")
    return _lines(*parts)


async def for_planning(run: Run) -> str:
    state = run.state
    brief = _lines(await asyncio.to_thread(roles.offer, run.context), await request_context(run))
    if not (state.replans or state.continuations) or state.plan is None:
        return brief
    tried = [step for step in state.order if state.steps[step.id].actions]
    return _lines(
        brief,
        _said(state),
        f"The plan so far: {_plan_json(run, state.plan)}",
        run.context.redactor.as_data(_history(state, tried, 5000, with_code=True)),
        state.replan_reason and f"Replan, because: {state.replan_reason}",
        "Finished steps are kept and never rerun. Send only the steps that remain, and reuse no finished id.",
    )


async def for_question(run: Run) -> str:
    state = run.state
    assert state.plan is not None
    return _lines(
        await request_context(run),
        f"This plan awaits approval: {_plan_json(run, state.plan)}",
        f"Answer only this question about it: {state.gate_question}",
    )


async def for_step(run: Run, step: Step) -> str:
    state, progress = run.state, run.state.progress(step.id)
    as_data, mask = run.context.redactor.as_data, run.context.redactor.mask
    failure = progress.failures[-1].end if progress.failures else None
    done = _history(state, state.done_steps, 2400, with_code=True)
    later = [one_line(mask(s.code or s.description), 120) for s in state.open_steps() if s.id != step.id][:8]
    own = mask(step.code or step.command or "")
    about = f"{step.description}\n{own or request_text(run)}"
    return _lines(
        await user_instructions(run),
        f"Request: {request_text(run)}",
        _said(state),
        _notes(state),
        await describe_environment(run, about, with_notebook=False),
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
    state = run.state
    assert state.plan is not None
    return _lines(
        await user_instructions(run),
        f"Request: {request_text(run)}",
        _said(state),
        _notes(state),
        *(f"Assumed: {assumption}" for assumption in state.plan.assumptions),
        run.context.redactor.as_data(_history(state, state.order, SUMMARY_BUDGET, with_code=False)),
    )
