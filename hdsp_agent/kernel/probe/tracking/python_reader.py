"""Finds the paths that Python code is about to write, for the writers that raise no audit event."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import re
import textwrap
import types
from collections.abc import Iterable, Mapping
from typing import Any

from ..source import called_name
from .path_values import PathValues, is_path, items_of, text_of
from .targets import UNKNOWN, Target

MAX_NODES = 20_000
MAX_DEPTH = 3

_FORMATS = "csv|parquet|json|ndjson|ipc|ipc_stream|feather|orc|avro|excel|delta|dataset|table"
_NATIVE_WRITERS = re.compile(
    rf"(write|sink)_({_FORMATS}|to_dataset)|to_(parquet|feather|orc|netcdf|zarr|file)"
    r"|(Parquet|CSV|ORC)Writer|new_file|imwrite|save_(model|file)"
)
_PYTHON_WRITERS = re.compile(
    r"to_(csv|json|excel|pickle|html|markdown|latex|xml|stata)|savefig|savetxt|imsave|write_(html|image)"
)
_POSSIBLE_WRITERS = re.compile(r"(save|export|dump)\w*|to_hdf|tofile")
_READERS = re.compile(
    r"(read|scan|load|from|open|is|get|list|make)\w*|\w*(Path|Reader|Error|dir)|print|display|exists|stat"
    r"|glob|walk|join|format|append|write|Image|ParquetFile|dataset|memory_map|copy\w*|move|re\w+|unlink"
)
_PATH_KEYWORDS = re.compile(
    r"path\w*|file\w*|fname|f|where|sink|dest|target|\w+_(path|dir|file)|store|database"
)
_LOOKS_LIKE_A_FILE = re.compile(r"[^\n*?<>|]*[^\n*?<>|.\d]\w*\.[A-Za-z]\w{0,9}")
_SQL_CALLS = {"execute", "executemany", "executescript", "exec_driver_sql", "sql", "query"}
_SQL_CHANGE = re.compile(r"\b(insert|update|delete|create|drop|alter|vacuum|merge|truncate)\b", re.IGNORECASE)
_SQL_EXPORT = re.compile(r"\b(?:copy\b.*?\bto|export\s+database)\s+'([^']+)'", re.IGNORECASE | re.DOTALL)
_SHELL_MAGICS = {"bash", "sh", "script"}


def python_targets(tree: ast.AST, namespace: Mapping[str, Any], scope: str) -> list[Target]:
    """`scope` says what `tree` is, and so what is wanted of it.

    - `statement`: it runs next, in `namespace`. What audit events will show is left out.
    - `cell`: it has not begun. Only the overwrites that are certain are given.
    - `script`: another process will run it, with no audit. Nothing in it is certain.
    """
    reader = _Reader(namespace, scope)
    with contextlib.suppress(Exception):  # Code that cannot be read still runs, and the scan covers it.
        reader.visit(tree)
    return list(reader.found)


class _StopReading(Exception):
    pass


@functools.lru_cache(maxsize=256)
def _definition(code: types.CodeType) -> ast.AST | None:
    with contextlib.suppress(OSError, SyntaxError, TypeError, IndexError):
        return ast.parse(textwrap.dedent(inspect.getsource(code))).body[0]
    return None


def _assigned(nodes: Iterable[ast.AST]) -> dict[str, str]:
    inner = (node for each in nodes for node in ast.walk(each))
    return {n.id: UNKNOWN for n in inner if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}


class _Reader(ast.NodeVisitor):
    def __init__(self, namespace: Mapping[str, Any], scope: str) -> None:
        self.found: dict[Target, None] = {}
        self._namespace, self._scope = namespace, scope
        self._values = PathValues(namespace, self._result_of)
        self._is_certain = scope != "script"
        self._nodes = self._depth = self._additions = 0

    def visit(self, node: ast.AST) -> None:
        self._nodes += 1
        if self._nodes > MAX_NODES:
            raise _StopReading
        super().visit(node)

    def _visit_all(self, nodes: Iterable[ast.AST], *, is_certain: bool = True) -> None:
        was_certain = self._is_certain
        self._is_certain &= is_certain
        for node in nodes:
            self.visit(node)
        self._is_certain = was_certain

    def _visit_uncertain(self, node: ast.AST) -> None:
        self._visit_all(ast.iter_child_nodes(node), is_certain=False)
        self._values.bound.update(_assigned([node]))

    visit_While = visit_ExceptHandler = visit_IfExp = visit_BoolOp = visit_Match = _visit_uncertain

    def visit_If(self, node: ast.If) -> None:
        test = self._values.of(node.test)
        if type(test) is bool:
            self._visit_all(node.body if test else node.orelse)
        else:
            self._visit_uncertain(node)

    def visit_For(self, node: ast.For) -> None:
        self.visit(node.iter)
        self._visit_loop(node.target, node.iter, node.body)

    def visit_ListComp(self, node: ast.ListComp) -> None:
        [first, *others] = node.generators
        self._values.bound.update(_assigned(others))
        was_certain, self._is_certain = self._is_certain, self._is_certain and not (others or first.ifs)
        self._visit_loop(first.target, first.iter, [node.elt])
        self._is_certain = was_certain

    def _visit_loop(self, target: ast.expr, iterable: ast.expr, body: list[Any]) -> None:
        items, found, additions = items_of(self._values.of(iterable)), dict(self.found), self._additions
        self._values.bound.update(_assigned([target, *body]))
        self._visit_all(body, is_certain=False)
        if items is not None and self._additions > additions:  # Read it again with each value.
            self.found = found
            may_skip = any(isinstance(n, (ast.Break, ast.Continue)) for each in body for n in ast.walk(each))
            for item in items:
                self._values.bind(target, item)
                self._visit_all(body, is_certain=not may_skip)
        self._values.bound.update(_assigned([target, *body]))

    def visit_Assign(self, node: ast.Assign | ast.AnnAssign | ast.NamedExpr) -> None:
        if node.value:
            self.visit(node.value)
            value = self._values.of(node.value)
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                self._values.bind(target, value)

    visit_AnnAssign = visit_NamedExpr = visit_Assign

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self.visit(node.value)
        self._values.bind(node.target, UNKNOWN)

    def visit_withitem(self, node: ast.withitem) -> None:
        self.visit(node.context_expr)
        if node.optional_vars:
            self._values.bind(node.optional_vars, UNKNOWN)

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> None:
        self._values.bind_import(node)

    visit_ImportFrom = visit_Import

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> None:
        self._values.bound[node.name] = UNKNOWN
        if self._scope == "script":
            self._visit_all(node.body)

    visit_AsyncFunctionDef = visit_ClassDef = visit_FunctionDef

    def visit_Lambda(self, node: ast.Lambda) -> None:
        self._values.bound.update(dict.fromkeys((each.arg for each in node.args.args), UNKNOWN))
        self._visit_all([node.body], is_certain=False)

    def visit_Return(self, node: ast.Return | ast.Raise) -> None:
        self.generic_visit(node)
        self._is_certain = False

    visit_Raise = visit_Return

    def visit_Call(self, node: ast.Call) -> None:
        self.generic_visit(node)
        if self._users_function(node):
            self._result_of(node)
            return
        name = called_name(node)
        given = [*node.args[:2], *(k.value for k in node.keywords if _PATH_KEYWORDS.fullmatch(k.arg or ""))]
        values = [self._values.of(each) for each in given]
        texts = [text_of(value) for value in values]
        path = next((text for text in texts if text.strip(UNKNOWN)), UNKNOWN)
        if self._scope == "cell" and (name == "chdir" or (name == "run_line_magic" and path == "cd")):
            raise _StopReading
        if name == "run_cell_magic" and path in _SHELL_MAGICS:
            self._add("command", text_of(self._values.of(node.args[-1])))
        elif name in _SQL_CALLS:
            self._read_sql(path)
        elif name in ("to_sql", "write_database", "commit", "create_table", "insert_into"):
            self._add("sql")
        elif role := self._writing_role(node, name):
            self._add_writer(name, role, path)
        elif name in ("write_text", "write_bytes") and isinstance(node.func, ast.Attribute):
            self._add_audited("overwrite", text_of(self._values.of(node.func.value)))
        elif name in ("remove", "unlink", "rmtree") and self._scope == "script":
            self._add("delete", path)
        elif name == "open" and self._mode(node, 1)[:1] in ("w", "a", "x"):
            self._add_audited(
                "overwrite" if self._mode(node, 1)[0] == "w" else "change", texts[0] if texts else ""
            )
        elif not _READERS.fullmatch(name):
            for value, text in zip(values, texts):
                if is_path(value) or (len(text) < 256 and _LOOKS_LIKE_A_FILE.fullmatch(text)):
                    self._add("mention", text)

    def _add_writer(self, name: str, role: str, path: str) -> None:
        is_guess = self._scope == "statement" and UNKNOWN in path
        if is_guess and _PYTHON_WRITERS.fullmatch(name):
            self._additions += 1  # The audit will show the real paths, and a glob would claim others' files.
            return
        self._add(role, path)
        if is_guess and _NATIVE_WRITERS.fullmatch(name):
            self._add("program")  # As with a child process, any match that changes counts as its work.

    def _writing_role(self, node: ast.Call, name: str) -> str:
        """Empty unless the call writes the path that it is given."""
        overwrite = "change" if self._mode(node)[:1] in ("a", "x", "e", "i") else "overwrite"
        if _NATIVE_WRITERS.fullmatch(name):
            return overwrite
        if _PYTHON_WRITERS.fullmatch(name):  # Mostly audited. DuckDB's `to_csv` is one that is not.
            return overwrite if self._is_certain else "change"
        if name in ("File", "Dataset", "OSFile", "HDFStore"):
            return {"w": "overwrite", "a": "change", "r+": "change"}.get(self._mode(node, 1).strip("b"), "")
        return "change" if _POSSIBLE_WRITERS.fullmatch(name) and name != "dumps" else ""

    def _mode(self, node: ast.Call, position: int | None = None) -> str:
        given = [keyword.value for keyword in node.keywords if keyword.arg == "mode"]
        given += node.args[position : position + 1] if position else []
        return text_of(self._values.of(given[0])) if given else ""

    def _read_sql(self, sql: str) -> None:
        for path in _SQL_EXPORT.findall(sql):
            self._add("overwrite", path)
        if sql == UNKNOWN or _SQL_CHANGE.search(sql):
            self._add("sql")

    def _add_audited(self, role: str, path: str) -> None:
        if self._scope != "statement":
            self._add(role, path)

    def _add(self, role: str, path: str = "") -> None:
        self._additions += 1
        if self._scope == "script":
            self.found[Target("change" if role in ("overwrite", "delete") else role, path)] = None
        elif self._scope == "statement" or (role == "overwrite" and self._is_certain):
            self.found[Target(role, path)] = None

    def _users_function(self, node: ast.Call) -> types.FunctionType | None:
        function = self._values.of(node.func) if isinstance(node.func, ast.Name) else None
        is_users = isinstance(function, types.FunctionType) and function.__globals__ is self._namespace
        return function if is_users else None

    def _result_of(self, node: ast.Call) -> Any:
        """Reads one of the notebook's functions. Its result is known only if it ends in its one `return`."""
        function = self._users_function(node)
        definition = _definition(function.__code__) if function and self._depth < MAX_DEPTH else None
        if function is None or not isinstance(definition, ast.FunctionDef):
            return UNKNOWN
        names = [each.arg for each in (*definition.args.posonlyargs, *definition.args.args)]
        bound: dict[str, Any] = {n.arg: UNKNOWN for n in ast.walk(definition.args) if isinstance(n, ast.arg)}
        bound.update(
            zip(reversed(names), reversed(function.__defaults__ or ())), **function.__kwdefaults__ or {}
        )
        bound.update(zip(names, map(self._values.of, node.args)))
        bound.update(
            {keyword.arg: self._values.of(keyword.value) for keyword in node.keywords if keyword.arg}
        )
        outer, self._values.bound = self._values.bound, {**self._values.bound, **bound}
        self._depth += 1
        try:
            returns = [each for each in ast.walk(definition) if isinstance(each, ast.Return)]
            last = definition.body[-1]
            self._visit_all(definition.body, is_certain=returns in ([], [last]))
            is_simple = isinstance(last, ast.Return) and last.value and returns == [last]
            return self._values.of(returns[0].value or last) if is_simple else UNKNOWN
        finally:
            self._values.bound, self._depth = outer, self._depth - 1
