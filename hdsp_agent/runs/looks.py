"""A run's looks and its plan's rehearsal, as its view shows them."""

from hdsp_agent.protocol.commands import Command
from hdsp_agent.protocol.looks import Rehearsal
from hdsp_agent.protocol.text import count
from hdsp_agent.protocol.view import LookView, Offer
from hdsp_agent.state.run_state import RunState

# The view is sent whole at every change.
MAX_LOOKS = 40
MAX_WITH_FIGURES = 4


def look_view(state: RunState, number: int) -> LookView:
    look, cell_id = state.looks[number - 1].look, state.kept_looks.get(number)
    remarks = [
        look.status if look.status != "ok" else "",
        "in the kernel itself" if look.in_kernel else "",
        f"{look.seconds:.1f} s" if look.seconds >= 1 else "",
        "kept as a cell" if cell_id else "",
    ]
    command = Command(action="keep_look", look_id=number)
    keep = Offer(id=f"keep_look.{number}", label="Keep as a cell", command=command)
    offers = [keep] if state.notebook and not cell_id else []
    return LookView(**dict(look), id=number, remark=" · ".join(filter(None, remarks)), offers=offers)


def look_views(state: RunState) -> list[LookView]:
    views = [look_view(state, number) for number in range(1, len(state.looks) + 1)[-MAX_LOOKS:]]
    for view in [view for view in views if view.figures][:-MAX_WITH_FIGURES]:
        view.figures = []
    return views


def rehearsal_at_gate(state: RunState) -> Rehearsal | None:
    is_at_gate = state.current == "awaiting_approval" or state.gate_question
    return state.proposal.rehearsal if state.proposal and is_at_gate else None


def rehearsal_summary(state: RunState) -> str:
    if (rehearsal := rehearsal_at_gate(state)) is None:
        return ""
    numbers = {step.id: number for number, step in enumerate(state.shown_steps(), 1)}
    passed, total = len(rehearsal.steps) - rehearsal.failed, len(list(state.open_steps()))
    tried = f"Rehearsed on a copy of the kernel: {passed} of {count(total, 'step')} passed."
    if rehearsal.failed:
        return f"{tried} Step {numbers[rehearsal.steps[-1].step_id]} failed."
    if rehearsal.stopped_at is None:
        return tried
    stopped = f"Step {numbers[rehearsal.stopped_at]} was not rehearsed: {rehearsal.reason}."
    return f"{tried} {stopped}" if passed else stopped
