"""What `resume` says to a stored run on the user's behalf. It never repeats a side effect unasked."""

import re
from argparse import Namespace
from typing import get_args

from hdsp_agent.agent.analysis import read_code
from hdsp_agent.agent.progress import Action
from hdsp_agent.agent.record import Record
from hdsp_agent.protocol.commands import Choice, Command
from hdsp_agent.protocol.review import HazardKind

# Any other module may send, store or start something that no file shows.
_QUIET_MODULES = frozenset(
    "collections copy csv dataclasses datetime decimal functools itertools json math operator "  # noqa: SIM905
    "pathlib random re statistics string time typing warnings "
    "matplotlib numpy pandas plotly polars scipy seaborn sklearn statsmodels".split()
)
_REACHES_OUT = re.compile(r"^\s*(?:!|%(?!matplotlib))|\.(?:to_sql|write_database|execute)\(", re.MULTILINE)


def _standing_choice(record: Record) -> Choice | None:
    """What resuming itself asks for."""
    pause = record.pause
    if pause and pause.reason in ("limit", "model"):
        return pause.choices[0]
    return "continue" if pause and pause.reason == "interrupted" and "continue" in pause.choices else None


def _only_made_variables(action: Action) -> bool:
    facts = read_code(action.start.code)
    is_loud = action.file_changes or facts.changes_files or facts.opaque or facts.imports - _QUIET_MODULES
    return not (is_loud or _REACHES_OUT.search(action.start.code))


def _in_a_new_kernel(record: Record, *, yes: bool) -> Choice | None:
    """`--yes` covers running an approved plan's cells again, as long as they only made variables."""
    pause = record.pause
    cells = [action for action in record.standing() if action.start.kind == "cell"]
    killed_it = any(action.end and action.end.status == "kernel_lost" for action in cells)
    if pause is None or pause.reason != "kernel_lost" or pause.step_id is None or killed_it:
        return None
    if "rebuild" not in pause.choices:
        return "retry"  # no cell had finished, so there is nothing to ask about
    were_quiet = all(_only_made_variables(action) for action in cells if action.succeeded)
    allowed = {permit.partition(":")[0] for permit in record.permits.granted} | record.permits.kinds
    return "rebuild" if yes and were_quiet and allowed.isdisjoint(get_args(HazardKind)) else None


class Resumer:
    def __init__(self, record: Record, arguments: Namespace) -> None:
        self._record, self._yes = record, arguments.yes
        self._choice: Choice | None = arguments.choose
        self._answer: str = arguments.answer or ""

    def first_word(self) -> Command | None:
        record, standing = self._record, _standing_choice(self._record)
        # A run that was killed first says so, and only then asks about the step that was cut off.
        if record.failure and standing == "continue" and self._choice in ("retry", "skip", "replan"):
            return Command(action="choose", gate=record.gate, choice=standing)
        if choice := self._choice or standing:
            return self._choose(choice)
        if self._answer and record.state == "awaiting_approval":
            return Command(action="feedback", plan_version=record.plan_version, text=self._answer)
        return Command(action="answer", gate=record.gate, text=self._answer) if self._answer else None

    def next_word(self) -> Command | None:
        pause = self._record.pause
        if self._choice and pause and pause.reason == "interrupted" and self._choice in pause.choices:
            return self._choose(self._choice)
        self._choice = None
        choice = _in_a_new_kernel(self._record, yes=self._yes)
        return self._choose(choice) if choice else None

    def _choose(self, choice: Choice) -> Command:
        text, self._choice, self._answer = self._answer, None, ""
        return Command(action="choose", gate=self._record.gate, choice=choice, text=text)
