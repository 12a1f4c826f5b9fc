"""Reviews a plan before anyone approves it, and turns it into PLAN.md and back. Nothing here runs code.

Imports `protocol` and `analysis`.
"""

from hdsp_agent.plans.changes import plan_changes, step_label
from hdsp_agent.plans.checks import proves_nothing
from hdsp_agent.plans.markdown_reader import plan_from_markdown
from hdsp_agent.plans.markdown_writer import plan_to_markdown
from hdsp_agent.plans.order import run_order
from hdsp_agent.plans.review import review_plan
from hdsp_agent.plans.risk import code_risk
from hdsp_agent.plans.symbols import needed_modules

__all__ = [
    "code_risk",
    "needed_modules",
    "plan_changes",
    "plan_from_markdown",
    "plan_to_markdown",
    "proves_nothing",
    "review_plan",
    "run_order",
    "step_label",
]
