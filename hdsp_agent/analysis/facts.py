"""What a cell or a command reads, defines and writes."""

import ast
import re
from dataclasses import dataclass, field
from functools import lru_cache

from hdsp_agent.analysis.cell import magic_of, parse_cell, wrapped_code
from hdsp_agent.analysis.effects import REMOTE, SCRATCH, UNKNOWN, Effects
from hdsp_agent.analysis.names import NameReader
from hdsp_agent.analysis.python import PythonReader, effects_of_command

PATH_LIKE = re.compile(r"[^\x00-\x1f<>|\"]{1,255}")


@dataclass(frozen=True)
class CodeFacts:
    """Cached and shared, so callers must not change the sets and lists."""

    syntax_error: str | None = None
    uses: set[str] = field(default_factory=set)
    """Names that must come from outside. Builtins and IPython's own names are left out."""
    deferred: set[str] = field(default_factory=set)
    """The part of `uses` that is needed only once a function defined here is called."""
    defines: set[str] = field(default_factory=set)
    deletes: set[str] = field(default_factory=set)
    imports: set[str] = field(default_factory=set)
    """Top-level modules, except those that the code can do without."""
    opaque: bool = False
    """It may define any name: a star import, `exec`, `%run`, a magic that is not known."""
    writes: list[str] = field(default_factory=list)
    """The paths that it writes, moves or deletes, where they are constants in the code."""
    changes_files: bool = False
    """Also true when the paths cannot be worked out."""
    strings: list[str] = field(default_factory=list)
    """Short string literals that could be paths."""


@lru_cache(maxsize=2048)
def read_code(code: str) -> CodeFacts:
    cell, names, effects = parse_cell(code), NameReader(), Effects()
    try:
        names.read(cell.tree)
    except RecursionError:
        names.opaque = True
    PythonReader(effects).read(code)
    writes, changes_files = _file_changes(effects)
    return CodeFacts(
        syntax_error=cell.error,
        uses=set() if cell.error else names.uses | names.deferred,
        deferred=set() if cell.error else names.deferred,
        defines=names.defines,
        deletes=names.deletes,
        imports=names.imports,
        opaque=names.opaque or cell.error is not None,
        writes=writes,
        changes_files=changes_files,
        strings=list(dict.fromkeys(_strings(code))),
    )


@lru_cache(maxsize=2048)
def read_command(command: str) -> CodeFacts:
    """A shell command has no names, so only the facts about files are filled in."""
    writes, changes_files = _file_changes(effects_of_command(command))
    return CodeFacts(writes=writes, changes_files=changes_files)


def _file_changes(effects: Effects) -> tuple[list[str], bool]:
    paths = [e.target for e in effects.found if e.action in ("write", "append", "move", "delete")]
    literal = [
        path for path in paths if not re.search(f"[*{UNKNOWN}{SCRATCH}]", path) and not REMOTE.match(path)
    ]
    return list(dict.fromkeys(literal)), bool(paths)


def _strings(code: str) -> list[str]:
    found: list[str] = []
    pending: list[ast.AST] = [parse_cell(code).tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Call) and (magic := magic_of(node)):
            inner = wrapped_code(magic)
            found += _strings(inner) if inner else [word.strip("'\"") for word in magic.line.split()]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            found.append(node.value)
        else:
            pending += reversed(list(ast.iter_child_nodes(node)))
    return [text for text in found if PATH_LIKE.fullmatch(text) and text.strip(" ./") and "://" not in text]
