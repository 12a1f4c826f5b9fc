"""Does one thing to the user's world: log the intent, snapshot, act, verify, report, roll back a failure."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from hdsp_agent.agent.execution import checks, prechecks
from hdsp_agent.agent.execution.reports import ActionResult, conclude
from hdsp_agent.agent.execution.undo import roll_back, snapshot_key
from hdsp_agent.agent.run import Run
from hdsp_agent.analysis import read_code, read_command
from hdsp_agent.editing import unified_diff
from hdsp_agent.files.command_report import describe_command
from hdsp_agent.files.history import Checkpoint
from hdsp_agent.files.shell import run_command
from hdsp_agent.files.validate import validate_cell, validate_files
from hdsp_agent.files.workspace import PendingWrite
from hdsp_agent.kernel.describe import describe_outputs, has_figure, images_of, output_text
from hdsp_agent.kernel.executors.base import KernelLost
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.cells import CellChange, CellMark
from hdsp_agent.protocol.events import ActionKind, ActionStarted
from hdsp_agent.protocol.evidence import FileChange, Output
from hdsp_agent.protocol.plan import Check, Step
from hdsp_agent.protocol.text import one_line
from hdsp_agent.state.progress import ActionRecord
from hdsp_agent.tools.writing import CellIntent, CommandIntent, Intent

MAX_FILE_DIFFS = 5

Claim = Callable[[list[FileChange], bool], list[FileChange]]
"""Picks an action's own changes, given whether it went well, when several commands run at once."""


@dataclass
class _Doing:
    run: Run
    step: Step
    start: ActionStarted
    checks: list[Check]
    result: ActionResult = field(default_factory=ActionResult)


def code_of(intent: Intent) -> str:
    if isinstance(intent, CellIntent):
        return intent.code
    return intent.command if isinstance(intent, CommandIntent) else intent.path


def _kind(intent: Intent) -> ActionKind:
    if isinstance(intent, CellIntent):
        return "cell" if intent.runs else "cell_edit"
    return "command" if isinstance(intent, CommandIntent) else "file"


def _files_at_stake(step: Step, intent: Intent) -> list[str]:
    if isinstance(intent, PendingWrite):
        return [intent.path]
    facts = read_code(intent.code) if isinstance(intent, CellIntent) else read_command(intent.command)
    return [*step.named_files, *facts.writes, *facts.strings]


async def perform(
    run: Run, step: Step, intent: Intent, call_id: str | None = None, claim: Claim | None = None
) -> ActionRecord:
    """A cell, or the plan's own command, is an attempt at the step and is held to its checks."""
    kind, kernel = _kind(intent), ""
    if kind == "cell":  # Only commands run at once, so no other action can take the next number.
        key = snapshot_key(run, len(run.state.actions) + 1)
        kernel = await prechecks.snapshot_same_kernel(run, step, key, code_of(intent), is_planned=not call_id)
    checkpoint = await asyncio.to_thread(lambda: run.context.history.begin(_files_at_stake(step, intent)))
    number = len(run.state.actions) + 1
    start = ActionStarted(
        action=number, step_id=step.id, kind=kind, code=code_of(intent), call_id=call_id, kernel=kernel
    )
    if isinstance(intent, CellIntent):
        start.previous = intent.replaces
        start.cell_id = intent.replaces.id if intent.replaces else f"{run.state.id[-6:]}-{number}"
    is_aside = bool(step.code and start.previous and start.cell_id != step.cell_id)
    is_attempt = (kind == "cell" and not is_aside) or call_id is None
    doing = _Doing(run, step, start, checks.runnable(run, step) if is_attempt else [])
    run.emit(start)
    await _see_through(doing, intent, checkpoint, claim)
    action = run.state.actions[number]
    if action.succeeded and (is_attempt or run.state.plan is None):
        if not run.state.steps[step.id].is_failing:
            run.emit(checks.finished(run, step, doing.result.checks))
    elif doing.result.status == "failed" and not action.took_long:
        await roll_back(run, [action])
    return action


async def _see_through(doing: _Doing, intent: Intent, checkpoint: Checkpoint, claim: Claim | None) -> None:
    """Whatever happens, Stop included, the log gets the action's end and the files that it changed."""
    run, result, started = doing.run, doing.result, time.monotonic()

    async def note_files() -> None:
        changes = await asyncio.to_thread(run.context.history.changes, checkpoint)
        result.files = claim(changes, result.status == "ok") if claim else changes

    try:
        await run.log.flush()
        await _act(doing, intent)
        await note_files()
        if result.status == "ok":
            await _verify(doing)
    except KernelLost as lost:
        result.fail("kernel_lost", "KernelLost", lost.message)
    except AgentError as error:
        # No repair can mend a log that has no room for the intent.
        result.fail("interrupted" if error.code == "storage" else "failed", error.code, str(error))
    except asyncio.CancelledError:
        result.fail("interrupted", "Stopped", "Stopped by the user. The code may have partly run.")
        raise
    except Exception as error:
        result.fail(
            "interrupted", type(error).__name__, "HDSP Agent hit a bug. The code may have partly run."
        )
        raise
    finally:
        if result.files is None:
            await note_files()
        run.show_status("")
        run.emit(conclude(run, doing.start, result, time.monotonic() - started))


async def _act(doing: _Doing, intent: Intent) -> None:
    if isinstance(intent, CommandIntent):
        await _run_command(doing, intent)
    elif isinstance(intent, PendingWrite):
        await _write_file(doing, intent)
    else:
        _place_cell(doing, intent)
        if intent.runs:
            await _run_cell(doing, intent.code)


