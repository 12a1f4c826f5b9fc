"""Classifies a failed action, and retries, installs, repairs, replans or asks."""

import asyncio
import re
from typing import Literal

from hdsp_agent.agent.execution.hazards import hazards_of
from hdsp_agent.agent.execution.permissions import authorize
from hdsp_agent.agent.execution.prechecks import kernel_lost
from hdsp_agent.agent.run import PauseRequired, Run
from hdsp_agent.analysis import package_for, read_code
from hdsp_agent.kernel.describe import output_text
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.commands import Choice
from hdsp_agent.protocol.events import (
    ActionFinished,
    ActionStarted,
    Paused,
    Remedy,
    RemedyChosen,
    ReplanStarted,
    Told,
)
from hdsp_agent.protocol.review import Hazard
from hdsp_agent.protocol.status import Pause
from hdsp_agent.protocol.text import clip
from hdsp_agent.state.progress import ActionRecord
from hdsp_agent.state.result import run_ended
from hdsp_agent.state.run_state import RunState
from hdsp_agent.tools.cells import CellAction
from hdsp_agent.tools.commands import CommandAction

ErrorClass = Literal[
    "transient", "missing_package", "code", "check", "stale_plan", "resource", "repeated", "long",
    "interrupted", "kernel_lost", "replay",
]  # fmt: skip

REMEDIES: dict[ErrorClass, Remedy] = {
    "transient": "retry",
    "missing_package": "install",
    "code": "repair",
    "check": "repair",
    "stale_plan": "adjust",
    "resource": "ask",
    "repeated": "ask",
    "long": "ask",
    "interrupted": "ask",
    "kernel_lost": "ask",
    "replay": "abort",
}

BACKOFF_SECONDS = (1, 3)
QUICK_SECONDS = 30
MIN_CONFIDENCE = 0.6
MAX_REPLANS = 3
PAUSE_AT = 5
_TRANSIENT = re.compile(
    r"^(Connection\w*Error|\w*Timeout(Error)?|RemoteDisconnected|IncompleteRead|BrokenPipeError):"
    r"|HTTP Error (429|50[234])|(429|50[234]) (Client|Server) Error|database is locked|Temporary failure"
)
_RESOURCE = re.compile(r"No space left on device|Disk quota exceeded|Read-only file system")
_MISSING = re.compile(r"^ModuleNotFoundError: No module named '(\w+)'$")


def choices_when_failed(*, in_a_plan: bool) -> list[Choice]:
    return ["retry", "skip", "replan", "abort"] if in_a_plan else ["retry", "abort"]


def confidence(state: RunState) -> float:
    """Each step since approval costs 0.1 for a failed check, a repair or a data warning, and 0.3 at most."""
    tenths = 10
    for step in state.done_steps:
        if step.id not in state.done_at_approval:
            progress = state.steps[step.id]
            checks = sum(
                not c.passed for action in progress.failures if action.end for c in action.end.checks
            )
            repairs = sum(a.start.call_id is not None for a in progress.actions) if progress.failures else 0
            ends = [action.end for action in progress.applied_actions if action.end]
            warnings = sum(len(change.warnings) for end in ends for change in end.data_changes)
            tenths -= min(checks + repairs + warnings, 3)
    return max(tenths, 0) / 10


def _lost_names(state: RunState, action: ActionRecord) -> set[str]:
    """Names that this step needs, and that an earlier step was to define until it was repaired."""
    lost: set[str] = set()
    for step in state.done_steps:
        final = state.steps[step.id].final
        if step.code and final and final.start.code != step.code:
            lost |= read_code(step.code).defines - read_code(final.start.code).defines
    return {name for name in lost if f"name '{name}' is not defined" in action.fault}


async def classify(run: Run, action: ActionRecord) -> ErrorClass:
    state, end = run.state, action.end
    assert end is not None
    progress, is_planned = state.steps[action.start.step_id], action.start.call_id is None
    if state.start.replay and not state.start.heal:
        return "replay"
    if end.status in ("interrupted", "kernel_lost"):
        return "interrupted" if end.status == "interrupted" else "kernel_lost"
    if action.took_long:
        return "long"
    if end.error_name == "CheckFailed":
        kind: ErrorClass = "check"
    elif _RESOURCE.search(end.error):
        return "resource"
    elif _MISSING.match(end.error) and not any(a.start.kind == "install" for a in progress.actions[-2:]):
        return "missing_package"
    elif is_planned and state.replans < MAX_REPLANS and _lost_names(state, action):
        return "stale_plan"
    elif is_planned and progress.retries < len(BACKOFF_SECONDS) and await _is_safe_to_retry(run, action):
        return "transient"
    else:
        kind = "code"
    alike = sum(a.start.call_id is None and a.fault == action.fault for a in progress.failures)
    return "repeated" if is_planned and alike % PAUSE_AT == 0 else kind


