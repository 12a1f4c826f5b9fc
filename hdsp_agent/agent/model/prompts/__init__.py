"""The system prompts, as Markdown templates."""

from functools import cache
from importlib.resources import files
from string import Template

from hdsp_agent.plans.checks import CHECK_TYPES


@cache
def prompt(*names: str, language: str = "python") -> str:
    parts = [files(__name__).joinpath(f"{name}.md").read_text(encoding="utf-8").strip() for name in names]
    checks = ", ".join(dict.fromkeys(each.prompt for each in CHECK_TYPES.values()))
    return Template("\n".join(parts)).substitute(language=language, checks=checks)
