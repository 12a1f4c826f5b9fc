"""`hdsp-agent` and `hdsp_agent.run`: the engine with a kernel of its own.

Imports `runs` and below, and only once a command needs them.
"""

from hdsp_agent.hosts.cli.arguments import main

__all__ = ["main"]
