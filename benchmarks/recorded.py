"""Runs recorded notebooks as plans, beside nbclient on the same cells.

    python -m benchmarks.recorded DAEVAL_FOLDER [--every N]

Each side starts a fresh kernel in a fresh folder, and stops at the first cell that fails. Where outputs
differ, nbclient runs again: a notebook that differs from itself is counted apart.
"""

import argparse
import asyncio
import json
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from benchmarks.common import run_as_plan, scratch, verdict
from hdsp_agent.kernel.describe import has_figure, output_text

PREAMBLE = "import numpy as np, pandas as pd, matplotlib.pyplot as plt\nnp.random.seed(0)"
INCIDENTAL = re.compile(r"0x[0-9a-f]{6,}|ipykernel_\d+|\d\d:\d\d:\d\d")


def digest(cells):
    return [(INCIDENTAL.sub("", output_text(cell["outputs"])), has_figure(cell["outputs"])) for cell in cells]


async def with_nbclient(workspace, codes):
    """The outputs of the cells before the first that fails."""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code) for code in codes])
    client = NotebookClient(notebook, kernel_name="python3", resources={"metadata": {"path": str(workspace)}})
    try:
        await client.async_execute(stderr=subprocess.DEVNULL)
    except CellExecutionError:
        return digest(notebook.cells[: client.code_cells_executed - 1])
    return digest(notebook.cells)


async def with_agent(workspace, codes, warnings):
    steps = [{"id": f"s{n}", "description": f"Cell {n}", "code": code} for n, code in enumerate(codes)]
    async with run_as_plan(workspace, steps, allow_actions=["overwrite_data"]) as hosted:
        for action in hosted.record.actions.values():
            warnings += [
                (text, action.start.code) for change in action.end.data_changes for text in change.warnings
            ]
    return digest(nbformat.read(workspace / "run.ipynb", 4).cells)


async def timed(table, work, *arguments):
    with scratch() as workspace:
        (workspace / "input").mkdir()
        shutil.copy(table, workspace / "input")
        started = time.perf_counter()
        return await work(workspace, *arguments), time.perf_counter() - started


async def main(folder, runs):
    tally, warnings = Counter(), []
    for number, run in enumerate(runs):
        codes = [PREAMBLE, *(cell["code"] for cell in run["cells"] if cell["code"].strip())]
        table = folder / "tables" / run["file_name"]
        theirs, their_time = await timed(table, with_nbclient, codes)
        ours, our_time = await timed(table, with_agent, codes, warnings)
        is_steady = ours == theirs or (await timed(table, with_nbclient, codes))[0] == theirs
        outcome = "same" if ours == theirs else "different" if is_steady else "differs from itself"
        tally.update({outcome: 1, "nbclient": their_time, "agent": our_time, "cells run": len(ours) - 1})
        tally.update(
            {"with a failing cell": len(theirs) < len(codes), "other first failure": len(ours) != len(theirs)}
        )
        if outcome != "same":
            print(f"Notebook {number} (question {run['id']}, {run['model']}): {outcome}", flush=True)
    for text, code in warnings:
        print(f"Data warning: {text}\n    {' '.join(code.split())[:300]}")
    print(f"{len(runs)} notebooks:", {name: round(value) for name, value in tally.items()})
    print(f"{len(warnings)} data warnings")
    is_quick = verdict("Time against nbclient", tally["agent"] / tally["nbclient"], 1.25)
    return is_quick and not tally["different"] and not tally["other first failure"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take one notebook in N")
    options = parser.parse_args()
    lines = (options.folder / "runs.jsonl").read_text(encoding="utf-8").splitlines()
    sys.exit(not asyncio.run(main(options.folder, [json.loads(line) for line in lines[:: options.every]])))
