"""Follows Python cells in execution order, and reports what they do outside the kernel."""

import ast
import re
import shlex
from collections.abc import Iterable

from hdsp_agent.agent.analysis.calls import DELETERS, Call, read_call
from hdsp_agent.agent.analysis.cell import Cell, Magic, magic_of, parse_cell, wrapped_code
from hdsp_agent.agent.analysis.effects import SCRATCH, UNKNOWN, Effects
from hdsp_agent.agent.analysis.names import Comprehension
from hdsp_agent.agent.analysis.r import read_r
from hdsp_agent.agent.analysis.shell import SHELLS, ShellReader
from hdsp_agent.agent.analysis.sql import read_sql
from hdsp_agent.agent.analysis.values import Scope, Value, concatenate, either

RUNS_COMMAND = re.compile(
    r"os\.(system|popen)|subprocess\.(run|call|check_call|check_output|Popen|getoutput|getstatusoutput)"
    r"|asyncio\.create_subprocess_shell|get_ipython\(\)\.(system|getoutput)"
)
COMMAND_MAGICS = {"pip", "conda", "mamba", "micromamba", "uv", "rm", "rmdir", "mv", "cp", "cat", "less"}
INTERPOLATION = re.compile(r"(?<![{$])\{([^{}]+)\}(?!\})|\$([A-Za-z_]\w*)")
MAX_CALLS_FOLLOWED = 200
Function = ast.FunctionDef | ast.AsyncFunctionDef


