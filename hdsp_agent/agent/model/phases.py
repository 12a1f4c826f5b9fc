"""A phase is one model thread: a fixed prompt, fixed tools and a model tier."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from hdsp_agent.agent.model import initial_message
from hdsp_agent.agent.model.context import request_context
from hdsp_agent.agent.playbooks import roles
from hdsp_agent.agent.run import Run
from hdsp_agent.llm.model import Tier
from hdsp_agent.protocol.plan import Step
from hdsp_agent.state.run_state import RunState
from hdsp_agent.tools.control import ASK_USER, CREATE_PLAN, PROPOSE_EDIT, SIGNAL_COMPLETION
from hdsp_agent.tools.reading import READ_GUIDE, READ_NOTEBOOK, READ_TOOLS
from hdsp_agent.tools.tool import Tool
from hdsp_agent.tools.writing import WRITE_TOOLS

Kind = Literal["auto", "plan", "deep", "revise_cell", "ask", "question", "fast", "step", "summary"]

TIERS: tuple[Tier, ...] = ("light", "executor", "planner")
REPAIRS_PER_TIER = 2

_PLANNING = (*READ_TOOLS, READ_GUIDE, ASK_USER, CREATE_PLAN)
_ACTING = (*READ_TOOLS, *WRITE_TOOLS, ASK_USER, SIGNAL_COMPLETION)
SETUPS: dict[Kind, tuple[tuple[str, ...], tuple[Tool, ...]]] = {
    "auto": (("auto", "planning"), _PLANNING),
    "plan": (("plan", "planning"), _PLANNING),
    "deep": (("deep", "planning"), _PLANNING),
    "revise_cell": (("revise_cell",), (*READ_TOOLS, PROPOSE_EDIT, ASK_USER, CREATE_PLAN)),
    "ask": (("ask",), READ_TOOLS),
    "question": (("ask",), READ_TOOLS),
    "fast": (("fast",), (*_ACTING, READ_GUIDE)),
    "step": (("step",), _ACTING),
    "summary": (("summary",), (READ_NOTEBOOK, SIGNAL_COMPLETION)),
}


@dataclass(frozen=True)
class Phase:
    kind: Kind
    thread: str
    tier: Tier
    opening: Callable[[Run], Awaitable[str]]
    step: Step | None = None
    delegate: roles.Role | None = None

    @property
    def prompts(self) -> tuple[str, ...]:
        if self.delegate:
            acts = any(map(self.delegate.allows, WRITE_TOOLS))
            return ("base", "step", "delegate") if acts else ("base", "delegate")
        return ("base", *SETUPS[self.kind][0])

    @property
    def plans(self) -> bool:
        return CREATE_PLAN in SETUPS[self.kind][1]

    def tools(self, run: Run) -> dict[str, Tool]:
        off = run.context.settings.disabled_tools
        tools = [t for t in SETUPS[self.kind][1] if self.delegate is None or self.delegate.allows(t)]
        return {t.name: t for t in tools if t.kind == "control" or t.name not in off}


def before_approval(state: RunState) -> Phase:
    request = state.request
    if state.gate_question:
        return Phase("question", f"question:{state.wait_id}", "executor", initial_message.for_question)
    intent = request.focus.intent if request.focus else None
    kind: Kind
    if state.replans:
        kind = "plan"
    elif intent in ("fix", "edit") and request.mode != "ask":
        kind = "revise_cell"
    elif request.mode == "ask" or intent == "explain":
        return Phase("ask", "ask", "executor", request_context)
    else:
        kind = "deep" if request.deep else "auto" if request.mode == "auto" else "plan"
    return Phase(kind, f"plan:{state.replans}", "planner", initial_message.for_planning)


def _tier(first: Tier, failed_repairs: int) -> Tier:
    return TIERS[min(TIERS.index(first) + failed_repairs // REPAIRS_PER_TIER, len(TIERS) - 1)]


def for_step(state: RunState, step: Step, delegate: roles.Role | None = None) -> Phase:
    progress = state.progress(step.id)
    failed_repairs = sum(action.start.call_id is not None for action in progress.failures)
    if state.plan is None:
        # In fast mode the first failure is no repair yet.
        return Phase("fast", "fast", _tier("executor", max(failed_repairs - 1, 0)), request_context, step)
    is_simple = step.type == "analysis" and not (step.code or step.command)
    tier = _tier(delegate.tier if delegate else "light" if is_simple else "executor", failed_repairs)
    return Phase(
        "step",
        f"step:{step.id}:{progress.round}",
        tier,
        partial(initial_message.for_step, step=step),
        step,
        delegate,
    )


def for_summary(state: RunState) -> Phase:
    return Phase("summary", f"summary:{state.plan_version}", "light", initial_message.for_summary)
