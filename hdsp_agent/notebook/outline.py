"""A notebook in a bounded number of characters: one line a cell, and no output values."""

import re
from collections.abc import Sequence

from hdsp_agent.protocol.cells import Cell
from hdsp_agent.protocol.evidence import Output
from hdsp_agent.protocol.text import count, one_line

_ENCODED = re.compile(r"(?<=base64,)[\w+/=]+|[A-Za-z0-9+/]{48,}=*")
_DISPLAY_KINDS = {
    "jupyter.widget": "widget",
    "image/": "image",
    "plotly": "plot",
    "vega": "plot",
    "html": "html",
}


def outline(cells: Sequence[Cell], *, budget: int = 1200, around: str | None = None, start: int = 0) -> str:
    """List the cells from position `start`, or those nearest to the cell with the id `around`.

    `budget` is in characters. However small it is, one cell is listed.
    """
    if not cells:
        return "The notebook has no cells."
    if start >= len(cells):
        return f"The notebook has {count(len(cells), 'cell')}: start must be under {len(cells)}."
    centre = next((index for index, cell in enumerate(cells) if cell.id == around), None)
    order: Sequence[int] = range(max(start, 0), len(cells))
    if centre is not None:
        order = sorted(range(len(cells)), key=lambda index: abs(index - centre))
    room = budget - len(_footer(len(cells), len(cells), len(cells) * 10))
    lines: dict[int, str] = {}
    for index in order:
        line = _line(cells[index])
        room -= len(line) + 1
        if room < 0 and lines:
            break
        lines[index] = line
    return "\n".join(
        [*(lines[index] for index in sorted(lines)), _footer(min(lines), max(lines), len(cells))]
    )


def _footer(first: int, last: int, total: int) -> str:
    if first == 0 and last == total - 1:
        return "(read_notebook with cell_id shows a whole cell)"
    following = last + 1 if last + 1 < total else 0
    how = f"read_notebook with start={following} lists more, with cell_id shows one"
    return f"(cells {first}-{last} of {total}; {how})"


def _line(cell: Cell) -> str:
    lines = cell.source.strip().splitlines()
    text = one_line(_ENCODED.sub("…", lines[0][:400]), 60) if lines else "(empty)"
    kind = "" if cell.cell_type == "code" else f" {one_line(cell.cell_type, 12)}"
    more = f" (+{count(len(lines) - 1, 'line')})" if len(lines) > 1 else ""
    outputs = ", ".join(dict.fromkeys(map(_kind, cell.outputs)))
    kind += f" [{cell.execution_count}]" if cell.execution_count else ""
    return f"{cell.id}{kind}: {text}{more}" + (f" -> {one_line(outputs, 80)}" if outputs else "")


def _kind(output: Output) -> str:
    if output.get("output_type") == "error":
        return f"error {one_line(str(output.get('ename', '')), 40)}"
    if output.get("output_type") == "stream":
        return "stderr" if output.get("name") == "stderr" else "text"
    types = " ".join(output.get("data", {}))
    return next((kind for part, kind in _DISPLAY_KINDS.items() if part in types), "text")
