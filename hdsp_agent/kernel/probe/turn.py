"""Makes sure that no other cell runs between the agent's snapshot and the agent's cell.

A queued request cannot be withdrawn. So if another cell runs first, the agent's cell is replaced by an
empty one, and the client sends it again unless it has been cancelled meanwhile.
"""

from __future__ import annotations

import ast
import contextlib
import sys
from typing import Any

from .commands import failures_are_raising, failures_raise
from .namespace import shell

EMPTIED = "hdsp_agent_emptied"
"""The source of the payload by which a cell's reply says that it did not run."""


class _RemoveStatements(ast.NodeTransformer):
    def visit_Module(self, node: ast.Module) -> ast.Module:
        return ast.Module(body=[], type_ignores=[])


class _Reservation:
    def __init__(self, cell_id: str) -> None:
        self.cell_id = cell_id
        self.preempted = False
        self._cleanup = contextlib.ExitStack()
        shell().events.register("pre_run_cell", self._before_cell)
        shell().events.register("post_run_cell", self._after_cell)

    def is_for(self, cell: Any) -> bool:
        return getattr(cell, "cell_id", None) == self.cell_id

    def _before_cell(self, cell: Any) -> None:
        if not self.is_for(cell):
            self.preempted = True
            return
        # Magics such as %%capture run cells of their own inside ours.
        shell().events.unregister("pre_run_cell", self._before_cell)
        if self.preempted:
            shell().payload_manager.write_payload({"source": EMPTIED})
            transformer = _RemoveStatements()
            shell().ast_transformers.append(transformer)
            self._cleanup.callback(shell().ast_transformers.remove, transformer)
        else:
            self._cleanup.enter_context(failures_raise())

    def _after_cell(self, result: Any) -> None:
        if result is None or self.is_for(result.info):
            self.release()

    def release(self) -> None:
        self._cleanup.close()
        for event, callback in (("pre_run_cell", self._before_cell), ("post_run_cell", self._after_cell)):
            with contextlib.suppress(ValueError):
                shell().events.unregister(event, callback)


_latest: dict[str, _Reservation] = {}


def reserve(client: str, cell_id: str) -> bool:
    """Reserve the next execution for the cell with this id. False if this kernel does not support it."""
    if "ipykernel.zmqshell" not in sys.modules:
        return False
    if client in _latest:
        _latest[client].release()
    _latest[client] = _Reservation(cell_id)
    return True


def is_agent_cell(cell: Any) -> bool:
    """Whether a cell that is about to start is one of the agent's, and will really run."""
    for reservation in _latest.values():
        if reservation.is_for(cell):
            return not reservation.preempted
    return failures_are_raising()
