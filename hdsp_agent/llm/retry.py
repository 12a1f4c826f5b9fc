"""The one retry policy, and the circuit breaker that pauses requests to a provider that is down."""

import math
import time
from dataclasses import dataclass

from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception,
    stop_after_attempt,
    wait_random_exponential,
)

from hdsp_agent.llm.model import Listener, Model, ModelError, Progress, Reply, Request
from hdsp_agent.llm.providers.base import Provider, Target

BACKOFF = wait_random_exponential(multiplier=1, min=0.25, max=30)


@dataclass(frozen=True)
class RetryPolicy:
    attempts: int
    longest_wait: float
    """In seconds. A server that asks for more is not waited for."""


INTERACTIVE = RetryPolicy(attempts=3, longest_wait=60)
HEADLESS = RetryPolicy(attempts=6, longest_wait=300)


@dataclass
class CircuitBreaker:
    """Opens after several requests in a row have failed. After the pause, one more failure reopens it."""

    threshold: int = 3
    pause: float = 30
    failures: int = 0
    failed_at: float = 0

    @property
    def seconds_left(self) -> float:
        if self.failures < self.threshold:
            return 0
        return max(self.failed_at + self.pause - time.monotonic(), 0)

    def record_failure(self) -> None:
        self.failures += 1
        self.failed_at = time.monotonic()


_breakers: dict[tuple[Provider, str | None], CircuitBreaker] = {}
"""Each is shared by every run in this process that uses the same server."""


async def complete_with_retries(
    model: Model, target: Target, request: Request, listener: Listener, policy: RetryPolicy
) -> Reply:
    breaker = _breakers.setdefault((target.provider, target.base_url), CircuitBreaker())
    if left := breaker.seconds_left:
        message = f"{model.name} has failed {breaker.failures} requests in a row."
        raise ModelError(
            "unavailable", message, f"Resume in {_duration(left)}, or set `fallback_model`.", left
        )
    try:
        reply: Reply = await _retrying(policy, listener)(model.complete, request, listener)
    except ModelError as error:
        if error.fault != "transient":
            raise
        if (wait := error.retry_after or 0) > policy.longest_wait:
            hint = f"It asks for a wait of {_duration(wait)}. Resume the run then, or choose another model."
            raise ModelError("unavailable", error.message, hint, wait) from None
        breaker.record_failure()
        message = f"{error.message} All {policy.attempts} attempts failed."
        raise ModelError("transient", message, error.hint or "Resume the run in a while.") from None
    breaker.failures = 0
    return reply


def _retrying(policy: RetryPolicy, listener: Listener) -> AsyncRetrying:
    def worth_retrying(error: BaseException) -> bool:
        if not isinstance(error, ModelError):
            return False
        return error.fault == "transient" and (error.retry_after or 0) <= policy.longest_wait

    def wait(state: RetryCallState) -> float:
        asked = _failure(state).retry_after
        return BACKOFF(state) if asked is None else asked

    def announce(state: RetryCallState) -> None:
        attempt = f"attempt {state.attempt_number + 1} of {policy.attempts}"
        listener(Progress("restart"))
        when = _duration(state.upcoming_sleep)
        listener(Progress("status", f"{_failure(state).message} Retrying in {when} ({attempt})."))

    return AsyncRetrying(
        retry=retry_if_exception(worth_retrying),
        stop=stop_after_attempt(policy.attempts),
        wait=wait,
        before_sleep=announce,
        reraise=True,
    )


def _failure(state: RetryCallState) -> ModelError:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, ModelError)
    return error


def _duration(seconds: float) -> str:
    if seconds >= 7200:
        return f"{seconds / 3600:.0f} hours"
    return f"{seconds / 60:.0f} minutes" if seconds >= 120 else f"{math.ceil(seconds)} s"
