"""A run with the project playbook is done only when this module, not a model, finds the project complete."""

import asyncio
import contextlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import PurePath

from hdsp_agent.agent.run import Run
from hdsp_agent.files.encoding import read_text
from hdsp_agent.files.shell import run_command
from hdsp_agent.files.workspace import Workspace
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.text import one_line
from hdsp_agent.state.run_state import RunState

TEST_SECONDS = 600
MAX_READ = 200_000
MAX_LISTED = 10

_DEPENDENCIES = ("pyproject.toml", "requirements.txt", "environment.yml")
_WRITTEN = ("", ".py", ".md", ".rst", ".txt", ".toml", ".cfg", ".yml", ".yaml", ".sql", ".sh", ".html")
_TABLES = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx")
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
_ASSERTS = re.compile(r"^[^#\n]*(?:\bassert(?! True\b)|\braises\()", re.MULTILINE)
_PLACEHOLDER = re.compile(
    r"\b(?:TODO|FIXME|TBD|PLACEHOLDER|CHANGEME)\b|\{\{ *cookiecutter"
    r"|(?i:lorem ipsum|\byour[ _-]?(?:name|username|email)\b|<(?:your|insert)[ _-]|\bgoes here\b"
    r"|\byour [\w ]{1,20} here\b|\bcoming soon\b|(?:#|\ba|\bis) placeholder\b|@example\.com)"
)
_GENERATES = re.compile(r"\b(?:np|numpy)\.random\b|\bimport random\b|\bFaker\b|\bmake_(?:class|regr|blobs)")
_READS = re.compile(r"\b(?:read|scan|fetch)_\w+\(|\bcsv\.(?:Dict)?[Rr]eader\(|sklearn\.datasets import load_")
_DISCLOSED = re.compile(r"synthetic|simulated|invented|made[ -]up|fictional", re.IGNORECASE)
_PASSED = re.compile(r"\b\d+ passed")


def is_project(state: RunState) -> bool:
    return state.request.playbook == "project"


def _is_test(path: str) -> bool:
    return bool(_TEST_FILE.fullmatch(PurePath(path).name))


def _texts(workspace: Workspace, paths: list[str]) -> dict[str, str]:
    texts = {}
    for path in map(PurePath, paths):
        if path.suffix.lower() in _WRITTEN:
            with contextlib.suppress(AgentError, OSError):
                texts[path.as_posix()] = read_text(workspace.resolve(str(path)), MAX_READ)
    return texts


def _invents_data(state: RunState, made: list[str], texts: dict[str, str]) -> bool:
    """A model typed a table, or the code draws random numbers and either saves a table or reads none."""
    tables = {path for path in made if path.endswith(_TABLES) and "tests" not in PurePath(path).parts}
    typed = any(a.start.kind == "file" and a.start.code in tables for a in state.applied_actions())
    commands = [action.start.code for action in state.applied_actions() if action.start.kind == "command"]
    code = "\n".join([*commands, *(text for name, text in texts.items() if not _is_test(name))])
    return typed or bool(_GENERATES.search(code) and (tables or not _READS.search(code)))


def _gaps(state: RunState, made: list[str], files: dict[str, str], cells: dict[str, str]) -> Iterator[str]:
    readme = "\n".join(text for path, text in files.items() if PurePath(path).stem.lower() == "readme")
    if not readme.strip():
        yield "There is no README.md."
    if not any(PurePath(path).name in _DEPENDENCIES for path in files):
        yield "No pyproject.toml or requirements.txt lists the dependencies."
    if not cells:
        yield "The notebook has no cell that uses the project."
    if not any(_is_test(path) and _ASSERTS.search(text) for path, text in files.items()):
        yield "No test_*.py asserts anything."
    for name, text in (files | cells).items():
        if found := _PLACEHOLDER.search(text):
            yield f"Placeholder text is left in {name}, line {text.count(chr(10), 0, found.start()) + 1}."
    if _invents_data(state, made, files | cells) and not _DISCLOSED.search(readme):
        yield "The data is invented, and the README does not say that it is synthetic."


async def _python(run: Run) -> str:
    """The kernel's own, since the project's dependencies are installed there."""
    with contextlib.suppress(AgentError):
        python = (await run.context.probe.identity()).executable
        if await asyncio.to_thread(os.path.isfile, python):
            return python
    return sys.executable


async def _test_failures(run: Run, tests: list[str]) -> str:
    """Run here, so that neither `|| true` nor a later edit can hide a failing test."""
    context = run.context
    run.show_status("Running the project's tests")
    paths = [os.path.join(".", path) for path in tests]
    env = {"PYTHONDONTWRITEBYTECODE": "1", **context.command_env}
    result = await run_command(
        [await _python(run), "-m", "pytest", "-q", "-p", "no:cacheprovider", *paths],
        cwd=context.workspace.cwd,
        env=env,
        timeout=TEST_SECONDS,
    )
    if result.exit_status == 0 and _PASSED.search(result.stdout):
        run.note("notice", f"The project's tests pass: {one_line(result.stdout.splitlines()[-1], 100)}.")
        return ""
    return context.redactor.mask(f"The tests do not pass. {context.redactor.command(result)}")


async def missing_parts(run: Run) -> str:
    """What keeps the project from being done, a line each. Empty if it is, or if the run makes none."""
    state = run.state
    if not is_project(state):
        return ""
    made = [path for path, kind in state.net_file_changes().items() if kind != "deleted"]
    files = await asyncio.to_thread(_texts, run.context.workspace, made)
    ran = [action.start for action in state.applied_actions() if action.succeeded and action.start.cell_id]
    cells = {f"cell {start.cell_id}": start.code for start in ran}
    gaps = list(_gaps(state, made, files, cells))[:MAX_LISTED]
    tests = list(filter(_is_test, files))
    return "\n".join(filter(None, [*gaps, await _test_failures(run, tests) if tests else ""]))
