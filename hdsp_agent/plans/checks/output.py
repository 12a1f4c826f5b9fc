"""`output_matches`: a regular expression that the step's output must contain."""

import re
import warnings

from hdsp_agent.files.search import is_found
from hdsp_agent.plans.checks.base import CheckType, Evidence
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.evidence import CheckResult
from hdsp_agent.protocol.plan import Check

# Two outputs with no character in common: a pattern that finds something in both says only "not empty".
UNRELATED_OUTPUTS = ("q", "7")


def _evaluate(check: Check, evidence: Evidence) -> CheckResult:
    try:
        passed = is_found(check.pattern, evidence.output)
    except AgentError as error:
        return CheckResult(label=check.label, passed=False, detail=error.message)
    why = "The output does not match." if evidence.output.strip() else "Nothing was printed."
    return CheckResult(label=check.label, passed=passed, detail="" if passed else why)


def _parse(check: Check) -> re.Pattern[str]:
    with warnings.catch_warnings(action="ignore"):
        return re.compile(check.pattern)


def _always_passes(check: Check) -> bool:
    # Only short patterns are tried, since a long one can backtrack for a very long time.
    plain, pattern = re.sub(r"\\[sSwWdD]|\(\?[a-z]+\)", "", check.pattern), _parse(check)
    if len(check.pattern) > 40 or re.search(r"\d\d", plain):
        return False
    if pattern.search(""):
        return all(map(pattern.search, UNRELATED_OUTPUTS))
    return not re.search(r"\w", plain) and all(map(pattern.search, (*UNRELATED_OUTPUTS, "!")))


CHECK = CheckType(
    ("output_matches",),
    "output_matches (regex `pattern`)",
    _evaluate,
    _parse,
    "Fix the regular expression.",
    _always_passes,
)
