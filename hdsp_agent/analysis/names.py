"""Follows a cell in execution order to see which names it needs, defines and deletes.

In doubt a name counts as defined, because the gate calls an undefined name a certain failure.
"""

import ast
import builtins
import re
import symtable
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from hdsp_agent.analysis.cell import Magic, magic_of, parse_cell, wrapped_code

ALWAYS_THERE = {*dir(builtins), "In", "Out", "display", "get_ipython", "exit", "quit", "help", "__builtins__"}
HISTORY = re.compile(r"_{1,3}|_i{1,3}|_i?\d+|_[iod]h|_exit_code")
CATCH_ALL = {"Exception", "BaseException"}
QUIET_MAGICS = {
    *("!", "autoreload", "bash", "cat", "cd", "conda", "config", "cp", "env", "file", "html", "javascript"),
    *("latex", "ls", "mamba", "markdown", "matplotlib", "micromamba", "mkdir", "mv", "pinfo", "pinfo2"),
    *("pip", "precision", "pwd", "rm", "rmdir", "script", "sh", "sql", "sx", "system", "uv", "who", "whos"),
    *("load_ext", "reload_ext", "writefile"),
}
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


class NameReader(ast.NodeVisitor):
    def __init__(self) -> None:
        self.uses: set[str] = set()
        self.defines: set[str] = set()
        self.deletes: set[str] = set()
        self.imports: set[str] = set()
        self.opaque = False
        self._inner_scopes: list[set[str]] = []
        self._functions: dict[str, set[str]] = {}
        self._loop_names: set[str] = set()
        self._excused: set[str] = set()
        """Names, or "NameError" and "ImportError" for all, whose absence the code is ready for."""
        self._needed_by_functions: set[str] = set()

    @property
    def deferred(self) -> set[str]:
        """Names that only the bodies of functions need, which this cell does not call."""
        outside = self._needed_by_functions - self.defines - self.deletes - self.uses
        return set(filter(_comes_from_outside, outside))

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Store):
            self._define(node.id)
            return
        self._use(node.id)
        if isinstance(node.ctx, ast.Del) and not self._inner_scopes:
            self.defines.discard(node.id)
            self.deletes.add(node.id)

    def visit_Assign(self, node: ast.Assign) -> None:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Lambda() as function):
                self._define_function(name, self._read_function(function))
            case _:
                self._visit_all([node.value, *node.targets])

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        if isinstance(node.target, ast.Name):
            self._use(node.target.id)
        self._visit_all([node.value, node.target])

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        self._visit_all([node.value, node.target] if node.value else [])

    def visit_NamedExpr(self, node: ast.NamedExpr) -> None:
        self.visit(node.value)
        self.defines.add(node.target.id)

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            self._import(alias.name)
            self._define(alias.asname or alias.name.partition(".")[0])

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        if node.module and not node.level:
            self._import(node.module)
        for alias in node.names:
            if alias.name == "*":
                self.opaque = True
            else:
                self._define(alias.asname or alias.name)

    def visit_For(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        outer = self._loop_names
        self._visit_all([node.test] if isinstance(node, ast.While) else [node.iter, node.target])
        stored = (n for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
        self._loop_names = outer | {name.id for name in stored}
        self._visit_all([*node.body, *node.orelse])
        self._loop_names = outer

    visit_AsyncFor = visit_While = visit_For

    def visit_If(self, node: ast.If | ast.IfExp | ast.BoolOp) -> None:
        test, *branches = (c for c in ast.iter_child_nodes(node) if not isinstance(c, ast.boolop))
        self.visit(test)
        # A later turn of a loop sees what an earlier one set, and `"df" in globals()` asks first.
        with self._excusing(self._loop_names | _names_looked_up(test)):
            self._visit_all(branches)

    visit_IfExp = visit_BoolOp = visit_If

    def visit_Try(self, node: ast.Try | ast.TryStar) -> None:
        with self._excusing(_caught([handler.type for handler in node.handlers])):
            self._visit_all(node.body)
        # The handler of a failed import runs only on some machines.
        with self._excusing({"ImportError"}):
            self._visit_all(node.handlers)
        self._visit_all([*node.orelse, *node.finalbody])

    visit_TryStar = visit_Try

    def visit_With(self, node: ast.With) -> None:
        self._visit_all(node.items)
        calls = [item.context_expr for item in node.items if isinstance(item.context_expr, ast.Call)]
        errors = [a for call in calls if ast.unparse(call.func).endswith("suppress") for a in call.args]
        with self._excusing(_caught(errors)):
            self._visit_all(node.body)

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> None:
        with self._excusing({node.name or ""}):
            self._visit_all(node.body)

    def visit_MatchAs(self, node: ast.MatchAs | ast.MatchStar | ast.MatchMapping) -> None:
        self.generic_visit(node)
        if name := node.rest if isinstance(node, ast.MatchMapping) else node.name:
            self._define(name)

    visit_MatchStar = visit_MatchMapping = visit_MatchAs

    def visit_ListComp(self, node: Comprehension) -> None:
        self._inner_scopes.append(set())
        for generator in node.generators:
            self._visit_all([generator.iter, generator.target, *generator.ifs])
        self._visit_all([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt])
        self._inner_scopes.pop()

    visit_SetComp = visit_GeneratorExp = visit_DictComp = visit_ListComp

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        self._visit_all([*node.decorator_list, *node.bases, *node.keywords])
        self._inner_scopes.append({"__module__", "__qualname__"})
        self._visit_all(node.body)
        self._inner_scopes.pop()
        self._define(node.name)

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        self._visit_all(node.decorator_list)
        self._define_function(node.name, self._read_function(node))
        body = NameReader()
        body._visit_all(node.body)
        self.imports |= set() if "ImportError" in self._excused else body.imports

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Lambda(self, node: ast.Lambda) -> None:
        for name in self._read_function(node):
            self._use(name)

    def visit_Call(self, node: ast.Call) -> None:
        if magic := magic_of(node):
            self._read_magic(magic)
            return
        match node.func:
            case ast.Name(id="exec") | ast.Attribute(attr="run_cell" | "run_line_magic" | "load_session"):
                self.opaque = True
            case ast.Attribute(value=namespace, attr="update" | "setdefault") if _is_namespace(namespace):
                self.opaque = True
        self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> None:
        self.opaque |= isinstance(node.ctx, ast.Store) and _is_namespace(node.value)
        self.generic_visit(node)

    def _read_magic(self, magic: Magic) -> None:
        if (code := wrapped_code(magic)) is not None:
            before = set(self.defines)
            self.visit(parse_cell(code).tree)
            if magic.name == "timeit":
                self.defines = before
        elif magic.name not in QUIET_MAGICS:
            self.opaque = True
        elif magic.name in ("sql", "bash", "sh", "script"):
            text = f"{magic.line}\n{magic.body or ''}" if magic.name == "sql" else magic.line
            for into, option in re.findall(r"^\s*(\w+)\s*=?\s*<<|--(?:out|err)[ =](\w+)", text):
                self._define(into or option)

    def _read_function(self, node: Function) -> set[str]:
        """The globals that its body reads."""
        self._visit_all(filter(None, [*node.args.defaults, *node.args.kw_defaults]))
        needs = set()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tables = symtable.symtable(ast.unparse(node), "<cell>", "exec").get_children()
        while tables:
            table = tables.pop()
            tables += table.get_children()
            for symbol in table.get_symbols():
                if symbol.is_declared_global() and (symbol.is_assigned() or symbol.is_imported()):
                    self.defines.add(symbol.get_name())
                elif symbol.is_global() and symbol.is_referenced() and not symbol.is_local():
                    needs.add(symbol.get_name())
        return needs - {"__class__"}

    def _define_function(self, name: str, needs: set[str]) -> None:
        self._define(name)
        self._needed_by_functions |= needs
        if not self._inner_scopes:
            self._functions[name] = needs

    def _define(self, name: str) -> None:
        if self._inner_scopes:
            self._inner_scopes[-1].add(name)
        else:
            self.defines.add(name)
            self.deletes.discard(name)
            self._functions.pop(name, None)

    def _use(self, name: str) -> None:
        if any(name in scope for scope in self._inner_scopes):
            return
        for needed in self._functions.pop(name, ()):
            self._use(needed)
        excused = self.opaque or self._excused & {name, "NameError"}
        if name not in self.defines and not excused and _comes_from_outside(name):
            self.uses.add(name)

    def _import(self, module: str) -> None:
        if "ImportError" not in self._excused:
            self.imports.add(module.partition(".")[0])

    def _visit_all(self, nodes: Iterable[ast.AST]) -> None:
        for node in nodes:
            self.visit(node)

    @contextmanager
    def _excusing(self, names: set[str]) -> Iterator[None]:
        outer = self._excused
        self._excused = outer | names
        yield
        self._excused = outer


def _comes_from_outside(name: str) -> bool:
    return name not in ALWAYS_THERE and not HISTORY.fullmatch(name)


def _is_namespace(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Name(id="globals" | "locals" | "vars" | "dir"), args=[]):
            return True
    return isinstance(node, ast.Attribute) and node.attr == "user_ns"


def _names_looked_up(test: ast.AST) -> set[str]:
    parts = list(ast.walk(test))
    if not any(map(_is_namespace, parts)):
        return set()
    return {part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str)}


def _caught(errors: Iterable[ast.expr | None]) -> set[str]:
    caught = set()
    for error in errors:
        names = {n.id for n in ast.walk(error) if isinstance(n, ast.Name)} if error else CATCH_ALL
        if names & {"NameError", *CATCH_ALL}:
            caught.add("NameError")
        if names & {"ImportError", "ModuleNotFoundError", *CATCH_ALL}:
            caught.add("ImportError")
    return caught
