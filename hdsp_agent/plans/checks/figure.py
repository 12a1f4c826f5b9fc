"""`figure`: the step must show a chart."""

from hdsp_agent.plans.checks.base import CheckType, Evidence
from hdsp_agent.protocol.evidence import CheckResult
from hdsp_agent.protocol.plan import Check


def _evaluate(check: Check, evidence: Evidence) -> CheckResult:
    passed = evidence.has_figure
    return CheckResult(label=check.label, passed=passed, detail="" if passed else "No figure was shown.")


CHECK = CheckType(("figure",), "figure", _evaluate)
