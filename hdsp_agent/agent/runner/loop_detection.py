"""Detects a model that repeats the same errors."""

from collections import Counter

from hdsp_agent.agent.execution.recovery import PAUSE_AT, choices_when_failed
from hdsp_agent.agent.model.phases import Phase
from hdsp_agent.agent.run import PauseRequired
from hdsp_agent.protocol.status import Pause
from hdsp_agent.protocol.text import count
from hdsp_agent.state.progress import StepProgress, Thread

CHANGE_APPROACH_AT = 3
ALTERNATING_FOR = 6
ANY_ERRORS = 10
# A model without tools is small and slow, and one that has failed this often will go on failing.
TEXT_ERRORS = 3


def advice(thread: Thread, fault: str) -> str:
    if fault and thread.faults.count(fault) + 1 >= CHANGE_APPROACH_AT:
        return "\nYou have now had this same error three times or more. Take a different approach."
    return ""


def is_exhausted(progress: StepProgress, thread: Thread, code: str) -> bool:
    """Whether this very code led to an error that has been seen too often to be worth running again."""
    return any(
        action.start.code.strip() == code.strip()
        and thread.faults.count(action.fault) >= CHANGE_APPROACH_AT
        and not progress.since_failure
        for action in progress.failures
    )


def pause_if_stuck(phase: Phase, thread: Thread) -> None:
    faults = thread.faults
    tally = Counter(faults)
    alternates = len(faults) >= ALTERNATING_FOR and len(set(faults[-ALTERNATING_FOR:])) <= 2
    most = TEXT_ERRORS if thread.opened.textual else ANY_ERRORS
    if max(tally.values(), default=0) < PAUSE_AT and not alternates and len(faults) < most:
        return
    tried = [f"- {fault} ({count(times, 'time')})" for fault, times in tally.items()]
    pause = Pause(
        reason="stuck",
        title=f"Step {phase.step.id} keeps failing" if phase.step else "The model keeps making errors",
        detail="\n".join(["What was tried ended in:", *tried]),
        choices=choices_when_failed(in_a_plan=phase.kind == "step"),
        step_id=phase.step.id if phase.step else None,
    )
    raise PauseRequired(pause)
