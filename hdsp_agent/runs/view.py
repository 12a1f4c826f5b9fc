"""Computes what every front end draws."""

from collections.abc import Iterator
from typing import Literal

from hdsp_agent.agent.context import request_text
from hdsp_agent.agent.progress import Action, StepProgress
from hdsp_agent.agent.record import Record
from hdsp_agent.agent.result import repairs, result_of, status_of
from hdsp_agent.agent.run import Run
from hdsp_agent.editing import unified_diff
from hdsp_agent.protocol.messages import Usage
from hdsp_agent.protocol.plan import Step
from hdsp_agent.protocol.status import Ending
from hdsp_agent.protocol.text import count, one_line
from hdsp_agent.protocol.view import ChangeView, CheckView, PlanView, RunView, StepView
from hdsp_agent.runs import offers
from hdsp_agent.runs.drafts import draft_of

MAX_ENTRIES = 200
OUTPUT_TAIL = 1200
_ENDINGS: dict[Ending, str] = {
    "completed": "Done",
    "failed": "Failed",
    "cancelled": "Stopped",
    "limit_reached": "Stopped at a limit",
}


def _dollars(cost: float | None) -> str:
    if cost is None:
        return "cost unknown"
    return f"${cost:.2f}" if cost >= 0.1 or cost == 0 else f"${max(cost, 0.0001):.4f}"


def meter(usage: Usage) -> str:
    if not usage.requests:
        return ""
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    tokens = count(usage.tokens, "token") + cached
    return " · ".join([count(usage.requests, "iteration"), tokens, _dollars(usage.cost)])


def _describe(action: Action | None) -> str:
    if action is None:
        return ""
    code = one_line(action.start.code.strip().partition("\n")[0], 60)
    verbs = {
        "file": f"Write {code}",
        "command": f"Run {code}",
        "cell_edit": f"Edit cell {action.start.cell_id}",
    }
    return verbs.get(action.start.kind, code.lstrip("# "))


def _changes(record: Record, progress: StepProgress, *, settled: bool) -> Iterator[ChangeView]:
    for action in progress.actions:
        if action.succeeded and action.end:
            change = ChangeView(
                id=action.id,
                target=f"cell {action.start.cell_id}" if action.start.cell_id else action.start.code,
                diff=action.end.diff,
                state="rejected" if action.undone else "accepted" if action.accepted else "applied",
            )
            # What code did to a file goes only with that code, so it has no Reject of its own.
            for path, diff in action.end.file_diffs.items():
                yield change.model_copy(update={"target": path, "diff": diff})
            if change.diff:
                yield change.model_copy(
                    update={"offers": offers.for_change(record, action) if settled else []}
                )


def _checks(step: Step, progress: StepProgress) -> list[CheckView]:
    judged = {check.label: CheckView(**check.model_dump()) for check in progress.checks}
    planned = [judged.pop(check.label, CheckView(label=check.label)) for check in step.checks]
    return [*planned, *judged.values()]


def _step(run: Run, step: Step, *, running: bool, settled: bool) -> StepView:
    record, proposal = run.record, run.record.proposal
    progress = record.steps[step.id]
    latest = progress.actions[-1] if progress.actions else None
    acting = latest if latest and latest.end is None else None
    shown = acting or progress.final or (latest if record.plan is None else None)
    code = shown.start.code if shown and shown.runs_code else step.code or step.command or ""
    is_command = shown.start.kind == "command" if shown else step.command is not None
    ends = [action.end for action in progress.actions if action.end]
    cell = next((action for action in reversed(progress.standing) if action.start.cell_id), None)
    is_open = not progress.finish and proposal is not None
    view = StepView(
        id=step.id,
        description=(step.description or _describe(shown)) + (f" (role: {step.role})" if step.role else ""),
        status="running" if running or acting else "undone" if progress.undone else progress.status,
        note=step.note,
        depends_on=record.dependencies.get(step.id, []),
        code=code,
        language="bash" if is_command else run.lent.executor.language if run.lent else "python",
        cell_id=cell.start.cell_id if cell else step.cell_id,
        checks=_checks(step, progress),
        data_changes=[c for a in progress.standing if a.end for c in a.end.data_changes],
        repairs=repairs(record, step.id),
        changes=list(_changes(record, progress, settled=settled)),
        output=run.live.output if acting else shown.end.output if shown and shown.end else "",
        seconds=sum(end.seconds for end in ends) if ends else None,
        usage=progress.usage,
    )
    view.output = run.mask_keys(view.output)[-OUTPUT_TAIL:]
    if proposal and is_open:
        view.findings = [finding for finding in proposal.review.findings if finding.step_id == step.id]
        view.hazards = proposal.review.hazards.get(step.id, [])
        if step.cell_id and step.code:
            view.diff = unified_diff(proposal.cells.get(step.cell_id, ""), step.code, f"cell {step.cell_id}")
    return view


