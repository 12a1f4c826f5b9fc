"""The system prompts, as Markdown templates. Imports nothing of this project."""

from functools import cache
from importlib.resources import files
from string import Template


@cache
def prompt(*names: str, language: str = "python") -> str:
    parts = [files(__name__).joinpath(f"{name}.md").read_text(encoding="utf-8").strip() for name in names]
    return Template("\n".join(parts)).substitute(language=language)
