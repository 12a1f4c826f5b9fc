"""A run's looks, as its view shows them."""

from hdsp_agent.protocol.commands import Command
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
