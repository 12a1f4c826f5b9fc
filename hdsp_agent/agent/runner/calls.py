"""Carries out one tool call. What a phase allows is enforced here, whatever the model was offered."""

import asyncio
from dataclasses import replace

from pydantic import BaseModel

from hdsp_agent.agent.execution import permissions, prechecks
from hdsp_agent.agent.execution.actions import code_of, perform
from hdsp_agent.agent.model.phases import Phase
from hdsp_agent.agent.run import Run
from hdsp_agent.agent.runner import loop_detection, planning
from hdsp_agent.agent.runner.completion import complete, finish_if_proved
from hdsp_agent.agent.runner.outcome import Outcome
from hdsp_agent.files.workspace import PendingWrite
from hdsp_agent.kernel.executors.base import KernelLost
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.events import Mark, QuestionsAsked
from hdsp_agent.protocol.messages import ToolCall
from hdsp_agent.protocol.plan import Plan, Step
from hdsp_agent.protocol.review import Hazard
from hdsp_agent.protocol.text import clip
from hdsp_agent.state.progress import ActionRecord, Thread
from hdsp_agent.tools.control import SIGNAL_COMPLETION, AskUser, ProposeEdit, SignalCompletion
from hdsp_agent.tools.reading import ReadFile
from hdsp_agent.tools.tool import Observation, Tool
from hdsp_agent.tools.writing import WRITE_TOOLS, CellIntent, Intent

MAX_ERROR = 3000
TOLD_WHOLE = 3000
_WRITES = {tool.name for tool in WRITE_TOOLS}


async def carry_out(run: Run, phase: Phase, thread: Thread, call: ToolCall, key: str) -> Outcome:
    """`key` names the call across pauses and restarts."""
    if begun := next((a for a in reversed(run.state.actions.values()) if a.start.call_id == key), None):
        return _report(run, phase, begun)
    try:
        tool = _allowed(run, phase, call.name)
        arguments = tool.parse(call.arguments)
        if tool.function is None:
            return await _steer(run, phase, thread, arguments)
        if isinstance(arguments, ReadFile):
            await _guard_secret(run, arguments.path)
        prepared = await tool.function(arguments, run.context.desk)
        if isinstance(prepared, Observation):
            run.note("activity", prepared.activity)
            return Outcome(prepared.text, images=prepared.images)
        return await _write(run, phase, thread, prepared, key)
    except KernelLost:
        raise
    except AgentError as error:
        text = "\n".join(filter(None, [error.message, error.hint]))
        return Outcome.error(clip(run.context.desk.masker.mask(text), MAX_ERROR))


def _allowed(run: Run, phase: Phase, name: str) -> Tool:
    tools = phase.tools(run)
    tool = tools.get(name) or (SIGNAL_COMPLETION if name == SIGNAL_COMPLETION.name else None)
    if tool and (tool.kind != "write" or run.state.current == "executing"):
        return tool
    if name in _WRITES and run.state.current != "executing":
        way = "Put it in a plan: only the user can approve one." if phase.plans else "This mode only reads."
        raise AgentError(
            "not_approved", f"{name} is refused: nothing is approved, so only read tools work.", way
        )
    raise AgentError("unknown_tool", f"There is no tool {name} here.", f"The tools are: {', '.join(tools)}.")


async def _guard_secret(run: Run, path: str) -> None:
    if await asyncio.to_thread(run.context.desk.workspace.is_secret, path):
        detail = f"Shows {path}, which may hold secrets, to the model"
        permissions.require_permission(
            run, [Hazard(kind="read_secret", detail=detail, code=path, target=path)], path
        )


async def _steer(run: Run, phase: Phase, thread: Thread, arguments: BaseModel) -> Outcome:
    if isinstance(arguments, AskUser):
        asked = QuestionsAsked(questions=arguments.questions)
        return Outcome("Asked. The answers follow.", mark="clarified", then=(asked,))
    if isinstance(arguments, ProposeEdit):
        return await planning.propose(run, phase, thread, await planning.plan_for_edit(run, arguments))
    if isinstance(arguments, Plan):
        return await planning.propose(run, phase, thread, arguments)
    assert isinstance(arguments, SignalCompletion)
    if any(result.is_error for result in thread.last_turn()[1]):
        return Outcome.error("Not finished: a call of this turn failed. Read its result first.")
    return await complete(run, phase, arguments)


async def _aimed(run: Run, step: Step, intent: CellIntent) -> CellIntent:
    """A step that replaces a cell is repaired in that cell, and no repair reaches into a finished step's."""
    state = run.state
    if intent.replaces is None:
        return replace(intent, replaces=await prechecks.cell_to_replace(run, step))
    finished = {a.start.cell_id for each in state.done_steps for a in state.steps[each.id].standing}
    if intent.replaces.id in finished:
        hint = "Put the fix in this step's own cell, or give up so that the user can replan."
        raise AgentError("step_finished", "That cell is a finished step's, and its checks have passed.", hint)
    return intent


async def _write(run: Run, phase: Phase, thread: Thread, intent: Intent, key: str) -> Outcome:
    step = run.state.current_step()
    assert step is not None
    if isinstance(intent, PendingWrite) and not intent.changed:
        return Outcome(f"No-op: {intent.path} already has that content.")
    if isinstance(intent, CellIntent):
        intent = await _aimed(run, step, intent)
    progress = run.state.progress(step.id)
    if not isinstance(intent, PendingWrite) and loop_detection.is_exhausted(
        progress, thread, code_of(intent)
    ):
        fault = progress.failures[-1].fault
        return Outcome("Not run: this very code has already failed.", is_error=True, fault=fault)
    await permissions.clear_model_intent(run, step, thread, intent, key)
    action = await perform(run, step, intent, call_id=key)
    if action.succeeded and len(thread.open_calls) == 1:
        await finish_if_proved(run, step)
    return _report(run, phase, action)


def _report(run: Run, phase: Phase, action: ActionRecord) -> Outcome:
    assert action.end is not None
    text = run.context.desk.as_data(action.end.report)
    if len(action.end.output) > TOLD_WHOLE and run.context.desk.share_values:
        can_page = action.succeeded and action.start.cell_id
        text += "\nFor more, " + (
            "page through the cell with read_notebook." if can_page else "print less at once."
        )
    if action.failed:
        return Outcome(text, is_error=True, fault=action.fault, ends_turn=True)
    is_over = phase.kind == "step" and run.state.steps[action.start.step_id].is_done
    where = f"Cell {action.start.cell_id}:\n" if action.start.cell_id else ""
    # An edit between two runs that fail alike is no progress.
    mark: Mark = "" if run.state.steps[action.start.step_id].is_failing else "progress"
    return Outcome(where + text, mark=mark, images=run.plots.pop(action.id, []), ends_turn=is_over)