class PythonReader(ast.NodeVisitor):
    """Variables, imports and functions carry over from one `read` to the next, as they do in a kernel."""

    def __init__(self, effects: Effects) -> None:
        self.effects = effects
        self.scope = Scope()
        self._cell = parse_cell("")
        self._functions: dict[str, tuple[Function, Cell]] = {}
        self._not_called: dict[Function, Cell] = {}
        self._running: list[Function] = []
        self._calls_followed = 0

    def read(self, code: str) -> None:
        self._calls_followed = 0
        self._read_cell(code)
        # Nobody knows with what a later cell, or a library, will call these.
        while self._not_called:
            self._enter(*self._not_called.popitem(), {})

    def read_shell(self, script: str, *, keep_line: bool = False) -> None:
        ShellReader(self.effects, self._read_in_new_process).read(script, keep_line=keep_line)

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            top = alias.name.partition(".")[0]
            self.scope.names[alias.asname or top] = Value(origin=alias.name if alias.asname else top)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        for alias in node.names:
            if alias.name == "*":
                self.scope.star_imports.append(node.module or "")
            else:
                self.scope.names[alias.asname or alias.name] = Value(origin=f"{node.module}.{alias.name}")

    def visit_Name(self, node: ast.Name) -> None:
        if not isinstance(node.ctx, ast.Load):
            self._bind(node, Value())

    def visit_Assign(self, node: ast.Assign | ast.AnnAssign | ast.NamedExpr) -> None:
        if node.value:
            self.visit(node.value)
            value = self.scope.value(node.value)
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                self._bind(target, value)

    visit_AnnAssign = visit_NamedExpr = visit_Assign

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self.visit(node.value)
        self._bind(node.target, self.scope.value(ast.BinOp(node.target, node.op, node.value)))

    def visit_withitem(self, node: ast.withitem) -> None:
        self.visit(node.context_expr)
        if node.optional_vars:
            self._bind(node.optional_vars, self.scope.value(node.context_expr))

    def visit_If(self, node: ast.If | ast.While) -> None:
        self.visit(node.test)
        self._visit_one_of([node.body, node.orelse])

    visit_While = visit_If

    def visit_Try(self, node: ast.Try) -> None:
        self._visit_one_of([[*node.body, *node.orelse], *(handler.body for handler in node.handlers)])
        self._visit_all(node.finalbody)

    def visit_Match(self, node: ast.Match) -> None:
        self.visit(node.subject)
        self._visit_one_of([[], *(case.body for case in node.cases)])

    def visit_For(self, node: ast.For | ast.AsyncFor) -> None:
        self._iterate(node)
        self._visit_one_of([node.body, []])
        self._visit_all(node.orelse)

    visit_AsyncFor = visit_For

    def visit_ListComp(self, node: Comprehension) -> None:
        outer = dict(self.scope.names)
        for generator in node.generators:
            self._iterate(generator)
            self._visit_all(generator.ifs)
        self._visit_all([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt])
        self.scope.names = outer

    visit_SetComp = visit_GeneratorExp = visit_DictComp = visit_ListComp

    def visit_Lambda(self, node: ast.Lambda) -> None:
        outer = self.scope.names
        self.scope.names = outer | dict.fromkeys(_parameters(node.args), Value())
        self.visit(node.body)
        self.scope.names = outer

    def visit_FunctionDef(self, node: Function) -> None:
        self._visit_all(node.decorator_list)
        self.scope.names[node.name] = Value(origin=f"def {node.name}")
        self._functions[f"def {node.name}"] = (node, self._cell)
        self._not_called[node] = self._cell

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Call(self, node: ast.Call) -> None:
        self.generic_visit(node)
        self.effects.code = self._cell.text_of(node)
        if magic := magic_of(node):
            self._read_magic(magic)
            return
        call = Call(node, self.scope)
        if call.name in self._functions:
            self._follow(call)
        elif RUNS_COMMAND.fullmatch(call.name) or call.name in ("pip.main", "pip._internal.main"):
            self._run_command(call)
        elif call.name in ("exec", "eval", "get_ipython().run_cell"):
            for code in call.texts(0):
                self._read_cell(code.replace(UNKNOWN, "unknown_"))
        elif call.method in ("append", "extend", "add") and isinstance(node.func, ast.Attribute):
            self._grow(node.func.value, call)
        else:
            read_call(call, self.effects)
            self._read_callbacks(call)

    def _read_cell(self, code: str) -> None:
        outer, self._cell = self._cell, parse_cell(code)
        for statement in self._cell.tree.body:
            try:
                self.visit(statement)
            except RecursionError:  # An expression of hundreds of terms: its neighbours can still be read.
                continue
        self._cell = outer

    def _read_in_new_process(self, code: str) -> None:
        folder = self.effects.folder
        PythonReader(self.effects).read(code.replace(UNKNOWN, "*"))
        self.effects.folder = folder

    def _read_magic(self, magic: Magic) -> None:
        if (code := wrapped_code(magic)) is not None:
            self._read_cell(code)
            return
        name, body = magic.name, magic.body or ""
        for line in self._interpolate(magic.line):
            language = line.partition(" ")[0] if name == "script" else name
            if name in ("!", "sx", "system") or language in SHELLS:
                self.read_shell(body or line, keep_line=not body)
            elif name in COMMAND_MAGICS:
                self.read_shell(f"{name} {line}", keep_line=True)
            elif language.startswith("python"):
                self._read_in_new_process(body)
            elif name == "cd":
                self.effects.change_folder(line.removeprefix("-q").strip(" '\"") or "~")
            elif name in ("writefile", "file"):
                path = re.sub(r"(^| )(-a|--append)( |$)", "", line)
                self.effects.write(path.strip(" '\""), append=path != line)
            elif name in ("sql", "bigquery", "sparksql"):
                self.effects.code = body.strip() or self.effects.code
                read_sql(f"{line};{body}", self.effects)
            elif name == "R":
                read_r(body or line, self.effects, lambda script: self.read_shell(script, keep_line=True))
            elif name in ("load", "pycat", "dotenv"):
                self.effects.read(line or ".env")

    def _interpolate(self, line: str) -> tuple[str, ...]:
        """Fills in `{expression}` and `$name`, as IPython does."""
        parts, at = [], 0
        for match in INTERPOLATION.finditer(line):
            cell = parse_cell(match[1] or match[2])
            is_expression = not cell.error and cell.tree.body and isinstance(cell.tree.body[0], ast.Expr)
            if is_expression and "," not in match.group() and (match[1] or match[2] in self.scope.names):
                value = self.scope.value(getattr(cell.tree.body[0], "value", None))
                parts += [Value((line[at : match.start()],)), value]
                at = match.end()
        return concatenate([*parts, Value((line[at:],))]).texts

    def _run_command(self, call: Call) -> None:
        command = call.argument(0, "args", "command", "cmd") or Value()
        folder = self.effects.folder
        for path in call.texts(None, "cwd")[:1]:
            self.effects.change_folder(path)
        scripts = command.texts
        if command.items is not None:
            words = [text for item in command.items for text in item.texts]
            scripts = (shlex.join(["pip", *words] if call.name.startswith("pip.") else words),)
        for script in scripts:
            self.read_shell(script, keep_line=True)
        self.effects.folder = folder

    def _read_callbacks(self, call: Call) -> None:
        """As in `map(os.remove, paths)`."""
        if call.node.args and self.scope.value(call.node.args[0]).origin in DELETERS:
            for path in call.texts(1) or [UNKNOWN]:
                self.effects.delete(path)

    def _grow(self, target: ast.expr, call: Call) -> None:
        if call.owner.items is not None and (added := call.argument(0)):
            items = (*call.owner.items, *(added.items or [added]))
            self._bind(target, Value(either(items).texts, items=items))

    def _follow(self, call: Call) -> None:
        function, cell = self._functions[call.name]
        if function in self._running:
            return
        self._calls_followed += 1
        if self._calls_followed > MAX_CALLS_FOLLOWED:
            if self._calls_followed < 10 * MAX_CALLS_FOLLOWED:
                self._not_called[function] = cell
            return
        self._not_called.pop(function, None)
        positional = [parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)]
        given = dict(zip(reversed(positional), reversed(function.args.defaults), strict=False))
        given |= dict(zip(positional, call.node.args, strict=False))
        given |= {keyword.arg: keyword.value for keyword in call.node.keywords if keyword.arg}
        self._enter(function, cell, {name: self.scope.value(node) for name, node in given.items()})

    def _enter(self, function: Function, cell: Cell, arguments: dict[str, Value]) -> None:
        outer_names, outer_cell = self.scope.names, self._cell
        self.scope.names = outer_names | dict.fromkeys(_parameters(function.args), Value()) | arguments
        self._cell = cell
        self._running.append(function)
        try:
            self._visit_all(function.body)
        finally:
            self._running.pop()
            self.scope.names, self._cell = outer_names, outer_cell

    def _iterate(self, loop: ast.For | ast.AsyncFor | ast.comprehension) -> None:
        self.visit(loop.iter)
        value = self.scope.value(loop.iter)
        if SCRATCH in value.texts and not value.items:  # The lines of an open file could name anything.
            value = Value()
        self._bind(loop.target, either(value.items) if value.items else Value(value.texts, value.origin))

    def _bind(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(id=name):
                self.scope.names[name] = value
            case ast.Tuple(elts=targets) | ast.List(elts=targets):
                unknown = value if value.texts == (SCRATCH,) else Value()
                items = value.items if value.items and len(value.items) == len(targets) else None
                for inner, item in zip(targets, items or [unknown] * len(targets), strict=True):
                    self._bind(inner, item)
            case _:
                self.generic_visit(target)

    def _visit_one_of(self, branches: Iterable[list[ast.stmt]]) -> None:
        """Afterwards a variable may hold what any branch left in it."""
        before, outcomes = self.scope.names, []
        for branch in branches:
            self.scope.names = dict(before)
            self._visit_all(branch)
            outcomes.append(self.scope.names)
        names = {name for outcome in outcomes for name in outcome}
        self.scope.names = {name: either(o[name] for o in outcomes if name in o) for name in names}

    def _visit_all(self, nodes: Iterable[ast.AST]) -> None:
        for node in nodes:
            self.visit(node)


def _parameters(arguments: ast.arguments) -> list[str]:
    return [node.arg for node in ast.iter_child_nodes(arguments) if isinstance(node, ast.arg)]
