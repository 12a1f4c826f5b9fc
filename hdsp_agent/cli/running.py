"""The commands that make or change a run: `run`, `resume` and `undo`."""

import asyncio
import contextlib
from argparse import Namespace
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from hdsp_agent.agent.record import Record
from hdsp_agent.agent.result import result_of
from hdsp_agent.cli.headless import create, hosting, request_from, see_through
from hdsp_agent.cli.terminal import Terminal, has_terminal
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.commands import Choice, Command, RunRequest
from hdsp_agent.protocol.status import RunResult
from hdsp_agent.runs.hosted import HostedRun
from hdsp_agent.runs.manager import Origin, RunManager
from hdsp_agent.runs.plain import ending_text, printable

EXIT_STATUS = {"completed": 0, "failed": 1, "cancelled": 1, "limit_reached": 1}
NEEDS_A_PERSON = 3

Opener = Callable[[RunManager], Awaitable[HostedRun]]


def flags_of(arguments: Namespace) -> dict[str, Any]:
    given = {name: getattr(arguments, name, None) for name in ("model", "device", "record", "max_iterations")}
    return {name: value for name, value in given.items() if value is not None}


def read_plan(file: str) -> str:
    try:
        return Path(file).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise AgentError("bad_usage", f"Cannot read the plan {file}: {error}.") from None


def _how_to_go_on(record: Record) -> str:
    resume = f"hdsp-agent resume {record.id}"
    if record.pause:
        return f"To go on: {resume} --choose {'|'.join(record.pause.choices)}"
    return (
        f"To answer: {resume} --answer TEXT"
        if record.state == "clarifying"
        else f"To approve it: {resume} --yes"
    )


def _standing_choice(record: Record) -> Choice | None:
    """What resuming itself asks for. It never repeats a side effect, and never allows a risky action."""
    assert record.pause is not None
    if record.pause.reason in ("limit", "model"):
        return record.pause.choices[0]
    return "continue" if record.pause.reason == "interrupted" and "continue" in record.pause.choices else None


def _first_word(record: Record, arguments: Namespace) -> Command | None:
    choice = arguments.choose or (_standing_choice(record) if record.pause else None)
    if choice:
        return Command(action="choose", gate=record.gate, choice=choice, text=arguments.answer or "")
    if arguments.answer and record.state == "awaiting_approval":
        return Command(action="feedback", plan_version=record.plan_version, text=arguments.answer)
    return Command(action="answer", gate=record.gate, text=arguments.answer) if arguments.answer else None


def _may_rebuild_unasked(record: Record) -> bool:
    """`--yes` covers running an approved plan's cells again, as long as they only made variables."""
    if record.pause is None or "rebuild" not in record.pause.choices or record.pause.step_id is None:
        return False
    was_cut_off = any(action.end and action.end.status == "kernel_lost" for action in record.standing())
    wrote = any(action.file_changes for action in record.standing() if action.start.kind == "cell")
    return not (was_cut_off or wrote or record.permits.granted or record.permits.kinds)


async def attend(arguments: Namespace, opener: Opener, root: Path, *, resuming: bool = False) -> RunResult:
    async with hosting(root, headless=not has_terminal()) as manager:
        hosted = await opener(manager)
        record, terminal = hosted.record, Terminal(hosted)

        async def person(_: HostedRun) -> Command | None:
            if resuming and arguments.yes and _may_rebuild_unasked(record):
                return Command(action="choose", gate=record.gate, choice="rebuild")
            return await terminal.ask() if has_terminal() else None

        try:
            if not resuming:
                await hosted.start()
            elif record.end is None:
                hosted.flags, hosted.driver.approves_plans = (
                    flags_of(arguments),
                    arguments.yes or record.start.approve,
                )
                await _take_up(hosted, _first_word(record, arguments))
            await see_through(hosted, person)
            if getattr(arguments, "reproduce", False) and record.end and record.end.status == "completed":
                await hosted.submit(Command(action="reproduce"))
                await hosted.driver.rested()
        except asyncio.CancelledError:  # Ctrl-C
            with contextlib.suppress(AgentError):
                await hosted.submit(Command(action="stop"))
        finally:
            terminal.rest()
        _report(hosted, terminal, as_json=getattr(arguments, "json", False))
        return result_of(record)


async def _take_up(hosted: HostedRun, command: Command | None) -> None:
    if command:
        await hosted.submit(command)
    else:
        await hosted.resume()


def _report(hosted: HostedRun, terminal: Terminal, *, as_json: bool) -> None:
    record, view, result = hosted.record, hosted.view(), result_of(hosted.record)
    if record.end is None:
        terminal.show_what_waits()
    if as_json:
        print(result.model_dump_json())
    elif record.end or record.state == "clarifying":
        print(ending_text(view) if record.end else printable(result.summary))
    terminal.say(
        " · ".join(filter(None, [f"Run {record.id}: {result.status}", record.notebook, view.meter])), "dim"
    )
    if record.end is None:
        terminal.say(_how_to_go_on(record))


def start(arguments: Namespace, request: RunRequest, origin: Origin) -> RunResult:
    return asyncio.run(attend(arguments, lambda manager: create(manager, request, origin), origin.cwd))


def exit_status(result: RunResult) -> int:
    return EXIT_STATUS.get(result.status, NEEDS_A_PERSON)


def run(arguments: Namespace) -> int:
    request = request_from(
        prompt=arguments.text,
        mode=arguments.mode,
        notebook=arguments.notebook or "",
        model=arguments.model,
        max_iterations=arguments.max_iterations,
        playbook=arguments.playbook,
        deep=arguments.deep,
        plan_markdown=read_plan(arguments.load) if arguments.load else None,
    )
    origin = Origin(Path.cwd().resolve(), approve=arguments.yes, flags=flags_of(arguments))
    return exit_status(start(arguments, request, origin))


def resume(arguments: Namespace) -> int:
    attending = attend(arguments, lambda manager: manager.get(arguments.run_id), Path.cwd(), resuming=True)
    return exit_status(asyncio.run(attending))


def undo(arguments: Namespace) -> int:
    async def work() -> None:
        async with hosting(Path.cwd()) as manager:
            hosted = await manager.get(arguments.run_id)
            if hosted.record.end is None:
                await hosted.submit(Command(action="stop"))
            before = len(hosted.record.outcomes)
            await hosted.submit(Command(action="undo", step_id=arguments.step))
            print(printable("\n".join(entry.text for entry in hosted.record.outcomes[before:])))

    asyncio.run(work())
    return 0
