"""The types of an edit: as callers give it, as every format is parsed, and its error."""

from dataclasses import dataclass

from pydantic import ConfigDict, Field

from hdsp_agent.editing.lines import split_lines
from hdsp_agent.protocol.base import AgentError, Data


class Edit(Data):
    """Replace one piece of text with another."""

    model_config = ConfigDict(extra="forbid")

    search: str = Field(strict=True, description="The text as it is now, with enough lines to be unique.")
    replace: str = Field(strict=True, description="What takes its place, in full.")
    all: bool = Field(default=False, description="Change every occurrence.")
    line: int | None = Field(default=None, ge=1, description="Where it starts, to choose among matches.")


class EditError(AgentError):
    """An edit was refused and nothing changed. Only `hint` quotes the text that was to be edited."""


@dataclass(frozen=True)
class Hunk:
    """One edit, whichever format it came in. Its line ends are all LF."""

    search: str
    replace: str
    all: bool = False
    line: int | None = None
    # Blocks and patches quote lines; only the list of edits can quote a part of one.
    whole_lines: bool = False
    # Lines that come before the edit, outermost first, such as its class and its method.
    anchors: tuple[str, ...] = ()
    at_end: bool = False
    # None keeps the text's final newline, or the lack of one.
    final_newline: bool | None = None

    @property
    def quoted(self) -> list[str]:
        return split_lines(self.search)

    @property
    def replacement(self) -> list[str]:
        # A search that stops short of its line's end leaves that end in place, after the replacement.
        return split_lines(self.replace + "\n" * bool(self.replace and not self.search.endswith("\n")))
