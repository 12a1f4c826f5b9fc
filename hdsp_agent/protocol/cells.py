"""Notebook cells as the agent reads them, and the changes that it makes to them."""

from typing import Literal

from hdsp_agent.protocol.base import Data
from hdsp_agent.protocol.evidence import Output

METADATA_KEY = "hdsp_agent"


class Cell(Data):
    id: str
    cell_type: str = "code"
    source: str = ""
    outputs: list[Output] = []
    execution_count: int | None = None


class CellMark(Data):
    """Stored in an agent cell's metadata, under `METADATA_KEY`."""

    version: Literal[1] = 1
    run_id: str
    step_id: str


class CellChange(Data):
    """One change to one cell. Applying it twice does no harm.

    - `insert`: a new code cell after the cell `after`; at the end if that is None or gone. Skipped if
      the id is there already.
    - `source`: replace the text, only if it still equals `expected`.
    - `outputs`: replace the outputs and the execution count.
    - `remove`: delete the cell, only if its text still equals `expected`.

    The last three are skipped if the cell is gone.
    """

    op: Literal["insert", "source", "outputs", "remove"]
    cell_id: str
    after: str | None = None
    source: str = ""
    expected: str = ""
    outputs: list[Output] = []
    execution_count: int | None = None
    running: bool = False
    mark: CellMark | None = None