def step_view(run: Run, step_id: str) -> StepView:
    step = next(step for step in run.record.shown_steps() if step.id == step_id)
    return _step(run, step, running=False, settled=False)


def _steps(run: Run, *, settled: bool) -> list[StepView]:
    record = run.record
    current = record.current_step() if record.state == "executing" else None
    views = [
        _step(run, step, running=current is not None and step.id == current.id, settled=settled)
        for step in record.shown_steps()
    ]
    standing = {name for name, step in record.steps.items() if step.standing} if settled else set()
    dependents: dict[str, set[str]] = {}
    for step in reversed(record.order):
        for needed in record.dependencies[step.id]:
            dependents.setdefault(needed, set()).update({step.id}, dependents.get(step.id, ()))
    for position, view in enumerate(views):
        if view.id in standing:
            view.offers = offers.for_step(
                record, view.id, position, len(dependents.get(view.id, set()) & standing)
            )
    return views


def _plan(record: Record) -> PlanView | None:
    if record.proposal is None:
        return None
    review = record.proposal.review
    estimate, ids = review.estimate, {step.id for step in record.order}
    return PlanView(
        version=record.plan_version,
        plan=record.proposal.plan,
        editable=record.state == "awaiting_approval",
        risk=review.risk,
        findings=[finding for finding in review.findings if finding.step_id not in ids],
        passed=review.passed,
        estimate=f"{count(estimate.requests, 'more request')} · about {count(estimate.tokens, 'token')} · "
        + _dollars(estimate.cost),
        changes=record.proposal.changes,
    )


def _headline(run: Run) -> str:
    record = run.record
    if record.end:
        if run.is_reviewing:
            return run.live.status
        is_undone = any(step.undone for step in record.steps.values()) and not record.standing()
        return "Undone" if is_undone else _ENDINGS[record.end.status]
    if record.pause:
        return "Paused"
    if record.state in ("awaiting_approval", "clarifying"):
        return "Waiting for your " + ("answer" if record.state == "clarifying" else "approval")
    if run.live.status:
        return run.live.status
    if record.state == "executing" and record.plan and record.current_step():
        finished = sum(record.steps[step.id].finish is not None for step in record.order)
        return f"Running step {finished + 1} of {len(record.order)}"
    return "Working"


def _phase(record: Record) -> Literal["plan", "review", "execute", "done"]:
    if record.end:
        return "done"
    if record.state == "awaiting_approval" or record.gate_question:
        return "review"
    return "execute" if record.last_working == "executing" else "plan"


def view_of(run: Run) -> RunView:
    record, result = run.record, result_of(run.record)
    status = status_of(record)
    return RunView(
        run_id=record.id,
        revision=run.revision,
        prompt=request_text(run),
        mode=record.request.mode,
        notebook=record.notebook,
        state=record.state,
        status=status or "running",
        phase=_phase(record),
        headline=_headline(run),
        busy=status is None or run.is_reviewing,
        entries=record.entries[-MAX_ENTRIES:],
        draft=draft_of(run.live),
        questions=offers.questions(record),
        plan=_plan(record),
        steps=_steps(run, settled=record.end is not None and not run.is_reviewing),
        pause=record.pause,
        summary=record.end.summary if record.end else "",
        verification=result.verification,
        outcomes=record.outcomes,
        files_created=result.files_created,
        files_modified=result.files_modified,
        files_deleted=result.files_deleted,
        commands_run=result.commands_run,
        usage=result.usage,
        meter=meter(result.usage),
        offers=offers.for_run(record, busy=run.is_reviewing),
    )
