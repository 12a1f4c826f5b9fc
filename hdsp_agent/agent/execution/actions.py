"""The one path that every action takes: authorize, snapshot, log, execute, check, and roll back a failure."""

import asyncio
import time
from collections.abc import Callable

from hdsp_agent.agent.execution import checks, prechecks
from hdsp_agent.agent.execution.permissions import authorize
from hdsp_agent.agent.execution.reports import action_finished
from hdsp_agent.agent.execution.undo import roll_back, snapshot_key
from hdsp_agent.agent.run import Run
from hdsp_agent.files.validate import validate_files
from hdsp_agent.kernel.executors.base import KernelLost
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.events import ActionStarted
from hdsp_agent.protocol.evidence import FileChange
from hdsp_agent.protocol.plan import Step
from hdsp_agent.state.progress import ActionRecord
from hdsp_agent.tools.action import Action, ActionResult

MAX_FILE_DIFFS = 5

Claim = Callable[[list[FileChange], bool], list[FileChange]]
"""Picks an action's own changes, given whether it succeeded, when several commands run at once."""


async def perform(
    run: Run,
    step: Step,
    action: Action,
    *,
    call_id: str | None = None,
    is_attempt: bool = True,
    claim: Claim | None = None,
) -> ActionRecord:
    """`call_id` names the model's call, and is None for the plan's own code.

    An attempt is meant to complete the step, so it is held to the step's checks.
    """
    state, context, result = run.state, run.context, ActionResult()
    await authorize(run, action, step, call_id)
    kernel = ""
    if action.kind == "cell":  # Only commands run at once, so no other action can take the next number.
        key = snapshot_key(run, len(state.actions) + 1)
        kernel = await prechecks.snapshot_same_kernel(run, step, key, action.code, is_planned=not call_id)
    named = [
        *(step.named_files if action.kind != "file" else []),
        *action.facts.writes,
        *action.facts.strings,
    ]
    checkpoint = await asyncio.to_thread(context.history.begin, named)
    start, started = _log_start(run, step, action, call_id, kernel), time.monotonic()

    async def find_file_changes() -> None:
        changes = await asyncio.to_thread(context.history.changes, checkpoint)
        result.files = claim(changes, result.status == "ok") if claim else changes

    try:
        await run.log.flush()
        await action.execute(context, run, start, result)
        await find_file_changes()
        if result.status == "ok":
            await _verify(run, step, start, result, is_attempt=is_attempt)
    except KernelLost as lost:
        result.fail("kernel_lost", "KernelLost", lost.message)
    except AgentError as error:
        # No repair can help when the log cannot be written.
        result.fail("interrupted" if error.code == "storage" else "failed", error.code, str(error))
    except asyncio.CancelledError:
        result.fail("interrupted", "Stopped", "Stopped by the user. The code may have partly run.")
        raise
    except Exception as error:
        result.fail(
            "interrupted", type(error).__name__, "HDSP Agent hit a bug. The code may have partly run."
        )
        raise
    finally:  # Even after Stop, the log gets the action's end and the files that it changed.
        if result.files is None:
            await find_file_changes()
        run.show_status("")
        run.emit(action_finished(run, start, result, time.monotonic() - started))

    record = state.actions[start.action]
    if result.status == "failed" and not record.took_long:
        await roll_back(run, [record])
    elif record.succeeded and call_id and state.plan is None:
        run.plots[record.id] = await context.redactor.images(result.outputs)
    return record


def _log_start(run: Run, step: Step, action: Action, call_id: str | None, kernel: str) -> ActionStarted:
    number, old = len(run.state.actions) + 1, action.replaced_cell
    start = ActionStarted(
        action=number,
        step_id=step.id,
        kind=action.kind,
        code=action.code,
        call_id=call_id,
        cell_id=old.id if old else f"{run.state.id[-6:]}-{number}" if action.kind == "cell" else None,
        previous=old,
        kernel=kernel,
    )
    run.emit(start)
    return start


async def _verify(
    run: Run, step: Step, start: ActionStarted, result: ActionResult, *, is_attempt: bool
) -> None:
    context, changed = run.context, result.files or []
    wanted = checks.runnable(context, step) if is_attempt else []
    files = run.state.steps[step.id].file_changes + changed
    snapshot = snapshot_key(run, start.action) if start.kind == "cell" else ""
    evidence = await checks.evaluate(context, wanted, files, result.output, result.outputs, snapshot)
    result.checks, result.data_changes = evidence.checks, evidence.data_changes
    if is_attempt and start.call_id:
        result.checks += checks.repair_does_the_work(step, start.code, changed)
    for change in [c for c in changed if c.kind == "modified" and start.kind != "file"][:MAX_FILE_DIFFS]:
        if diff := await asyncio.to_thread(context.history.diff, change):
            result.file_diffs[change.path] = diff
    if changed:
        for found in await validate_files(context.workspace, changed, context.history.content_before):
            if found.label.endswith(" parses"):
                result.checks.append(found)
            elif not found.passed:
                # The file may have had these findings before, so they warn but do not fail the step.
                result.lint.append(found)
    if failed := next((check for check in result.checks if not check.passed), None):
        error = f"Check failed: {failed.label}. {failed.detail}".strip()
        result.fail("failed", "CheckFailed", error, quotes_data=True)
