"""Checks that every written file gets: it parses, and the workspace's own linter accepts it."""

import asyncio
import json
import os
import shutil
import sys
import tomllib
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from hdsp_agent.files.encoding import read_text
from hdsp_agent.files.paths import folders_down_to
from hdsp_agent.files.shell import run_command
from hdsp_agent.files.workspace import Workspace
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.evidence import CheckResult
from hdsp_agent.protocol.text import clip, one_line

MAX_PARSED_BYTES = 10 * 2**20
MAX_PARSED_YAML_BYTES = 2**20
LINT_SECONDS = 30
MAX_LINTED_FILES = 200

_JSON_WITH_COMMENTS = ("tsconfig*.json", "jsconfig*.json", ".eslintrc.json", "devcontainer.json", ".vscode/*")


@dataclass(frozen=True)
class _Linter:
    name: str
    suffixes: tuple[str, ...]
    settings: dict[str, str]
    """A glob for a file that configures it, and text that the file must hold."""
    arguments: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Job:
    name: str
    command: tuple[str, ...]
    folder: Path
    """Where the linter's settings are."""


_LINTERS = (
    _Linter(
        "ruff",
        (".py", ".pyi"),
        {"ruff.toml": "", ".ruff.toml": "", "pyproject.toml": "[tool.ruff"},
        (
            "check",
            "--no-fix",
            "--no-fix-only",
            "--no-cache",
            "--force-exclude",
            "--output-format=concise",
            "-q",
        ),
    ),
    _Linter("flake8", (".py",), {".flake8": "", "setup.cfg": "[flake8]", "tox.ini": "[flake8]"}),
    _Linter(
        "eslint",
        (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx"),
        {"eslint.config.*": "", ".eslintrc*": "", "package.json": '"eslintConfig"'},
    ),
)


async def validate_files(workspace: Workspace, paths: Iterable[str]) -> list[CheckResult]:
    """One result for each file of a kind that can be parsed, then one for each linter that ran.

    Paths are relative to the working folder. Those that are gone or outside the workspace are passed over.
    """
    results, files = await asyncio.to_thread(_parse_all, workspace, list(paths))
    jobs = await asyncio.to_thread(_lint_jobs, workspace, files)
    return results + [await _lint(job, linted) for job, linted in jobs.items()]


def _parse_all(workspace: Workspace, paths: list[str]) -> tuple[list[CheckResult], list[Path]]:
    """The results, and the files that are worth linting."""
    results, sound = [], []
    for path in dict.fromkeys(paths):
        file = Path(os.path.realpath(workspace.cwd / path))
        if not (file.is_relative_to(workspace.root) and os.path.isfile(file)):
            continue
        fault = _parse_fault(file)
        if fault is not None:
            results.append(CheckResult(label=f"{path} parses", passed=not fault, detail=one_line(fault, 300)))
        if not fault:
            sound.append(file)
    return results, sound


def _parse_fault(file: Path) -> str | None:
    """What is wrong, "" if nothing is, or None if the file is not one to parse. It quotes no data."""
    parse = _PARSERS.get(file.suffix.lower())
    if parse is None or any(file.match(pattern) for pattern in _JSON_WITH_COMMENTS):
        return None
    try:
        if file.stat().st_size > (MAX_PARSED_YAML_BYTES if parse is _parse_yaml else MAX_PARSED_BYTES):
            return None
        parse(file.read_bytes())
    except SyntaxError as error:
        return f"line {error.lineno}: {error.msg}" if error.lineno else error.msg
    except (OSError, ValueError, RecursionError, MemoryError) as error:
        return str(error) or type(error).__name__
    return ""


def _parse_python(data: bytes) -> None:
    with warnings.catch_warnings(action="ignore"):
        compile(data, "<written>", "exec", dont_inherit=True)


def _parse_json(data: bytes) -> None:
    try:
        json.loads(data)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
        # pandas and Spark save JSON Lines under this suffix too.
        try:
            for line in filter(bytes.strip, data.splitlines()):
                json.loads(line)
        except ValueError:
            raise error from None


def _parse_yaml(data: bytes) -> None:
    import yaml

    try:
        # Composing builds no objects, so tags such as `!Ref` are accepted and none is acted on.
        list(yaml.compose_all(data, yaml.SafeLoader))
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ValueError(f"{line}{error.problem}") from error
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from error


_PARSERS: dict[str, Callable[[bytes], object]] = {
    ".py": _parse_python,
    ".json": _parse_json,
    ".toml": lambda data: tomllib.loads(data.decode()),
    ".yaml": _parse_yaml,
    ".yml": _parse_yaml,
}


def _lint_jobs(workspace: Workspace, files: list[Path]) -> dict[_Job, list[Path]]:
    jobs: dict[_Job, list[Path]] = {}
    for file in files:
        folders = folders_down_to(file.parent, workspace.root)[::-1]
        for linter in _LINTERS:
            if file.suffix not in linter.suffixes:
                continue
            home = next((folder for folder in folders if _is_configured(linter, folder)), None)
            if home and (program := _find_program(linter, folders)):
                jobs.setdefault(_Job(linter.name, (program, *linter.arguments), home), []).append(file)
    return jobs


def _is_configured(linter: _Linter, folder: Path) -> bool:
    try:
        return any(
            sign in read_text(file)
            for pattern, sign in linter.settings.items()
            for file in folder.glob(pattern)
        )
    except OSError:
        return False


def _find_program(linter: _Linter, folders: list[Path]) -> str | None:
    if linter.name == "eslint":
        places = [str(folder / "node_modules" / ".bin") for folder in folders]
    else:
        scripts = "Scripts" if sys.platform == "win32" else "bin"
        places = [str(folder / name / scripts) for folder in folders for name in (".venv", "venv")]
        places += [*os.get_exec_path(), os.path.dirname(sys.executable)]
    return shutil.which(linter.name, path=os.pathsep.join(places))


async def _lint(job: _Job, files: list[Path]) -> CheckResult:
    names = [str(file.relative_to(job.folder)) for file in files[:MAX_LINTED_FILES]]
    label = one_line(f"{job.name} accepts {', '.join(names)}")
    try:
        result = await run_command([*job.command, "--", *names], cwd=job.folder, timeout=LINT_SECONDS)
    except AgentError as error:
        return CheckResult(label=label, passed=False, detail=error.message)
    if result.exit_status is None:
        return CheckResult(label=label, passed=False, detail=f"It did not finish in {LINT_SECONDS} s.")
    detail = clip((result.stdout + result.stderr).strip(), 1500) if result.exit_status else ""
    return CheckResult(label=label, passed=result.exit_status == 0, detail=detail)
