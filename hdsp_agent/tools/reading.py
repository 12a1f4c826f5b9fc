"""Tools that look, and change nothing."""

import asyncio
from importlib.resources import files
from typing import Literal, get_args

from pydantic import BaseModel, Field

from hdsp_agent.data.tables import describe_profile, is_table, profile_file
from hdsp_agent.kernel.describe import describe_outputs, images_of
from hdsp_agent.notebook.document import cells_of
from hdsp_agent.notebook.outline import outline
from hdsp_agent.notebook.storage import load_notebook
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.cells import Cell
from hdsp_agent.protocol.text import one_line
from hdsp_agent.tools.tool import Observation, Tool, ToolContext

PAGE = 5000
Topic = Literal["explore", "train", "project", "feature", "bug", "app"]
TOPICS: tuple[Topic, ...] = get_args(Topic)


class ListDirectory(BaseModel):
    path: str


class ReadFile(BaseModel):
    path: str
    start_line: int = Field(default=1, ge=1)


class SearchFiles(BaseModel):
    pattern: str
    path: str = "."


class ReadNotebook(BaseModel):
    path: str | None = None
    cell_id: str | None = None
    start: int = Field(default=0, ge=0)


class Inspect(BaseModel):
    target: str
    sheet: str | None = None


class ReadGuide(BaseModel):
    topic: Topic


async def list_directory(args: ListDirectory, desk: ToolContext) -> Observation:
    listing = await asyncio.to_thread(desk.workspace.list_directory, args.path or ".")
    return Observation(desk.as_data(listing), f"Listed {args.path or '.'}")


async def read_file(args: ReadFile, desk: ToolContext) -> Observation:
    """The agent has asked the user before it calls this for a secret file."""
    if not desk.may_quote(args.path):
        if is_table(args.path):
            return await inspect(Inspect(target=args.path), desk)
        raise AgentError("not_shared", f"{args.path} may hold data, and the user shares only schemas.")
    page = await asyncio.to_thread(desk.workspace.read, args.path, args.start_line, allow_secret=True)
    desk.files_read[desk.workspace.relative(desk.workspace.resolve(args.path))] = page.digest
    return Observation(desk.as_data(page.text), f"Read {args.path}")


async def search_files(args: SearchFiles, desk: ToolContext) -> Observation:
    found = await asyncio.to_thread(
        desk.workspace.search, args.pattern, args.path, show_text=desk.share_values
    )
    return Observation(desk.as_data(found), f"Searched for {one_line(args.pattern, 50)}")


def find_cell(cells: list[Cell], cell_id: str) -> Cell:
    for cell in cells:
        if cell.id == cell_id:
            return cell
    raise AgentError("unknown_cell", f"The notebook has no cell {cell_id}.", "read_notebook lists the ids.")


def describe_cell(cell: Cell, desk: ToolContext) -> str:
    desk.cells_read[cell.id] = cell.source
    outputs = describe_outputs(cell.outputs, share_values=desk.share_values, limit=8 * PAGE)
    return cell.source + (f"\n--- outputs ---\n{outputs}" if cell.outputs else "")


async def read_notebook(args: ReadNotebook, desk: ToolContext) -> Observation:
    if args.path:
        cells = await asyncio.to_thread(
            lambda: cells_of(load_notebook(desk.workspace.resolve(args.path or "")))
        )
    else:
        cells = await desk.cells(args.cell_id)
    if args.cell_id is None:
        return Observation(desk.as_data(outline(cells, budget=PAGE, start=args.start)), "Read the notebook")
    cell = find_cell(cells, args.cell_id)
    text, end = describe_cell(cell, desk), args.start + PAGE
    more = f"\nThere is more: pass start={end}." if len(text) > end else ""
    images = await asyncio.to_thread(images_of, cell.outputs) if desk.share_values and not args.start else []
    return Observation(desk.as_data(text[args.start : end]) + more, "Read a cell", images)


def describe_file(path: str, desk: ToolContext, budget: int, sheet: str | None = None) -> str:
    """Blocks."""
    if desk.workspace.is_secret(path):
        raise AgentError("secret_file", f"{path} holds secrets, so it is not profiled.")
    profile = profile_file(desk.readable(path), path, sheet=sheet)
    return describe_profile(profile, share_values=desk.share_values, budget=budget)


async def inspect(args: Inspect, desk: ToolContext) -> Observation:
    names_file = is_table(args.target) and await asyncio.to_thread(_exists, args.target, desk)
    try:
        if names_file:
            text = await asyncio.to_thread(describe_file, args.target, desk, PAGE, args.sheet)
        else:
            text = await desk.probe.inspect(args.target, share_values=desk.share_values)
    except AgentError as error:
        if not names_file and is_table(args.target):
            raise AgentError("not_found", f"There is no file or variable {args.target}.") from error
        raise
    return Observation(desk.as_data(text), f"Inspected {one_line(args.target, 50)}")


def _exists(path: str, desk: ToolContext) -> bool:
    return desk.readable(path).is_file()


def guide(topic: str) -> str:
    if topic not in TOPICS:
        raise AgentError("unknown_playbook", f"There is no playbook {topic}.", f"Use {', '.join(TOPICS)}.")
    return files(__package__).joinpath("guides", f"{topic}.md").read_text(encoding="utf-8").strip()


async def read_guide(args: ReadGuide, desk: ToolContext) -> Observation:
    return Observation(guide(args.topic), f"Read the {args.topic} playbook")


READ_NOTEBOOK = Tool(
    "read_notebook",
    "Outline this notebook (or another, at `path`), or read one cell with its outputs and plots.",
    ReadNotebook,
    "read",
    read_notebook,
)
READ_TOOLS = (
    Tool("inspect", "Profile a variable or a data file.", Inspect, "read", inspect),
    READ_NOTEBOOK,
    Tool("list_directory", "List a folder.", ListDirectory, "read", list_directory),
    Tool("read_file", "Read a page of a text file.", ReadFile, "read", read_file),
    Tool("search_files", "Search files with a regex.", SearchFiles, "read", search_files),
)
READ_GUIDE = Tool("read_guide", "Get the playbook for a larger task.", ReadGuide, "read", read_guide)
