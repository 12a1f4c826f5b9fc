"""Drives a run until it needs a person or ends, and takes their commands. No task exists while it waits."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any

from hdsp_agent.agent import decisions, phases
from hdsp_agent.agent.guard import Rampage
from hdsp_agent.agent.loop import take_turn
from hdsp_agent.agent.planning import propose_users_plan
from hdsp_agent.agent.prechecks import kernel_lost
from hdsp_agent.agent.progress import Action
from hdsp_agent.agent.reproduce import reproduce
from hdsp_agent.agent.run import NeedsPerson, Run
from hdsp_agent.agent.states import WORKING
from hdsp_agent.agent.steps import execute
from hdsp_agent.agent.undo import clear_leftovers, undo, undoable
from hdsp_agent.kernel.executor import KernelLost
from hdsp_agent.llm.model import ModelError
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.cells import CellChange
from hdsp_agent.protocol.commands import Command
from hdsp_agent.protocol.events import (
    ActionFinished,
    Approved,
    ChangeAccepted,
    GateAnswered,
    Paused,
    RunEnded,
)
from hdsp_agent.protocol.status import Pause
from hdsp_agent.workspace.prompts import mark_done

logger = logging.getLogger(__name__)


class Driver:
    def __init__(self, run: Run, on_rest: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """`on_rest` is awaited each time the run stops working, to put the log and the notebook on disk."""
        self.run = run
        self.approves_plans = run.record.start.approve
        """`--yes`. No command can set it."""
        self._on_rest = on_rest
        self._task: asyncio.Task[None] | None = None
        self._commands = asyncio.Lock()

    @property
    def busy(self) -> bool:
        return self._task is not None

    def start(self) -> None:
        if not self.busy:
            self._spawn(self._drive)

    async def rested(self) -> None:
        while self._task:
            await asyncio.wait([self._task])

    async def halt(self) -> None:
        """Stop working, and leave the run as it is."""
        if self._task and not self._task.cancelling():
            await asyncio.sleep(0)  # a task that has not begun would skip its own clean-up
            if self._task:
                self._task.cancel()
        await self.rested()

    def mark_cut_off(self) -> None:
        """For a run whose process ended while it was at work. Nothing may then go on by itself."""
        record = self.run.record
        if record.state not in WORKING:
            return
        cut = [action for action in record.actions.values() if action.end is None]
        for action in cut:
            error = "The agent's process ended while this ran. It may have partly or wholly run."
            self.run.emit(ActionFinished(action=action.id, status="interrupted", error=error, report=error))
        title = "The run was cut off"
        detail = "The agent's process ended while the run was at work. Nothing has run since."
        self.run.emit(
            Paused(
                pause=Pause(reason="interrupted", title=title, detail=detail, choices=["continue", "abort"])
            )
        )

    async def submit(self, command: Command) -> None:
        command.require_complete()
        if command.action == "stop":
            return await self._stop()
        async with self._commands:
            record = self.run.record
            if record.state not in WORKING and not self.run.is_reviewing:
                await self.rested()  # it is only saving
            if command.action in ("undo", "reject", "accept", "reproduce"):
                return await self._review(command)
            self.run.emit(*decisions.decide(record, command))
            self.start()
            return await self.run.log.flush()

    async def _stop(self) -> None:
        record = self.run.record
        if record.end is None or self.run.is_reviewing:
            await self.halt()
        if record.end is None:
            self.run.emit(decisions.stopped(record))
            self.start()
        await self.rested()

    async def _review(self, command: Command) -> None:
        run, record = self.run, self.run.record
        decisions.require_state(record, "reviewing")
        if self.busy:
            raise AgentError("busy", "The run is still busy.", "Wait for it, or press Stop.")
        if command.action == "reproduce":
            return self._spawn(lambda: self._look_back(reproduce(run), None))
        actions = self._chosen(command)
        if command.action == "accept":
            run.emit(ChangeAccepted(action=actions[0].id))
            return self.start()
        refusals: list[AgentError] = []
        self._spawn(lambda: self._look_back(undo(run, actions), refusals))
        await self.rested()
        if refusals:
            raise refusals[0]
        return None

    def _chosen(self, command: Command) -> list[Action]:
        record = self.run.record
        if command.step_id is not None and command.step_id not in record.steps:
            raise AgentError("not_found", f"The run has no step {command.step_id}.")
        actions = undoable(record, command.step_id)
        if command.action != "undo":
            actions = [action for action in actions if action.id == command.change_id]
        if not actions:
            raise AgentError(
                "nothing_to_undo", "There is nothing to undo: it changed nothing, or is undone already."
            )
        return actions

    async def _look_back(self, work: Coroutine[Any, Any, None], refusals: list[AgentError] | None) -> None:
        self.run.is_reviewing = True
        self.run.show_status("Waiting for the kernel")
        try:
            await work
        except AgentError as error:
            self.run.note("warning", str(error))
            if refusals is not None:
                refusals.append(error)
        finally:
            self.run.is_reviewing = False

    def _spawn(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        async def then_rest() -> None:
            try:
                await work()
            finally:
                try:
                    self._mark_prompt()
                    await self._on_rest()
                finally:
                    self._task = None
                    self.run.show_status("")

        self._task = asyncio.create_task(then_rest())

    async def _drive(self) -> None:
        run, record = self.run, self.run.record
        while True:
            if record.state == "awaiting_approval" and self._approves_itself():
                run.emit(Approved(plan_version=record.plan_version, by_person=False))
            if record.state not in WORKING:
                return
            try:
                await self._advance()
            except* Exception as errors:
                self._handle(errors.exceptions[0])

    def _approves_itself(self) -> bool:
        return self.approves_plans and not decisions.blockers(self.run.record)

    async def _advance(self) -> None:
        run = self.run
        if run.record.state == "executing":
            await execute(run)
        elif not await propose_users_plan(run):
            await clear_leftovers(run)
            await take_turn(run, phases.before_approval(run.record))
        await run.bench.notebook.save_if_due()

    def _handle(self, error: Exception) -> None:
        run, record = self.run, self.run.record
        if record.state not in WORKING:
            logger.error("Error after the run had stopped working", exc_info=error)
        elif record.gate_question and isinstance(error, NeedsPerson | AgentError):
            run.note("warning", str(error))
            run.emit(GateAnswered(text="Your question could not be answered. The plan still waits."))
        elif isinstance(error, NeedsPerson):
            run.emit(Paused(pause=error.pause))
        elif isinstance(error, KernelLost):
            run.emit(Paused(pause=kernel_lost(run, None)))
        elif isinstance(error, ModelError) or (isinstance(error, AgentError) and error.code == "storage"):
            pause = Pause(reason="model", title=error.message, detail=error.hint, choices=["retry", "abort"])
            run.emit(Paused(pause=pause))
        elif isinstance(error, AgentError | Rampage):
            run.emit(RunEnded(status="failed", summary=str(error)))
        else:
            logger.error("The run failed unexpectedly", exc_info=error)
            summary = f"HDSP Agent hit a bug of its own ({type(error).__name__}: {error}). Please report it."
            run.emit(RunEnded(status="failed", summary=summary))

    def _mark_prompt(self) -> None:
        """An answered prompt gains `--done`, and loses it again when all that it did is undone."""
        record = self.run.record
        cell, source = record.start.prompt_cell, record.prompt_source
        if cell is None or record.end is None:
            return
        is_answered = bool(undoable(record)) or (record.end.status == "completed" and not record.actions)
        wanted = (mark_done(cell.source, record.request.prompt) if is_answered else None) or cell.source
        if wanted != source:
            self.run.change_cell(CellChange(op="source", cell_id=cell.id, source=wanted, expected=source))
