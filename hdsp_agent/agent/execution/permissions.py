"""Risky actions wait for a person, in every mode and despite `--yes`."""

import asyncio
import contextlib
import glob
import hashlib
import os
import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import get_args

from hdsp_agent.agent.execution.actions import code_of
from hdsp_agent.agent.execution.prechecks import facts_of
from hdsp_agent.agent.run import PauseRequired, Run
from hdsp_agent.analysis import code_hazards, command_hazards, read_code, read_command, relevant_cells
from hdsp_agent.files.encoding import read_text
from hdsp_agent.files.workspace import PendingWrite
from hdsp_agent.plans import code_risk
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.commands import Choice
from hdsp_agent.protocol.events import DestructiveAttempt
from hdsp_agent.protocol.plan import Risk, Step
from hdsp_agent.protocol.review import Hazard
from hdsp_agent.protocol.status import Pause
from hdsp_agent.state.progress import Thread
from hdsp_agent.tools.writing import UNASKED_SECONDS, CellIntent, CommandIntent, Intent

BURST = 3
_SCRIPT = re.compile(
    r"""(?:\b(?:python[\d.]*|bash|sh|source)|%run)\s+(?:-\S+\s+)*["']?([^\s"']+\.(?:py|sh))\b"""
)
_DESTRUCTIVE = ("delete_data", "overwrite_data", "delete_cell", "sql", "git")


class DestructiveRetryLimit(Exception):
    """Ends the run."""


def user_files(run: Run) -> Callable[[str], bool]:
    """Makes a blocking test: does a path, folder or glob cover something that the run did not make?"""
    cwd, state = run.context.desk.workspace.cwd, run.state
    made = [path for path, fate in state.file_fates().items() if fate == "created"]
    ours = {os.path.normpath(cwd / path) for path in [*made, *state.start.may_overwrite]}

    def is_theirs(path: str) -> bool:
        if os.path.isdir(path) and any(file.startswith(path + os.sep) for file in ours):
            return any(os.path.join(at, name) not in ours for at, _, names in os.walk(path) for name in names)
        return path not in ours

    def is_user_file(path: str) -> bool:
        if remote := run.context.desk.remote:
            return any(os.path.normpath(cwd / file) not in ours for file in remote.covered_by(path))
        with contextlib.suppress(OSError, ValueError):
            path = os.path.expanduser(path)
            exact = [path] if os.path.lexists(cwd / path) else []
            found = exact or islice(glob.iglob(path, root_dir=cwd, recursive=True, include_hidden=True), 1000)
            return any(is_theirs(os.path.normpath(cwd / each)) for each in found)
        return False

    return is_user_file


async def users_cells(run: Run) -> list[str]:
    """They hold paths, aliases and functions that the agent's code may use."""
    if run.users_cells[0] != run.state.wait_id:
        ours = {action.start.cell_id for action in run.state.actions.values() if not action.start.previous}
        cells = [cell for cell in await run.context.notebook.cells() if cell.id not in ours]
        run.users_cells = run.state.wait_id, [cell.source for cell in cells if cell.cell_type == "code"]
    return run.users_cells[1]


def _in_own_scripts(run: Run, code: str, is_user_file: Callable[[str], bool]) -> list[Hazard]:
    """Writing a script is harmless, so what it does is judged when it is run."""
    written, found = run.state.file_fates(), []
    for path in dict.fromkeys(map(os.path.normpath, _SCRIPT.findall(code))):
        with contextlib.suppress(AgentError, OSError):
            if path in written:
                text = read_text(run.context.desk.workspace.resolve(path))
                language = "python" if path.endswith(".py") else "sh"
                found += code_hazards(text, is_user_file=is_user_file, language=language)
    return found


async def hazards_in(run: Run, intent: Intent) -> list[Hazard]:
    if isinstance(intent, PendingWrite):
        return []
    if isinstance(intent, CellIntent) and intent.replaces and not intent.code.strip():
        cell = intent.replaces
        return [Hazard(kind="delete_cell", detail="Empties a cell", code=cell.source, target=cell.id)]
    if isinstance(intent, CellIntent) and not intent.runs:
        return []
    code, language = code_of(intent), run.context.executor.language
    earlier = [
        *await users_cells(run),
        *(a.start.code for a in run.state.standing() if a.start.kind == "cell"),
    ]

    def read() -> list[Hazard]:
        is_user_file = user_files(run)
        if isinstance(intent, CommandIntent):
            found = command_hazards(code, is_user_file=is_user_file)
        else:
            context = relevant_cells(earlier, code) if language == "python" else []
            found = code_hazards(code, is_user_file=is_user_file, language=language, earlier=context)
        return found + _in_own_scripts(run, code, is_user_file)

    return await asyncio.to_thread(read)


