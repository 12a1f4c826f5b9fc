"""One notebook on both sides, and whether they agree."""

import asyncio
import os
import shutil
import time
from itertools import zip_longest
from typing import Literal

from pydantic import BaseModel

from benchmarks.common import scratch
from benchmarks.recorded.sides import with_agent, with_nbclient

# What the kernel held, and the folders that were there, when the notebooks were recorded.
PREAMBLE = "import numpy as np, pandas as pd, matplotlib.pyplot as plt\nnp.random.seed(0)"
FOLDERS = ("input", "working", "display")


class Failure(BaseModel):
    cell: int
    name: str
    message: str


class Comparison(BaseModel):
    """Cells count from 1, after the preamble."""

    version: Literal[1] = 1
    notebook: int
    outcome: Literal["same", "different", "differs from itself"]
    difference: str
    cells_run: int
    """By the agent, without the one that failed."""
    agent_failure: Failure | None
    nbclient_failure: Failure | None
    agent_seconds: float
    nbclient_seconds: float
    foreseen: list[int]
    """The cells that the gate called certain to fail."""
    warnings: list[tuple[int, str]]


def codes_of(recording):
    return [PREAMBLE, *(cell["code"] for cell in recording["cells"] if cell["code"].strip())]


def _timed(side, table, codes):
    with scratch() as workspace:
        for folder in FOLDERS:
            (workspace / folder).mkdir()
        shutil.copyfile(table, workspace / "input" / table.name)
        started = time.perf_counter()
        return asyncio.run(side(workspace, codes)), time.perf_counter() - started


def _failure(side):
    if not (side.cells and side.cells[-1].error):
        return None
    last = side.cells[-1]
    message = last.text.rpartition(f"{last.error}: ")[2][:200]
    return Failure(cell=len(side.cells) - 1, name=last.error, message=message)


def _differing(one, other):
    return {n: pair for n, pair in enumerate(zip_longest(one.cells, other.cells)) if pair[0] != pair[1]}


def judge(ours, theirs, run_again):
    """The outcome and its reason. Only a cell in which nbclient differs from itself is excused."""
    if ours.waiting:
        return "different", f"The run waits for a person: {ours.waiting}"
    differing = _differing(ours, theirs)
    if not differing:
        return "same", ""
    unexcused = differing.keys() - _differing(run_again(), theirs).keys()
    cell = min(unexcused or differing)
    reason = "Cell {}\n  agent:    {!r:.2000}\n  nbclient: {!r:.2000}".format(cell, *differing[cell])
    return "different" if unexcused else "differs from itself", reason


def compare(folder, number, recording):
    os.environ["PYTHONHASHSEED"] = "0"  # Both kernels then print a set in the same order.
    table, codes = folder / "tables" / recording["file_name"], codes_of(recording)
    # Whichever side goes second finds the caches warm, so they take turns.
    order = (with_agent, with_nbclient) if number % 2 else (with_nbclient, with_agent)
    results = {side: _timed(side, table, codes) for side in order}
    (ours, our_seconds), (theirs, their_seconds) = results[with_agent], results[with_nbclient]
    outcome, difference = judge(ours, theirs, lambda: _timed(with_nbclient, table, codes)[0])
    return Comparison(
        notebook=number,
        outcome=outcome,
        difference=difference,
        cells_run=sum(not cell.error for cell in ours.cells[1:]),
        agent_failure=_failure(ours),
        nbclient_failure=_failure(theirs),
        agent_seconds=our_seconds,
        nbclient_seconds=their_seconds,
        foreseen=sorted(ours.foreseen),
        warnings=ours.warnings,
    )
