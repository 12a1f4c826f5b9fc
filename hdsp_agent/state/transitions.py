"""The transition table. Nothing else moves a run from one state to another."""

from typing import Literal

from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.commands import Mode
from hdsp_agent.protocol.status import State

Trigger = Literal[
    "ask", "propose", "revise", "question", "reopen", "approve", "replan", "pause", "go_on", "end"
]

FIRST: dict[Mode, State] = {"auto": "thinking", "ask": "thinking", "plan": "proposing", "fast": "executing"}
WORKING: frozenset[State] = frozenset({"thinking", "proposing", "executing"})

# `None` leads back to the working state that the run was in before it had to wait.
TABLE: dict[State, dict[Trigger, State | None]] = {
    "thinking": {
        "ask": "clarifying",
        "propose": "awaiting_approval",
        "reopen": "awaiting_approval",
        "pause": "paused",
        "end": "reviewing",
    },
    "clarifying": {"go_on": None, "end": "reviewing"},
    "proposing": {"ask": "clarifying", "propose": "awaiting_approval", "pause": "paused", "end": "reviewing"},
    "awaiting_approval": {
        "approve": "executing",
        "revise": "proposing",
        "question": "thinking",
        "end": "reviewing",
    },
    "executing": {"ask": "clarifying", "replan": "proposing", "pause": "paused", "end": "reviewing"},
    "paused": {"go_on": None, "revise": "proposing", "replan": "proposing", "end": "reviewing"},
    "reviewing": {"go_on": None},
}


def move(state: State, trigger: Trigger, last_working: State) -> State:
    if trigger not in TABLE[state]:
        raise AgentError("wrong_state", f"A run that is {state.replace('_', ' ')} cannot {trigger}.")
    return TABLE[state][trigger] or last_working
