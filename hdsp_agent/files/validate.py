"""Checks that every written file gets: it parses, and the workspace's own linter accepts it."""

import asyncio
import json
import os
import shutil
import sys
import tomllib
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hdsp_agent.analysis import read_code
from hdsp_agent.files.encoding import read_text
from hdsp_agent.files.paths import folders_down_to
from hdsp_agent.files.shell import run_command
from hdsp_agent.files.workspace import Workspace
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.evidence import CheckResult, FileChange
from hdsp_agent.protocol.text import clip, one_line

MAX_PARSED_BYTES = 10 * 2**20
MAX_PARSED_YAML_BYTES = 2**20
LINT_SECONDS = 30
MAX_LINTED_FILES = 200

_UNPARSED = "does not parse"
_JSON_WITH_COMMENTS = ("tsconfig*.json", "jsconfig*.json", ".eslintrc.json", "devcontainer.json", ".vscode/*")


@dataclass(frozen=True)
class _Linter:
    name: str
    suffixes: tuple[str, ...]
    settings: dict[str, str]
    """A glob for a file that configures it, and text that the file must hold."""
    arguments: tuple[str, ...] = ()


@dataclass(frozen=True)
class _LintJob:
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


async def validate_files(
    workspace: Workspace,
    changes: Sequence[FileChange],
    content_before: Callable[[FileChange], bytes | None],
) -> list[CheckResult]:
    """One result for each written file of a kind that can be parsed, then one for each linter that ran.

    Only a result whose label ends in " parses" can fail a step. The others are warnings: a linter's findings,
    and the error that remains in a file that did not parse before the change either.
    """
    results, files = await asyncio.to_thread(_parse_all, workspace, changes, content_before)
    jobs = await asyncio.to_thread(_lint_jobs, workspace, files)
    return results + [await _lint(job, linted) for job, linted in jobs.items()]


def validate_cell(code: str) -> list[CheckResult]:
    """A warning if a Python cell that was edited, and not run, does not parse."""
    error = read_code(code).syntax_error
    return (
        [CheckResult(label=f"The cell was edited but not run, and {_UNPARSED}", passed=False, detail=error)]
        if error
        else []
    )


def describe_warning(found: CheckResult, *, share_values: bool) -> str:
    """A parser's message may quote data, so it is left out without `share_values`."""
    if not found.label.endswith(_UNPARSED):
        return f"The linter has findings:\n{found.detail}"
    return f"{found.label}: {found.detail}" if share_values else f"{found.label}."


def _parse_all(
    workspace: Workspace, changes: Sequence[FileChange], content_before: Callable[[FileChange], bytes | None]
) -> tuple[list[CheckResult], list[Path]]:
    """The results, and the files to lint."""
    results, to_lint = [], []
    deleted = [change for change in changes if change.kind == "deleted"]
    for change in changes:
        file = Path(os.path.realpath(workspace.cwd / change.path))
        if not (file.is_relative_to(workspace.root) and os.path.isfile(file)):
            continue
        error = _parse_error(file)
        if error is not None:
            label = f"{change.path} parses"
            if error and _was_unparsed(file, map(content_before, [change, *deleted])):
                label = f"{change.path} did not parse before, and still {_UNPARSED}"
            results.append(CheckResult(label=label, passed=not error, detail=one_line(error, 300)))
        if not error:
            to_lint.append(file)
    return results, to_lint


def _was_unparsed(file: Path, earlier: Iterator[bytes | None]) -> bool:
    """`earlier` yields this file's old content, then that of each deleted file, which it may be a move of.

    A file that is new, was empty or has no backup must parse.
    """
    old = next(earlier)
    if old is None:
        return any(
            data and len(data) == file.stat().st_size and data == file.read_bytes() for data in earlier
        )
    return bool(old.strip() and _parse_error(file, old))


def _parse_error(file: Path, content: bytes | None = None) -> str | None:
    """The error in the file, or in other `content` for it. "" if it parses, and None if it is not checked."""
    parse = _PARSERS.get(file.suffix.lower())
    if parse is None or any(file.match(pattern) for pattern in _JSON_WITH_COMMENTS):
        return None
    try:
        size = file.stat().st_size if content is None else len(content)
        if size > (MAX_PARSED_YAML_BYTES if parse is _parse_yaml else MAX_PARSED_BYTES):
            return None
        parse(file.read_bytes() if content is None else content)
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


def _lint_jobs(workspace: Workspace, files: list[Path]) -> dict[_LintJob, list[Path]]:
    jobs: dict[_LintJob, list[Path]] = {}
    for file in files:
        folders = folders_down_to(file.parent, workspace.root)[::-1]
        for linter in _LINTERS:
            if file.suffix not in linter.suffixes:
                continue
            home = next((folder for folder in folders if _is_configured(linter, folder)), None)
            if home and (program := _find_program(linter, folders)):
                jobs.setdefault(_LintJob(linter.name, (program, *linter.arguments), home), []).append(file)
    return jobs


def _is_configured(linter: _Linter, folder: Path) -> bool:
    try:
        return any(
            marker in read_text(file)
            for pattern, marker in linter.settings.items()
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


async def _lint(job: _LintJob, files: list[Path]) -> CheckResult:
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