async def _is_safe_to_retry(run: Run, action: ActionRecord) -> bool:
    """A long cell, or one whose effects cannot be rolled back, is never repeated unasked."""
    if action.end is None or action.end.seconds > QUICK_SECONDS or not _TRANSIENT.search(action.end.error):
        return False
    code = action.start.code
    return not await hazards_of(run, CellAction(code) if action.start.kind == "cell" else CommandAction(code))


async def recover(run: Run, action: ActionRecord) -> None:
    state, step_id = run.state, action.start.step_id
    error_class = await classify(run, action)
    remedy = REMEDIES[error_class]
    if remedy == "install" and not await _install(run, action):
        remedy = "repair"
    if remedy == "retry":
        seconds = BACKOFF_SECONDS[state.steps[step_id].retries]
        run.note("notice", f"Step {step_id} hit a passing fault. Trying again in {seconds} s.")
        await asyncio.sleep(seconds)
    run.emit(RemedyChosen(action=action.id, error_class=error_class, remedy=remedy))
    if remedy == "abort":
        run.emit(run_ended(state, ""))
    elif remedy == "adjust":
        names = ", ".join(sorted(_lost_names(state, action)))
        reason = f"a repaired step no longer defines {names}. Adjust the remaining steps, and change no more."
        run.emit(ReplanStarted(reason=reason))
    elif remedy == "ask":
        run.emit(Paused(pause=_pause(run, action, error_class)))


def _pause(run: Run, action: ActionRecord, error_class: ErrorClass) -> Pause:
    step_id = action.start.step_id
    if error_class == "kernel_lost":
        return kernel_lost(run, step_id)
    choices = choices_when_failed(in_a_plan=run.state.plan is not None)
    detail = action.fault
    if error_class == "long":
        choices[0] = "continue"
        detail += (
            "\nIt ran for a long time, so its work is still there. Going on rolls it back and repairs it."
        )
    cut_off = error_class == "interrupted"
    return Pause(
        reason="interrupted" if cut_off else "stuck",
        title=f"Step {step_id} {'was cut off' if cut_off else 'failed'}",
        detail=detail,
        code=action.start.code,
        choices=choices,
        step_id=step_id,
    )


async def _install(run: Run, action: ActionRecord) -> bool:
    """Offer to install the missing package into the kernel's own environment."""
    missing = _MISSING.match(action.end.error if action.end else "")
    assert missing is not None
    package = package_for(missing[1])
    code = f"%pip install --quiet {package}"
    detail = f"{missing[1]} is missing. This installs the package {package} into the kernel's environment."
    try:
        await authorize(run, Hazard(kind="install", detail=detail, code=code, target=package))
    except AgentError:
        run.emit(Told(text=f"The package {package} may not be installed. Do without it."))
        return False
    number = len(run.state.actions) + 1
    run.emit(ActionStarted(action=number, step_id=action.start.step_id, kind="install", code=code))
    await run.log.flush()
    run.show_status(f"Installing {package}")
    done = await run.context.executor.run(code, lambda _: None)
    output = clip(output_text(done.outputs), 2000)
    worked = done.status == "ok"
    error = "" if worked else f"Installing {package} failed: {output[-300:]}"
    run.emit(ActionFinished(action=number, status="ok" if worked else "failed", output=output, error=error))
    run.note("notice" if worked else "warning", error or f"Installed {package}.")
    if worked:
        await run.context.executor.evaluate("str(__import__('importlib').invalidate_caches())")
    if not worked or action.start.call_id:
        run.emit(Told(text=f"{package} is now installed." if worked else f"Installing {package} failed."))
    return worked


def replan_if_unsure(run: Run) -> bool:
    state = run.state
    if state.start.replay or (score := confidence(state)) >= MIN_CONFIDENCE:
        return False
    reason = f"confidence fell to {score:.1f} after failed checks, repairs and data warnings."
    permit = f"unsure:{state.plan_version}"
    if permit in state.permits.granted:
        return False
    if state.replans < MAX_REPLANS:
        run.emit(ReplanStarted(reason=reason))
        return True
    choices: list[Choice] = ["continue", "replan", "abort"]
    title = f"The plan is in doubt after {state.replans} replans"
    raise PauseRequired(
        Pause(reason="stuck", title=title, detail=reason.capitalize(), choices=choices, permit=permit)
    )
