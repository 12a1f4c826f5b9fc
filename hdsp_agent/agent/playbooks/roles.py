"""Roles: Markdown files that give an open step a prompt, a model tier and fewer tools. Reading blocks."""

import contextlib
import re
from importlib.resources import files
from importlib.resources.abc import Traversable
from itertools import islice

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from hdsp_agent.files.encoding import read_text
from hdsp_agent.files.paths import folders_down_to
from hdsp_agent.files.workspace import Workspace
from hdsp_agent.llm.model import Tier
from hdsp_agent.protocol.base import AgentError, explain
from hdsp_agent.protocol.text import one_line
from hdsp_agent.tools.context import ToolContext
from hdsp_agent.tools.registry import TOOLS
from hdsp_agent.tools.tool import Tool

FOLDER = "agent-roles"
MAX_FILE = 8000
MAX_RESULT = 1500
MAX_OFFERED = 12

_NAME = re.compile(r"[\w-]{1,40}")
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_TOOLS = ("read", "write", *(tool.name for tool in TOOLS))


class Role(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    prompt: str
    description: str = ""
    tier: Tier = "executor"
    tools: tuple[str, ...] = ("read",)

    @field_validator("tools")
    @classmethod
    def _are_known(cls, tools: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := [name for name in tools if name not in _TOOLS]:
            raise ValueError(f"a role cannot have {unknown[0]}; choose from {', '.join(_TOOLS)}")
        return tools

    def allows(self, tool: Tool) -> bool:
        """Only ever asked of a phase's own tools, so a role can take some away but add none."""
        return tool.kind in self.tools or tool.name in self.tools


def _parse(file: Traversable) -> Role:
    import yaml

    try:
        text = read_text(file, MAX_FILE + 1)
        if len(text) > MAX_FILE:
            raise ValueError(f"it is longer than {MAX_FILE} characters")
        front = _FRONT_MATTER.match(text)
        if front is None and text.startswith("---"):
            raise ValueError("its front matter is never closed")
        fields = (yaml.safe_load(front[1]) if front else None) or {}
        if not isinstance(fields, dict):
            raise ValueError("its front matter is not a list of `name: value` lines")
        return Role.model_validate({**fields, "prompt": text[front.end() if front else 0 :].strip()})
    except (OSError, ValueError, yaml.YAMLError) as error:
        why = explain(error) if isinstance(error, ValidationError) else one_line(str(error), 200)
        raise AgentError(
            "bad_role", f"The role {file.name} cannot be used: {why}.", "Fix that file."
        ) from None


def _users_files(workspace: Workspace) -> dict[str, Traversable]:
    """From the root down to the notebook's folder, so that the nearest file wins."""
    found: dict[str, Traversable] = {}
    for folder in folders_down_to(workspace.cwd, workspace.root):
        for file in sorted((folder / FOLDER).glob("*.md")):
            with contextlib.suppress(AgentError):  # a link out of the workspace
                if _NAME.fullmatch(file.stem) and not workspace.is_secret(file):
                    found[file.stem] = workspace.resolve(file)
    return found


def _built_in() -> dict[str, Traversable]:
    folder = files(__package__).joinpath("builtin_roles")
    return {file.name.removesuffix(".md"): file for file in sorted(folder.iterdir(), key=lambda f: f.name)}


def load_role(name: str, context: ToolContext) -> Role:
    found = _built_in() | _users_files(context.workspace)
    if name not in found:
        hint = f"Write {FOLDER}/{name}.md, or use one of: {', '.join(found)}."
        raise AgentError("bad_role", f"There is no role {name}.", hint)
    role = _parse(found[name])
    return role.model_copy(update={"prompt": context.redactor.mask(role.prompt)})


def offer(context: ToolContext) -> str:
    """One line for the planner. The built-in roles need no description."""
    names = {name: name for name in _built_in()} | {name: f"{name} (reads)" for name in ("architect", "ask")}
    for name, file in islice(_users_files(context.workspace).items(), MAX_OFFERED):
        with contextlib.suppress(AgentError):  # a step that names it says what is wrong
            description = one_line(_parse(file).description, 100)
            names[name] = f"{name} ({description})" if description else name
    return context.redactor.mask(f"A step with no code may have a `role`: {', '.join(names.values())}.")
