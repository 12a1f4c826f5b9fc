"""The bodies of the routes that are not about one run."""

from typing import Any

from hdsp_agent.protocol.base import Data


class EditRequest(Data):
    path: str
    edits: list[dict[str, Any]] | str
    """A list of `{search, replace}`, or search/replace blocks, a unified diff or a patch."""
    dry_run: bool = False


class EditResult(Data):
    path: str
    diff: str
    changed: bool
    applied: bool


class ResetRequest(Data):
    notebook: str
