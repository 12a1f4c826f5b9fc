"""Tools that change something. Each only prepares an intent: the agent decides whether it happens."""

import asyncio
from dataclasses import dataclass

from pydantic import BaseModel, Field

from hdsp_agent.editing import Edit, EditError, apply_edits
from hdsp_agent.files.masking import contains_mask
from hdsp_agent.files.workspace import PendingWrite
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.cells import Cell
from hdsp_agent.tools.reading import find_cell
from hdsp_agent.tools.tool import Tool, ToolContext

DEFAULT_SECONDS = 60
UNASKED_SECONDS = 180


@dataclass(frozen=True)
class CellIntent:
    """Run `code` in a new cell, or put it in place of the cell `replaces`."""

    code: str
    replaces: Cell | None = None
    runs: bool = True


@dataclass(frozen=True)
class CommandIntent:
    command: str
    seconds: float = UNASKED_SECONDS


Intent = CellIntent | CommandIntent | PendingWrite


class RunCell(BaseModel):
    code: str = Field(min_length=1)


class EditCell(BaseModel):
    cell_id: str
    edits: list[Edit] | str
    run: bool = False


class WriteFile(BaseModel):
    path: str
    content: str


class EditFile(BaseModel):
    path: str
    edits: list[Edit] | str


class RunCommand(BaseModel):
    command: str = Field(min_length=1)
    timeout: float = Field(default=DEFAULT_SECONDS, gt=0, le=86_400)


def refuse_mask(text: str, before: str | None = None) -> None:
    if contains_mask(text) and not contains_mask(before or ""):
        raise AgentError(
            "masked_secret",
            "That would write the mask of a secret in place of the secret.",
            "Edit around those lines, or read the secret from the environment.",
        )


async def run_cell(args: RunCell, desk: ToolContext) -> Intent:
    refuse_mask(args.code)
    return CellIntent(args.code)


async def edit_cell(args: EditCell, desk: ToolContext) -> CellIntent:
    cell = find_cell(await desk.cells(args.cell_id), args.cell_id)
    if desk.masker.mask_known(cell.source) != cell.source:
        hint = "Ask the user to take the key out of the notebook first."
        raise AgentError(
            "masked_secret", f"Cell {cell.id} holds a provider key, which no log may hold.", hint
        )
    if desk.cells_read.get(cell.id, cell.source) != cell.source:
        raise AgentError("stale_cell", f"Cell {cell.id} has changed since you read it.", "Read it again.")
    code = await asyncio.to_thread(apply_edits, cell.source, args.edits)
    if code == cell.source:
        raise AgentError("no_change", "No-op: the edit changes nothing.")
    refuse_mask(code, cell.source)
    runs = args.run and cell.cell_type == "code" and bool(code.strip())
    # Running a cell that still has an older syntax error would fail, and roll back this edit.
    return CellIntent(code, cell, runs=runs and await desk.probe.any_compiles([code, cell.source]))


async def change_file(args: WriteFile | EditFile, desk: ToolContext) -> Intent:
    return await asyncio.to_thread(_prepare, args, desk)


def _prepare(args: WriteFile | EditFile, desk: ToolContext) -> PendingWrite:
    workspace = desk.workspace
    seen = desk.files_read.get(workspace.relative(workspace.resolve(args.path)))
    try:
        if isinstance(args, WriteFile):
            pending = workspace.prepare_write(args.path, args.content, read_digest=seen)
        else:
            pending = workspace.prepare_edit(args.path, args.edits, read_digest=seen)
    except EditError as error:
        if desk.may_quote(args.path) and not workspace.is_secret(args.path):
            raise
        # The hint quotes the file's lines.
        raise AgentError(error.code, error.message) from None
    refuse_mask(pending.after, pending.before)
    return pending


async def run_command(args: RunCommand, desk: ToolContext) -> Intent:
    refuse_mask(args.command)
    return CommandIntent(args.command, args.timeout)


HOW_TO_EDIT = "Each search quotes whole lines and must match one place."
WRITE_TOOLS = (
    Tool("run_cell", "Add a code cell, run it and get its output.", RunCell, "write", run_cell),
    Tool("edit_cell", f"Edit a cell, and run it if `run`. {HOW_TO_EDIT}", EditCell, "write", edit_cell),
    Tool("write_file", "Create a text file, or replace all of one.", WriteFile, "write", change_file),
    Tool("edit_file", f"Edit a text file. {HOW_TO_EDIT}", EditFile, "write", change_file),
    Tool("run_command", "Run a shell command. timeout: 60 s, up to 180.", RunCommand, "write", run_command),
)
