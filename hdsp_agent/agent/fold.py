"""What each event does to a run's record. Pure, so that reading a log rebuilds the run exactly."""

from collections.abc import Iterable
from functools import singledispatch

from hdsp_agent.agent.gate import run_order
from hdsp_agent.agent.progress import Action, StepProgress, Thread
from hdsp_agent.agent.record import Record
from hdsp_agent.agent.states import FIRST, WORKING, Trigger, move
from hdsp_agent.protocol import events as ev
from hdsp_agent.protocol.status import Pause
from hdsp_agent.protocol.view import Entry

EXTRA_ITERATIONS = 5


def begin(start: ev.RunStarted) -> Record:
    state = "proposing" if start.request.plan_markdown else FIRST[start.request.mode]
    source = start.prompt_cell.source if start.prompt_cell else ""
    return Record(start, state, last_working=state, notebook=start.request.notebook, prompt_source=source)


def fold(record: Record, events: Iterable[ev.Event]) -> Record:
    for event in events:
        _apply(event, record)
        record.seq = event.seq
    return record


def _move(record: Record, trigger: Trigger) -> None:
    record.state = move(record.state, trigger, record.last_working)
    if record.state in WORKING:
        record.last_working = record.state
    else:
        record.gate += 1
    if record.state != "paused":
        record.pause = None


def _hear(record: Record, shown: str, told: str) -> None:
    record.entries.append(Entry(kind="user", text=shown))
    record.decisions.append(told)
    record.unheard.append(told)
    record.budget.planning_requests = 0


@singledispatch
def _apply(event: ev.Fact, record: Record) -> None:
    raise ValueError(f"{type(event).__name__} cannot follow the start of a run")


@_apply.register
def _(event: ev.Noted, record: Record) -> None:
    (record.outcomes if record.end else record.entries).append(event.entry)


@_apply.register
def _(event: ev.ThreadOpened, record: Record) -> None:
    record.threads[event.thread] = Thread(event)


@_apply.register
def _(event: ev.MessageAdded, record: Record) -> None:
    thread = record.threads[event.thread]
    thread.messages.append(event.message)
    if event.message.role == "assistant":
        thread.turn = event.seq
    if event.mark == "heard":
        record.unheard.clear()
        thread.marks.discard("mend")
    if event.mark in ("heard", "progress"):
        thread.faults.clear()
    thread.marks.add(event.mark)
    if event.fault:
        thread.faults.append(event.fault)


@_apply.register
def _(event: ev.Told, record: Record) -> None:
    record.unheard.append(event.text)


@_apply.register
def _(event: ev.RequestMade, record: Record) -> None:
    budget, thread = record.budget, record.threads[event.thread]
    budget.usage += event.usage
    budget.last_cost = event.usage.cost or 0
    budget.known_cost += budget.last_cost
    budget.seconds += event.seconds
    budget.planning_requests += record.state != "executing"
    thread.input_tokens = event.usage.input_tokens
    if thread.opened.step_id:
        record.steps[thread.opened.step_id].usage += event.usage


@_apply.register
def _(event: ev.ThreadCompacted, record: Record) -> None:
    thread = record.threads[event.thread]
    thread.messages, thread.input_tokens = list(event.messages), 0


@_apply.register
def _(event: ev.QuestionsAsked, record: Record) -> None:
    _move(record, "ask")
    record.questions, record.answers = event.questions, {}


@_apply.register
def _(event: ev.Answered, record: Record) -> None:
    waiting = [index for index in range(len(record.questions)) if index not in record.answers]
    answered = waiting if event.question is None else [event.question]
    record.answers.update(dict.fromkeys(answered, event.text))
    asked = " ".join(record.questions[index].question for index in answered)
    record.entries.append(Entry(kind="agent", text=asked))
    _hear(record, event.text, f'To "{asked}" the user answered: {event.text}')
    if len(record.answers) == len(record.questions):
        _move(record, "go_on")


@_apply.register
def _(event: ev.PlanProposed, record: Record) -> None:
    _move(record, "propose")
    record.proposal, record.approval, record.failure = event, None, None
    record.user_edited = record.edited_plan is not None or not record.threads
    record.edited_plan = None
    record.plan_version += 1
    record.kernel = record.kernel or event.kernel
    record.order, record.dependencies = run_order(event.plan), event.plan.dependencies()
    for step in event.plan.steps:
        if not record.steps.setdefault(step.id, StepProgress(step.id)).is_done:
            record.steps[step.id].start_afresh()


@_apply.register
def _(event: ev.PlanEdited, record: Record) -> None:
    _move(record, "revise")
    record.edited_plan = event.plan


@_apply.register
def _(event: ev.FeedbackGiven, record: Record) -> None:
    _move(record, "revise")
    if record.user_edited and record.plan:
        record.unheard.append(
            f"The user's own plan stands now: {record.plan.model_dump_json(exclude_defaults=True)}"
        )
    _hear(record, event.text, f"The user wants the plan changed: {event.text}")


@_apply.register
def _(event: ev.GateQuestioned, record: Record) -> None:
    _move(record, "question")
    record.gate_question = event.text
    record.entries.append(Entry(kind="user", text=event.text))
    record.budget.planning_requests = 0


@_apply.register
def _(event: ev.GateAnswered, record: Record) -> None:
    _move(record, "reopen")
    record.gate_question = ""
    record.entries.append(Entry(kind="agent", text=event.text))


