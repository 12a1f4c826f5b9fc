"""Work on a tab's cells that the labextension leaves to Python, so that it is written once."""

from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.requests import RawCells
from hdsp_agent.workspace.cell_ids import Document, RawCell
from hdsp_agent.workspace.prompts import prompts_to_markdown


def without_prompts(notebook: RawCells) -> list[RawCell]:
    """Blocks."""
    document: Document = {"nbformat_minor": notebook.nbformat_minor, "cells": notebook.cells}
    try:
        prompts_to_markdown(document)
    except (KeyError, TypeError, AttributeError):
        raise AgentError("bad_request", "`cells` must be cells as nbformat stores them.") from None
    cells: list[RawCell] = document["cells"]
    return cells
