"""Undoes actions: their variables, their files and their cells."""

import asyncio
from fnmatch import fnmatch
from pathlib import PurePath

from hdsp_agent.agent.run import Run
from hdsp_agent.analysis import read_code, read_command
from hdsp_agent.kernel.executors.base import KernelLost
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.events import ActionsUndone, Told
from hdsp_agent.protocol.evidence import FileChange, Restoration
from hdsp_agent.protocol.text import clip, count
from hdsp_agent.state.progress import ActionRecord
from hdsp_agent.state.run_state import RunState
from hdsp_agent.tools.registry import ACTIONS


def snapshot_key(run: Run, action: int) -> str:
    return f"{run.state.id}:{action}"


def undoable(state: RunState, step_id: str | None = None) -> list[ActionRecord]:
    """The steps that depend on one go with it, so that the notebook still runs from top to bottom."""
    steps = state.with_dependents(step_id) if step_id else state.steps
    found = [
        action
        for name in steps
        for action in state.steps[name].applied_actions
        if action.start.kind != "install"
    ]
    return sorted(found, key=lambda action: action.id)


async def _live_keys(run: Run, actions: list[ActionRecord]) -> list[str]:
    """The snapshots of those cells that ran since the kernel last started."""
    cells = [action for action in actions if action.start.kind == "cell"]
    try:
        token = (await run.context.probe.identity()).token if cells else ""
    except KernelLost:
        return []
    return [snapshot_key(run, action.id) for action in cells if action.kernel == token]


async def _restore(
    run: Run, actions: list[ActionRecord], keys: list[str], changes: list[FileChange], *, by_person: bool
) -> Restoration:
    variables = await run.context.probe.restore(keys) if keys else Restoration()
    files = await asyncio.to_thread(run.context.history.restore, changes) if changes else Restoration()
    for path in files.restored:
        run.context.files_read.pop(path, None)
    left = variables.not_restored | files.not_restored
    for action in reversed(actions):
        stays = ACTIONS[action.start.kind].undo(run.context, run, action.start)
        left |= stays if by_person else {}
    run.emit(ActionsUndone(actions=[action.id for action in actions], by_person=by_person))
    return Restoration(restored=variables.restored + files.restored, not_restored=left)


def _shortfall(outcome: Restoration) -> str:
    return clip(
        "; ".join(f"{name} ({reason.rstrip('.')})" for name, reason in outcome.not_restored.items()), 1500
    )


def _is_its_own(state: RunState, action: ActionRecord, path: str) -> bool:
    """A file that the attempt does not name may be one that the user saved while it ran."""
    code = action.start.code
    facts = read_command(code) if action.start.kind == "command" else read_code(code)
    declared = [name for step in state.order if step.id == action.start.step_id for name in step.named_files]
    patterns = [PurePath(name).as_posix() for name in [*declared, *facts.writes] if name != "*"]
    return PurePath(path).name in code or any(fnmatch(path, p) or path.startswith(f"{p}/") for p in patterns)


async def roll_back(run: Run, actions: list[ActionRecord], *, after_a_wait: bool = False) -> None:
    """Undo failed attempts, so that their half-done work is not done twice."""
    keys, left = await _live_keys(run, actions), {}
    if after_a_wait and keys and (changed := await run.context.probe.conflicts(keys)):
        keys, left = [], {"its variables": f"you have changed {', '.join(changed)} since"}
    changes = []
    for action in actions:
        for change in action.file_changes:
            if _is_its_own(run.state, action, change.path):
                changes.append(change)
            else:
                left[change.path] = f"it was {change.kind} meanwhile, but the attempt does not name it"
    outcome = await _restore(run, actions, keys, changes, by_person=False)
    outcome.not_restored |= left
    if outcome.not_restored:
        text = f"Not rolled back after the failed attempt: {_shortfall(outcome)}."
        run.note("warning", text)
        run.emit(Told(text=run.context.redactor.mask(text)))


async def roll_back_pending(run: Run) -> None:
    """An attempt that was cut off, or took long, stays until the user has chosen how to go on."""
    if left := [a for a in run.state.applied_actions() if a.failed and a.start.kind != "install"]:
        await roll_back(run, left, after_a_wait=True)


async def _conflicts(run: Run, actions: list[ActionRecord], keys: list[str]) -> list[str]:
    left = {action.start.cell_id: action.start.code for action in actions if action.start.cell_id}
    cells = await run.context.notebook.cells() if left else []
    changes = [change for action in actions for change in action.file_changes]
    return [
        *(f"the cell {cell.id}" for cell in cells if left.get(cell.id, cell.source) != cell.source),
        *(f"the file {path}" for path in await asyncio.to_thread(run.context.history.conflicts, changes)),
        *(f"the variable {name}" for name in (await run.context.probe.conflicts(keys) if keys else [])),
    ]


async def undo(run: Run, actions: list[ActionRecord]) -> None:
    """All or nothing: if the user has since changed anything that it would overwrite, nothing is touched."""
    keys = await _live_keys(run, actions)
    if conflicts := await _conflicts(run, actions, keys):
        raise AgentError(
            "undo_conflict",
            f"Nothing was undone, because this has changed since: {', '.join(conflicts[:10])}.",
            "Undo later steps and runs first, or undo a step that does not touch it.",
        )
    changes = [change for action in actions for change in action.file_changes]
    outcome = await _restore(run, actions, keys, changes, by_person=True)
    removed = [c.path for c in changes if c.kind == "created" and c.path in outcome.restored]
    outcome.restored = [name for name in outcome.restored if name not in removed]
    if len(keys) < sum(action.start.kind == "cell" for action in actions):
        outcome.not_restored["variables"] = "the kernel that ran these cells is gone, and they went with it"
    steps = dict.fromkeys(action.start.step_id for action in actions)
    cells = len({action.start.cell_id for action in actions} - {None})
    restored = ", ".join(filter(None, [count(cells, "cell") if cells else "", *outcome.restored[:20]]))
    run.note("notice", f"Undid step {', '.join(steps)}." + (f" Put back: {restored}." if restored else ""))
    if removed:
        where = f"They are kept in the folder of run {run.state.id}, beside its log."
        run.note("notice", f"Took away what was created: {', '.join(removed[:20])}. {where}")
    if outcome.not_restored:
        run.note("warning", f"Not restored: {_shortfall(outcome)}.")