@_apply.register
def _(event: ev.Approved, record: Record) -> None:
    _move(record, "approve")
    record.approval = event
    record.settled_at_approval = frozenset(step.id for step in record.done_steps)
    if first := record.current_step():
        record.permits.granted.add(record.step_permit(first.id))
    if event.by_person and record.proposal:
        flagged = record.proposal.review.hazards.values()
        record.permits.granted.update(hazard.permit for hazards in flagged for hazard in hazards)


@_apply.register
def _(event: ev.ReplanRequested, record: Record) -> None:
    record.replan_wanted = event.reason


@_apply.register
def _(event: ev.ReplanStarted, record: Record) -> None:
    _move(record, "replan")
    record.replans += 1
    record.replan_reason, record.replan_wanted, record.approval = event.reason, "", None
    record.budget.planning_requests = 0
    record.entries.append(Entry(kind="notice", text=f"Replanning: {event.reason}"))


@_apply.register
def _(event: ev.Paused, record: Record) -> None:
    _move(record, "pause")
    record.pause = event.pause


@_apply.register
def _(event: ev.Chose, record: Record) -> None:
    pause = record.pause
    _move(record, "go_on")
    assert pause is not None
    if event.text:
        _hear(record, event.text, f"The user says: {event.text}")
    if pause.reason == "limit":
        record.budget.granted_until[pause.permit] = record.budget.usage.requests + EXTRA_ITERATIONS
    permits = {hazard.permit for hazard in pause.hazards} | {pause.permit} - {""}
    if event.choice == "decline":
        record.permits.declined |= permits
    elif event.choice in ("allow", "allow_kind", "continue"):
        record.permits.granted |= permits
    if event.choice == "allow_kind":
        record.permits.kinds |= {hazard.kind for hazard in pause.hazards}
    if event.choice in ("retry", "rebuild"):
        _try_again(record, pause, rebuild=event.choice == "rebuild")


def _try_again(record: Record, pause: Pause, *, rebuild: bool) -> None:
    if pause.reason == "model":
        return
    for thread in record.threads.values():
        thread.faults.clear()
    if pause.step_id in record.steps and record.plan:
        record.steps[pause.step_id].start_afresh()
    record.rebuild_wanted = rebuild
    if pause.reason == "kernel_lost" and not rebuild:
        record.kernel = ""


@_apply.register
def _(event: ev.DestructiveAttempt, record: Record) -> None:
    record.permits.destructive_calls.add(event.call_id)


@_apply.register
def _(event: ev.ActionStarted, record: Record) -> None:
    if record.state != "executing":
        raise ValueError(f"no action can start while a run is {record.state}")
    action = record.actions[event.action] = Action(event, kernel=event.kernel)
    step = record.steps.setdefault(event.step_id, StepProgress(event.step_id))
    step.actions.append(action)
    step.due = False
    record.kernel = event.kernel or record.kernel


@_apply.register
def _(event: ev.ActionFinished, record: Record) -> None:
    action = record.actions[event.action]
    action.end = event
    if action.failed and action.start.kind != "install":
        record.failure = record.failure or action


@_apply.register
def _(event: ev.RemedyChosen, record: Record) -> None:
    step = record.steps[record.actions[event.action].start.step_id]
    record.failure = None
    if event.remedy in ("retry", "install") and record.actions[event.action].start.call_id is None:
        step.due = True
        step.retries += 1


@_apply.register
def _(event: ev.ActionsUndone, record: Record) -> None:
    for number in event.actions:
        record.actions[number].undone = True
    for step in {record.actions[number].start.step_id for number in event.actions if event.by_person}:
        record.steps[step].undone = not record.steps[step].standing


@_apply.register
def _(event: ev.ChangeAccepted, record: Record) -> None:
    record.actions[event.action].accepted = True


@_apply.register
def _(event: ev.StepFinished, record: Record) -> None:
    if event.status in ("verified", "unverified") and not all(check.passed for check in event.checks):
        raise ValueError(f"step {event.step_id} cannot pass with a failed check")
    record.steps.setdefault(event.step_id, StepProgress(event.step_id)).finish = event


@_apply.register
def _(event: ev.StepUnproved, record: Record) -> None:
    step = record.steps[event.step_id]
    step.unproved, step.due = event.checks, False


@_apply.register
def _(event: ev.StepRerun, record: Record) -> None:
    record.steps[event.step_id].start_afresh()


@_apply.register
def _(event: ev.KernelRebuilding, record: Record) -> None:
    record.rebuild_wanted = False


@_apply.register
def _(event: ev.KernelRebuilt, record: Record) -> None:
    record.kernel = event.kernel
    for action in record.standing():
        if action.succeeded and action.kernel:
            action.kernel = event.kernel


@_apply.register
def _(event: ev.CellChanged, record: Record) -> None:
    record.unsaved.append((event.seq, event.change))
    prompt_cell = record.start.prompt_cell
    if prompt_cell and (event.change.op, event.change.cell_id) == ("source", prompt_cell.id):
        record.prompt_source = event.change.source


@_apply.register
def _(event: ev.CellsSaved, record: Record) -> None:
    record.unsaved = [(seq, change) for seq, change in record.unsaved if seq > event.through]


@_apply.register
def _(event: ev.NotebookMoved, record: Record) -> None:
    record.notebook = event.path


@_apply.register
def _(event: ev.RunEnded, record: Record) -> None:
    if event.status == "completed" and any(
        record.steps[s.id].status == "failed" for s in record.shown_steps()
    ):
        raise ValueError("a run cannot complete with a failed step")
    _move(record, "end")
    record.end = event
