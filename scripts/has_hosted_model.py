"""Exit with 1 if the settings lead to the embedded model."""

import sys
from pathlib import Path

from hdsp_agent.llm.pool import ModelPool
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.runs.config import load_settings, read_config_files

try:
    pool = ModelPool(load_settings(read_config_files(), {}, Path.cwd()), headless=True)
    sys.exit(any(pool.name(tier).startswith("local") for tier in ("planner", "executor", "light")))
except AgentError:
    sys.exit(0)  # the command that follows names the fault
