"""Reads code and shell commands without running them: the names that they need and the harm they could do.

Imports `protocol`, and on first use IPython's syntax transformer, pyflakes and sqlglot.
It catches mistakes. It is not a sandbox.
"""

from hdsp_agent.analysis.facts import CodeFacts, read_code, read_command
from hdsp_agent.analysis.hazards import code_hazards, command_hazards, hazards_of_cells, relevant_cells
from hdsp_agent.analysis.modules import package_for, usual_import

__all__ = [
    "CodeFacts",
    "code_hazards",
    "command_hazards",
    "hazards_of_cells",
    "package_for",
    "read_code",
    "read_command",
    "relevant_cells",
    "usual_import",
]