def require_permission(run: Run, hazards: list[Hazard], code: str, planned: Step | None = None) -> None:
    """Returns only if every hazard is allowed. A model can be told no; a planned step can be skipped."""
    permits, settings = run.state.permits, run.context.settings
    if denied := [hazard for hazard in hazards if hazard.kind in settings.deny_actions]:
        message = f"{denied[0].detail}: the settings forbid this kind of action ({denied[0].kind})."
        if planned is None:
            raise AgentError("denied", message, "Find another way, or say that it cannot be done.")
        ways: list[Choice] = ["skip", "replan", "abort"]
        raise PauseRequired(Pause(reason="risky", title=message, code=code, choices=ways, step_id=planned.id))
    allowed = {*settings.allow_actions, *permits.kinds}
    unasked = [h for h in hazards if h.kind not in allowed and h.permit not in permits.granted]
    if not unasked:
        return
    if planned is None and any(hazard.permit in permits.declined for hazard in unasked):
        raise _declined()
    pause = Pause(
        reason="risky",
        title="This needs your permission",
        detail="\n".join(dict.fromkeys(hazard.detail for hazard in unasked)),
        code=code,
        choices=["allow", "allow_kind", "skip" if planned else "decline", "abort"],
        step_id=planned.id if planned else None,
        hazards=unasked,
    )
    raise PauseRequired(pause)


def _declined() -> AgentError:
    return AgentError(
        "declined", "The user declined this, and nothing was done.", "Do not try it another way."
    )


async def clear_model_intent(run: Run, step: Step, thread: Thread, intent: Intent, key: str) -> None:
    state, code = run.state, code_of(intent)
    hazards = await hazards_in(run, intent)
    is_destructive = any(hazard.kind in _DESTRUCTIVE for hazard in hazards)
    if is_destructive and thread.faults and key not in state.permits.destructive_calls:
        run.emit(DestructiveAttempt(call_id=key))
        if len(state.permits.destructive_calls) >= BURST:
            raise DestructiveRetryLimit(
                f"Stopped: the model answered errors with {BURST} destructive attempts."
            )
    require_permission(run, hazards, code)
    reasons = [] if hazards else await asyncio.to_thread(_beyond_the_plan, run, step, intent)
    if isinstance(intent, CommandIntent) and intent.seconds > UNASKED_SECONDS:
        reasons.append(f"The command may run for {intent.seconds:g} s.")
    shown = intent.diff if isinstance(intent, PendingWrite) else code
    permit = hashlib.sha256(f"{reasons}{shown}".encode(errors="replace")).hexdigest()
    if reasons and permit in state.permits.declined:
        raise _declined()
    if reasons and permit not in state.permits.granted:
        choices: list[Choice] = ["allow", "decline", "abort"]
        title, detail = "This needs your permission", "\n".join(reasons)
        raise PauseRequired(
            Pause(reason="risky", title=title, detail=detail, code=shown, choices=choices, permit=permit)
        )


def _beyond_the_plan(run: Run, step: Step, intent: Intent) -> list[str]:
    """How a repair would go further than what the user approved."""
    proposal = run.state.proposal
    if proposal is None or not (step.code or step.command):
        return []
    if isinstance(intent, CellIntent) and intent.replaces and intent.replaces.id not in proposal.cells:
        return [f"The repair changes cell {intent.replaces.id}, which the plan does not."]
    risk: Risk = "low"
    writes = [code_of(intent)]
    if not isinstance(intent, PendingWrite):
        facts = (read_code if isinstance(intent, CellIntent) else read_command)(code_of(intent))
        risk, writes = code_risk([], facts), list(facts.writes)
    cwd = run.context.desk.workspace.cwd
    named = [path for each in proposal.plan.steps for path in [*each.named_files, *facts_of(each).writes]]
    planned = [Path(os.path.normpath(cwd / path)) for path in [*named, *run.state.file_fates()]]
    outside = [
        path
        for path in writes
        if not any(Path(os.path.normpath(cwd / path)).is_relative_to(p) for p in planned)
    ]
    if outside:
        return [f"The repair writes {', '.join(outside)}, which the plan does not name."]
    order = get_args(Risk)
    if order.index(risk) > order.index(proposal.review.risk):
        return [f"The repair raises the risk from {proposal.review.risk} to {risk}."]
    return []
