"""The commands that `resume` sends for the user. It never repeats a side effect unasked."""

import re
from argparse import Namespace
from typing import get_args

from hdsp_agent.analysis import read_code
from hdsp_agent.protocol.commands import Choice, Command
from hdsp_agent.protocol.review import HazardKind
from hdsp_agent.state.progress import ActionRecord
from hdsp_agent.state.run_state import RunState

# Any other module may send, store or start something that no file shows.
_PURE_MODULES = frozenset(
    "collections copy csv dataclasses datetime decimal functools itertools json math operator "  # noqa: SIM905
    "pathlib random re statistics string time typing warnings "
    "matplotlib numpy pandas plotly polars scipy seaborn sklearn statsmodels".split()
)
_SIDE_EFFECT = re.compile(r"^\s*(?:!|%(?!matplotlib))|\.(?:to_sql|write_database|execute)\(", re.MULTILINE)


def _implied_choice(state: RunState) -> Choice | None:
    """The choice that resuming implies."""
    pause = state.pause
    if pause and pause.reason in ("limit", "model"):
        return pause.choices[0]
    return "continue" if pause and pause.reason == "interrupted" and "continue" in pause.choices else None


def _only_made_variables(action: ActionRecord) -> bool:
    facts = read_code(action.start.code)
    has_effects = action.seen_changes or facts.changes_files or facts.opaque or facts.imports - _PURE_MODULES
    return not (has_effects or _SIDE_EFFECT.search(action.start.code))


def _in_a_new_kernel(state: RunState, *, yes: bool) -> Choice | None:
    """`--yes` covers running an approved plan's cells again, as long as they only made variables."""
    pause = state.pause
    cells = [action for action in state.applied_actions() if action.start.kind == "cell"]
    killed_kernel = any(action.end and action.end.status == "kernel_lost" for action in cells)
    if pause is None or pause.reason != "kernel_lost" or pause.step_id is None or killed_kernel:
        return None
    if "rebuild" not in pause.choices:
        return "retry"  # no cell had finished, so there is nothing to ask about
    were_pure = all(_only_made_variables(action) for action in cells if action.succeeded)
    allowed = {permit.partition(":")[0] for permit in state.permits.granted} | state.permits.kinds
    return "rebuild" if yes and were_pure and allowed.isdisjoint(get_args(HazardKind)) else None


class Resumer:
    def __init__(self, state: RunState, arguments: Namespace) -> None:
        self._state, self._yes = state, arguments.yes
        self._choice: Choice | None = arguments.choose
        self._answer: str = arguments.answer or ""

    def first_command(self) -> Command | None:
        state, implied = self._state, _implied_choice(self._state)
        # A run that was killed first says so, and only then asks about the step that was cut off.
        if state.failure and implied == "continue" and self._choice in ("retry", "skip", "replan"):
            return Command(action="choose", gate=state.wait_id, choice=implied)
        if choice := self._choice or implied:
            return self._choose(choice)
        if self._answer and state.current == "awaiting_approval":
            return Command(action="feedback", plan_version=state.plan_version, text=self._answer)
        return Command(action="answer", gate=state.wait_id, text=self._answer) if self._answer else None

    def next_command(self) -> Command | None:
        pause = self._state.pause
        if self._choice and pause and pause.reason == "interrupted" and self._choice in pause.choices:
            return self._choose(self._choice)
        self._choice = None
        choice = _in_a_new_kernel(self._state, yes=self._yes)
        return self._choose(choice) if choice else None

    def _choose(self, choice: Choice) -> Command:
        text, self._choice, self._answer = self._answer, None, ""
        return Command(action="choose", gate=self._state.wait_id, choice=choice, text=text)
