"""The command line's grammar, and how any failure becomes a message and an exit status."""

import argparse
import importlib
import json
import sys
from collections.abc import Sequence
from typing import NoReturn

from hdsp_agent import __version__

MODES = ("auto", "plan", "fast", "ask")
CHOICES = ("continue", "retry", "skip", "replan", "abort", "allow", "allow_kind", "decline", "rebuild")
_GIVES_A_RESULT = ("run", "resume", "replay", "new")
_FAILURES = (
    "storage",
    "in_use",
    "undo_conflict",
    "nothing_to_undo",
    "damaged_log",
    "newer_log",
    "kernel_start_failed",
)


class _UsageError(Exception):
    pass


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise _UsageError(f"{message}. See `{self.prog} --help`.")


def _add_run_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help="approve plans; never a risky action")
    parser.add_argument("--model", help="provider:id, such as anthropic:claude-sonnet-5-6")
    parser.add_argument("--max-iterations", type=int, metavar="N", help="model requests allowed")
    parser.add_argument("--device", help="cpu, cuda or mps; detected if not given")
    parser.add_argument("--record", metavar="FILE", help="save the model's replies, for replay:FILE")
    parser.add_argument("--reproduce", action="store_true", help="then rerun the notebook in a fresh kernel")


def parser() -> argparse.ArgumentParser:
    main = _Parser(prog="hdsp-agent", description="A data-science agent whose plans you approve.")
    main.add_argument("--version", action="version", version=__version__)
    commands = main.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, module: str, summary: str, *, has_json: bool = False) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        added.set_defaults(module=module)
        if has_json:
            added.add_argument("--json", action="store_true", help="print only JSON on standard output")
        return added

    run = command("run", "running", "Do a task in this folder.", has_json=True)
    run.add_argument("text", nargs="?", default="", metavar="TEXT", help="what you want done")
    run.add_argument("--notebook", metavar="FILE", help="the notebook to create or continue")
    run.add_argument("--mode", choices=MODES, default="auto", help="default: auto")
    run.add_argument("--deep", action="store_true", help="plan in four stages")
    run.add_argument(
        "--load", metavar="PLAN.md", help="take this plan to the gate, instead of asking for one"
    )
    run.add_argument("--playbook", metavar="NAME", help="explore, train, project, feature, bug or app")
    _add_run_flags(run)

    resume = command("resume", "running", "Go on with a run that is waiting.", has_json=True)
    resume.add_argument("run_id", metavar="RUN_ID")
    resume.add_argument("--choose", choices=CHOICES, help="your choice at the pause that the run waits at")
    resume.add_argument(
        "--answer", metavar="TEXT", help="your answer to its questions, or feedback on its plan"
    )
    _add_run_flags(resume)

    undo = command("undo", "running", "Undo a run's cells and files.")
    undo.add_argument("run_id", metavar="RUN_ID")
    undo.add_argument("--step", metavar="ID", help="only this step, and those that depend on it")

    command("runs", "looking", "List runs, newest first.", has_json=True)
    command("plan", "looking", "Print a run's plan as PLAN.md.").add_argument("run_id", metavar="RUN_ID")
    command("sent", "looking", "Print all that a run sent to models.").add_argument(
        "run_id", metavar="RUN_ID"
    )
    inspect = command("inspect", "looking", "Profile a data file, and say how to read it.", has_json=True)
    inspect.add_argument("file", metavar="FILE")
    inspect.add_argument("--sheet", help="a workbook's sheet")
    export = command("export", "exporting", "Turn a notebook's %%agent prompts into Markdown.")
    export.add_argument("notebook", metavar="NOTEBOOK")
    export.add_argument("--output", metavar="FILE", help="default: NAME-plain.ipynb beside it")
    demo = command("demo", "demo", "Have a real model answer a question about a real table.")
    demo.add_argument("--folder", default="demo-output", help="where to leave the notebook")
    command("doctor", "doctor", "Check the install and the model.")
    return main


def main(argv: Sequence[str] | None = None) -> int:
    from hdsp_agent.protocol.base import AgentError

    words = list(sys.argv[1:] if argv is None else argv)
    try:
        arguments = parser().parse_args(words)
        status: int = getattr(
            importlib.import_module(f"hdsp_agent.cli.{arguments.module}"), arguments.command
        )(arguments)
    except (_UsageError, AgentError) as error:
        print(f"hdsp-agent: {error}", file=sys.stderr)
        if "--json" in words:
            print(_failure_json(words[0], error))
        return 1 if isinstance(error, AgentError) and error.code in _FAILURES else 2
    except KeyboardInterrupt:
        return 130
    return status


def _failure_json(command: str, error: Exception) -> str:
    from hdsp_agent.protocol.status import RunResult

    if command in _GIVES_A_RESULT:
        return RunResult(status="failed", summary=str(error)).model_dump_json()
    return json.dumps({"error": str(error)})
