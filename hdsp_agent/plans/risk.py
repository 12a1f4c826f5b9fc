"""Risk as the code shows it, whatever the planner claims."""

from collections.abc import Iterable, Sequence
from typing import get_args

from hdsp_agent.analysis import CodeFacts
from hdsp_agent.protocol.plan import Risk
from hdsp_agent.protocol.review import Hazard


def code_risk(hazards: Sequence[Hazard], facts: CodeFacts) -> Risk:
    """High if it can lose or leak data, medium if it installs packages or changes files, else low."""
    if any(hazard.kind != "install" for hazard in hazards):
        return "high"
    return "medium" if hazards or facts.writes or facts.changes_files else "low"


def highest(risks: Iterable[Risk]) -> Risk:
    return max(risks, key=get_args(Risk).index)
