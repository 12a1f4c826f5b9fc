"""Turn whatever was passed as `edits` into hunks."""

from pydantic import ValidationError

from hdsp_agent.editing import blocks, patches
from hdsp_agent.editing.edit import Edit, EditError, Hunk
from hdsp_agent.editing.lines import split_lines, with_lf
from hdsp_agent.protocol.base import explain

BOM = "\ufeff"
FORMATS = (
    'Send a list of {"search": ..., "replace": ...}, or a string of search/replace blocks, '
    "a unified diff or a '*** Begin Patch' patch."
)


def parse_edits(edits: object, text: str) -> list[Hunk]:
    """`text` is what will be edited: it tells a marker from a line that only looks like one."""
    if isinstance(edits, str):
        hunks = _parse_string(edits, text)
    elif isinstance(edits, list | tuple):
        hunks = [_parse_item(item, number) for number, item in enumerate(edits, 1)]
    else:
        raise EditError(
            "bad_edit", f"The edits must be a list or a string, not {type(edits).__name__}.", FORMATS
        )
    if not hunks:
        raise EditError("bad_edit", "No edit was found.", FORMATS)
    return hunks


def _parse_string(edits: str, text: str) -> list[Hunk]:
    lines = split_lines(edits.removeprefix(BOM))
    # The first marker decides, since any format can quote the markers of another.
    for line in lines:
        if blocks.OPENING.fullmatch(line):
            return blocks.parse_blocks(lines, text)
        if line.startswith(patches.OPENINGS):
            return patches.parse_patch(lines, text)
    return []


def _parse_item(item: object, number: int) -> Hunk:
    try:
        edit = Edit.model_validate(item)
    except ValidationError as error:
        raise EditError("bad_edit", f"Edit {number} is not valid: {explain(error)}.", FORMATS) from None
    return Hunk(with_lf(edit.search), with_lf(edit.replace), all=edit.all, line=edit.line)