def _place_cell(doing: _Doing, intent: CellIntent) -> None:
    run, cell_id = doing.run, doing.start.cell_id or ""
    if old := intent.replaces:
        run.context.desk.cells_read[cell_id] = intent.code
        doing.result.diff = unified_diff(old.source, intent.code, f"cell {cell_id}")
        run.change_cell(CellChange(op="source", cell_id=cell_id, source=intent.code, expected=old.source))
        return
    mark = CellMark(run_id=run.state.id, step_id=doing.step.id)
    after = _anchor(run, doing.start.action)
    run.change_cell(
        CellChange(op="insert", cell_id=cell_id, after=after, source=intent.code, mark=mark, running=True)
    )


def _anchor(run: Run, number: int) -> str | None:
    """New cells follow the run's latest new cell, or else the prompt."""
    for action in reversed(run.state.actions.values()):
        if action.id < number and action.start.cell_id and not (action.start.previous or action.undone):
            return action.start.cell_id
    start = run.state.start
    focus = start.request.focus
    return start.prompt_cell.id if start.prompt_cell else focus.cell_id if focus else None


async def _run_cell(doing: _Doing, code: str) -> None:
    run, result, desk = doing.run, doing.result, doing.run.context.desk
    shown = CellChange(op="outputs", cell_id=doing.start.cell_id or "")

    def follow(outputs: list[Output]) -> None:
        shown.outputs, run.live.output = outputs, output_text(outputs)[-2000:]
        run.show(shown.model_copy(update={"running": True}))

    try:
        execution = await run.context.executor.run(code, follow)
        shown.outputs, shown.execution_count = execution.outputs, execution.execution_count
    finally:
        run.change_cell(shown)
        result.output = output_text(shown.outputs)
        result.told = describe_outputs(shown.outputs, share_values=desk.share_values)
    result.drew = has_figure(execution.outputs)
    if execution.status == "kernel_lost":
        raise KernelLost
    if execution.status == "interrupted":
        result.fail("interrupted", "Interrupted", "The cell was interrupted, and may have partly run.")
    elif execution.status == "error":
        result.fail(
            "failed", execution.error_name, f"{execution.error_name}: {execution.error_value}", told=True
        )
    elif result.drew and desk.share_values and doing.start.call_id and run.state.plan is None:
        run.plots[doing.start.action] = await asyncio.to_thread(images_of, execution.outputs)


async def _run_command(doing: _Doing, intent: CommandIntent) -> None:
    run, result, desk = doing.run, doing.result, doing.run.context.desk

    def follow(text: str) -> None:
        run.live.output = result.output = text
        run.show()

    if desk.remote:
        message = "A command would run on the Jupyter server, not on the machine of this remote kernel."
        raise AgentError("remote_kernel", message, "Run it in a cell, as `!command`.")
    env = run.command_environment()
    done = await run_command(
        intent.command, cwd=desk.workspace.cwd, env=env, timeout=intent.seconds, on_output=follow
    )
    result.output = done.stdout + done.stderr
    result.told = describe_command(done, share_values=desk.share_values)
    if done.exit_status is None:
        result.fail("failed", "CommandTimeout", f"The command was ended after {intent.seconds:g} s.")
    elif done.exit_status:
        last = one_line((done.stderr.strip() or done.stdout.strip()).rpartition("\n")[2], 150)
        result.fail("failed", "CommandFailed", f"Exit status {done.exit_status}: {last}", told=True)


async def _write_file(doing: _Doing, pending: PendingWrite) -> None:
    desk = doing.run.context.desk
    # Shielded, so that Stop cannot look for changed files while the write is still under way.
    writing = asyncio.ensure_future(asyncio.to_thread(desk.workspace.commit, pending))
    try:
        desk.files_read[pending.path] = await asyncio.shield(writing)
    finally:
        await asyncio.wait([writing])
    doing.result.diff = pending.diff
    doing.result.told = f"{'Created' if pending.before is None else 'Edited'} {pending.path}."


async def _verify(doing: _Doing) -> None:
    run, result = doing.run, doing.result
    asserted = []
    if doing.start.kind == "cell" or any(check.kind == "assert" for check in doing.checks):
        evidence = await checks.look(run, snapshot_key(run, doing.start.action), doing.checks)
        asserted, result.data_changes = evidence.checks, evidence.data_changes
    files = run.state.steps[doing.step.id].file_changes + (result.files or [])
    result.checks = await checks.judge(run, doing.checks, asserted, files, result.output, drew=result.drew)
    if doing.start.kind == "cell" and doing.start.call_id:
        result.checks += checks.only_looks(doing.step, doing.start.code, result.files or [])
    modified = [c for c in result.files or [] if c.kind == "modified" and doing.start.kind != "file"]
    for change in modified[:MAX_FILE_DIFFS]:
        if diff := await asyncio.to_thread(run.context.history.diff, change):
            result.file_diffs[change.path] = diff
    edited = doing.start.previous if doing.start.kind == "cell_edit" else None
    if edited and edited.cell_type == "code" and run.context.desk.probe.available:
        result.lint += validate_cell(doing.start.code)
    if result.files:
        workspace, history = run.context.desk.workspace, run.context.history
        for found in await validate_files(workspace, result.files, history.content_before):
            if found.label.endswith(" parses"):
                result.checks.append(found)
            elif not found.passed:
                # The file may have had these findings before, so they warn but do not fail the step.
                result.lint.append(found)
    if failed := [check for check in result.checks if not check.passed]:
        result.fail(
            "failed", "CheckFailed", f"Check failed: {failed[0].label}. {failed[0].detail}".strip(), told=True
        )
