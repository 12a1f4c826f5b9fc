"""Notebooks on their way to a tab or to the contents manager. Every function blocks."""

from typing import Any

from nbformat import from_dict
from nbformat.v4.rwbase import rejoin_lines

from hdsp_agent.notebook.cell_ids import Document, RawCell
from hdsp_agent.notebook.prompt_cells import prompts_to_markdown
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.cells import METADATA_KEY
from hdsp_agent.protocol.requests import RawCells


def contents_model(document: Document) -> dict[str, Any]:
    """As a browser would save it: text in one piece, and the cells that have just run here trusted."""
    content = rejoin_lines(from_dict(document))
    for cell in content.cells:
        if cell.cell_type == "code" and METADATA_KEY in cell.metadata:
            cell.metadata.setdefault("trusted", True)
    return {"type": "notebook", "format": "json", "content": content}


def without_prompts(notebook: RawCells) -> list[RawCell]:
    document: Document = {"nbformat_minor": notebook.nbformat_minor, "cells": notebook.cells}
    try:
        prompts_to_markdown(document)
    except (KeyError, TypeError, AttributeError):
        raise AgentError("bad_request", "`cells` must be cells as nbformat stores them.") from None
    cells: list[RawCell] = document["cells"]
    return cells
