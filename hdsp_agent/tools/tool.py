"""What a tool is, what it works with, and what it gives back."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from hdsp_agent.files.masking import Masker
from hdsp_agent.files.remote_workspace import RemoteWorkspace
from hdsp_agent.files.workspace import Workspace
from hdsp_agent.kernel.probe_client import ProbeClient
from hdsp_agent.llm.model import ToolSpec
from hdsp_agent.protocol.base import AgentError, explain
from hdsp_agent.protocol.cells import Cell
from hdsp_agent.protocol.messages import Image

SOURCE_SUFFIXES = frozenset(
    ".py .pyi .r .jl .sh .js .jsx .ts .tsx .css .toml .cfg .ini".split()  # noqa: SIM905
)
SOURCE_NAMES = frozenset({"Makefile", "Dockerfile", "requirements.txt"})
_KEPT_KEYWORDS = ("type", "enum", "required")
_USER_ONLY_FIELDS = frozenset({"note", "cell_id"})


@dataclass
class ToolContext:
    workspace: Workspace
    probe: ProbeClient
    masker: Masker
    cells: Callable[[str | None], Awaitable[list[Cell]]]
    share_values: bool
    files_read: dict[str, str] = field(default_factory=dict)
    """The digest of each file as the model last saw it."""
    cells_read: dict[str, str] = field(default_factory=dict)

    @property
    def remote(self) -> RemoteWorkspace | None:
        """The workspace, if it is on the machine of a gateway's kernel."""
        return self.workspace if isinstance(self.workspace, RemoteWorkspace) else None

    def readable(self, path: str) -> Path:
        """Where this process can read a file of the workspace. Blocks."""
        return self.remote.fetch(path) if self.remote else self.workspace.resolve(path)

    def as_data(self, text: str) -> str:
        """Fence text that neither we nor the user wrote, so that it cannot pass for an instruction."""
        inert = re.sub(r"(?i)<(?=\s*/?\s*data\s*>)", "&lt;", self.masker.mask(text))
        return f"<data>\n{inert.rstrip()}\n</data>"

    def may_quote(self, path: str) -> bool:
        """With `share_data = schema`, any file that is not plainly source code may hold data."""
        name = PurePath(path)
        return self.share_values or name.suffix.lower() in SOURCE_SUFFIXES or name.name in SOURCE_NAMES


@dataclass(frozen=True)
class Observation:
    text: str
    activity: str
    """What the user is shown, such as "Read orders.csv"."""
    images: list[Image] = field(default_factory=list)


@dataclass(frozen=True)
class Tool:
    """A read tool's function returns an `Observation`. A write tool's only prepares an `Intent`, which the
    agent then guards, snapshots and carries out. A control tool has no function: its phase handles it."""

    name: str
    description: str
    arguments: type[BaseModel]
    kind: Literal["read", "write", "control"]
    function: Callable[[Any, ToolContext], Awaitable[Any]] | None = None

    @cached_property
    def spec(self) -> ToolSpec:
        schema = self.arguments.model_json_schema()
        return ToolSpec(self.name, self.description, _lean(schema, schema.get("$defs", {})))

    def parse(self, arguments: str) -> BaseModel:
        try:
            return self.arguments.model_validate_json(arguments.strip() or "{}")
        except ValidationError as error:
            raise AgentError("bad_arguments", f"Bad arguments for {self.name}: {explain(error)}.") from None


def _lean(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Keep only what a model needs. Arguments are validated here in full, whatever was offered."""
    if "$ref" in schema:
        return _lean(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        return _lean(schema["anyOf"][0], definitions)
    lean = {key: schema[key] for key in _KEPT_KEYWORDS if key in schema}
    if "items" in schema:
        lean["items"] = _lean(schema["items"], definitions)
    if "properties" in schema:
        hidden = _USER_ONLY_FIELDS if schema.get("title") == "Step" else ()
        fields = schema["properties"].items()
        lean["properties"] = {name: _lean(value, definitions) for name, value in fields if name not in hidden}
    return lean
