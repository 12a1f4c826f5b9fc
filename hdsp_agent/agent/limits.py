"""The caps that are checked before each model request."""

import math

from hdsp_agent.agent.fold import EXTRA_ITERATIONS
from hdsp_agent.agent.phases import Phase
from hdsp_agent.agent.run import NeedsPerson, Run
from hdsp_agent.protocol.settings import Settings
from hdsp_agent.protocol.status import Pause


def reached(run: Run, phase: Phase, request_tokens: int) -> tuple[str, str] | None:
    """The limit that the next request would pass, and its setting."""
    budget = run.record.budget
    pinned = _pinned(run, request_tokens)
    if pinned or budget.usage.requests < budget.granted_until:
        return pinned
    return _first_passed(run, request_tokens, run.bench.settings, is_deep=phase.kind == "deep")


def _pinned(run: Run, request_tokens: int) -> tuple[str, str] | None:
    settings = run.bench.settings
    if not settings.ceilings:
        return None
    unlimited = {name: math.inf for name in Settings.model_fields if name.startswith("max_")}
    ceilings = settings.model_copy(update=unlimited | settings.ceilings)
    return _first_passed(run, request_tokens, ceilings, is_deep=False)


def _first_passed(
    run: Run, request_tokens: int, settings: Settings, *, is_deep: bool
) -> tuple[str, str] | None:
    record, budget = run.record, run.record.budget
    iterations = settings.max_iterations
    planning = settings.max_planning_iterations * (2 if is_deep else 1)
    if budget.usage.requests >= iterations:
        return f"{iterations} iterations", "max_iterations"
    if record.state != "executing" and budget.planning_requests >= planning:
        return f"{planning} planning iterations", "max_planning_iterations"
    if budget.seconds >= settings.max_minutes * 60:
        return f"{settings.max_minutes:g} minutes of the agent's own time", "max_minutes"
    if budget.usage.tokens + request_tokens > settings.max_tokens:
        return f"{settings.max_tokens:,} tokens", "max_tokens"
    # History only grows, so the next request costs about as much as the last, or more.
    if budget.known_cost + budget.last_cost > settings.max_cost:
        return f"${settings.max_cost:g}", "max_cost"
    return None


def check(run: Run, phase: Phase, request_tokens: int) -> None:
    if limit := reached(run, phase, request_tokens):
        pause = Pause(
            reason="limit",
            title=f"Reached the limit of {limit[0]}",
            detail=f"Continuing allows {EXTRA_ITERATIONS} more iterations. The setting is `{limit[1]}`.",
            choices=["continue", "abort"],
            step_id=phase.step.id if phase.step else None,
        )
        if _pinned(run, request_tokens):
            pause.detail, pause.choices = f"Your administrator has pinned `{limit[1]}`.", ["abort"]
        raise NeedsPerson(pause)
