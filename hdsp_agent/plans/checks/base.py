"""What a kind of check must provide, and the evidence that it is judged on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from hdsp_agent.protocol.evidence import CheckResult
from hdsp_agent.protocol.plan import Check, CheckKind


@dataclass(frozen=True)
class Evidence:
    output: str
    has_figure: bool
    asserted: Mapping[str, CheckResult]
    """The kernel's result for each `assert` expression."""
    check_file: Callable[[Check], CheckResult]


@dataclass(frozen=True)
class CheckType:
    kinds: tuple[CheckKind, ...]
    prompt: str
    """How the planner is told of it."""
    evaluate: Callable[[Check, Evidence], CheckResult]
    """May block."""
    parse: Callable[[Check], object] = lambda _: None
    """Raises if the argument is malformed."""
    fix: str = ""
    always_passes: Callable[[Check], bool] = lambda _: False
    needs_python: bool = False
