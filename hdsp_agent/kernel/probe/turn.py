"""Reserves the kernel's next turn for one cell of the agent's.

A queued request cannot be withdrawn. So if another cell slips in first, ours is emptied when its turn
comes, and the client sends it again unless it has been cancelled meanwhile.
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


class _Emptier(ast.NodeTransformer):
    def visit_Module(self, node: ast.Module) -> ast.Module:
        return ast.Module(body=[], type_ignores=[])


class _Reservation:
    def __init__(self, ticket: str) -> None:
        self.ticket = ticket
        self.overtaken = False
        self._cleanup = contextlib.ExitStack()
        shell().events.register("pre_run_cell", self._before_cell)
        shell().events.register("post_run_cell", self._after_cell)

    def is_for(self, cell: Any) -> bool:
        return getattr(cell, "cell_id", None) == self.ticket

    def _before_cell(self, cell: Any) -> None:
        if not self.is_for(cell):
            self.overtaken = True
            return
        # Magics such as %%capture run cells of their own inside ours.
        shell().events.unregister("pre_run_cell", self._before_cell)
        if self.overtaken:
            shell().payload_manager.write_payload({"source": EMPTIED})
            emptier = _Emptier()
            shell().ast_transformers.append(emptier)
            self._cleanup.callback(shell().ast_transformers.remove, emptier)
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


def reserve(client: str, ticket: str) -> bool:
    """`ticket` will come as the cell's id. False if this kernel cannot honour it."""
    if "ipykernel.zmqshell" not in sys.modules:
        return False
    if client in _latest:
        _latest[client].release()
    _latest[client] = _Reservation(ticket)
    return True


def is_agents(cell: Any) -> bool:
    """Whether a cell that is about to start is one of the agent's, and will really run."""
    for reservation in _latest.values():
        if reservation.is_for(cell):
            return not reservation.overtaken
    return failures_are_raising()
