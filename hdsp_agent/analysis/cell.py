"""Turns the text of a cell, IPython syntax included, into a Python syntax tree."""

import ast
import contextlib
import re
import warnings
from dataclasses import dataclass
from functools import lru_cache

# Magics that only wrap Python code, with the options that may stand before that code.
WRAPPERS = ("time", "timeit", "prun", "capture")
WRAPPER_OPTIONS = re.compile(r"\s*(?:-[nrpvlsTD]\s*[\w.]+\s+|--?[a-z][a-z-]*\s+)*")
# IPython takes a one-line cell such as `pip install x` for a magic, even without the percent sign.
AUTOMAGIC = re.compile(
    r"(?:pip|conda|mamba|micromamba|uv|rm|rmdir|mv|cp|mkdir|ls|cd|cat|run|matplotlib|load_ext)"
    r" +(?:[\w~'\"$]|-+[a-zA-Z]|[.*/][^ =]|[.*/]$).*|pwd|ls"
)


@dataclass(frozen=True)
class ParsedCell:
    tree: ast.Module
    """With a syntax error, the lines that parse by themselves: a newer kernel may still run the cell."""
    lines: list[str]
    error: str | None = None

    def text_of(self, node: ast.expr) -> str:
        return "\n".join(self.lines[node.lineno - 1 : node.end_lineno]).strip()


@dataclass(frozen=True)
class Magic:
    """A `%line` or `%%cell` magic. A `!command` has the name "!"."""

    name: str
    line: str
    body: str | None = None


def magic_of(call: ast.Call) -> Magic | None:
    match call.func:
        case ast.Attribute(value=ast.Call(func=ast.Name(id="get_ipython")), attr=method):
            texts = [a.value for a in call.args if isinstance(a, ast.Constant) and isinstance(a.value, str)]
            match method, texts:
                case (("system" | "getoutput"), [command]):
                    return Magic("!", command)
                case "run_line_magic", [name, line]:
                    return Magic(name, line)
                case "run_cell_magic", [name, line, body]:
                    return Magic(name, line, body)
    return None


def wrapped_code(magic: Magic) -> str | None:
    """The Python inside `%time`, `%%capture` and their like."""
    if magic.name not in WRAPPERS:
        return None
    options = WRAPPER_OPTIONS.match(magic.line + " ")
    statement = magic.line[options.end() if options else 0 :]
    if magic.name == "capture":
        return f"{magic.body or ''}\n{statement} = None" if statement.isidentifier() else magic.body or ""
    return "\n".join(filter(None, [statement, magic.body]))


@lru_cache(maxsize=2048)
def parse_cell(code: str) -> ParsedCell:
    """The result is shared between callers, who must not change it."""
    lines = re.split(r"\r\n|\r|\n", code)
    blank = next((index for index, line in enumerate(lines) if line.strip()), 0)
    lines = lines[blank:]
    text = "\n".join(lines).rstrip()
    try:
        tree, python = _parse("%" + text if AUTOMAGIC.fullmatch(text) else text)
    except SyntaxError as error:
        return ParsedCell(_lines_that_parse(lines), lines, f"line {(error.lineno or 1) + blank}: {error.msg}")
    # IPython joins the continued lines of a magic, and then line numbers fit only its own text.
    joined = "\\\n" in text and python.rstrip().count("\n") != text.count("\n")
    return ParsedCell(tree, python.split("\n") if joined else lines, _error_in_wrapped_code(tree))


def _parse(text: str) -> tuple[ast.Module, str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            tree, python = _to_python(text)
            # Compiling runs nothing, and finds what parsing does not, such as `return` outside a function.
            compile(python, "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        except SyntaxError:
            raise
        except Exception as error:  # Null bytes, endless nesting, or text on which IPython's tokenizer fails.
            raise SyntaxError(f"cannot be read ({type(error).__name__})") from error
    return tree, python


def _to_python(text: str) -> tuple[ast.Module, str]:
    """IPython is slow to import and to run, and leaves plain Python as it is."""
    with contextlib.suppress(SyntaxError):
        return ast.parse(text), text
    from IPython.core.inputtransformer2 import TransformerManager

    python = TransformerManager().transform_cell(text)
    return ast.parse(python), python


def _error_in_wrapped_code(tree: ast.Module) -> str | None:
    for statement in tree.body:
        call = getattr(statement, "value", None)
        magic = magic_of(call) if isinstance(call, ast.Call) else None
        if magic and (inner := wrapped_code(magic)) and (error := parse_cell(inner).error):
            return f"inside %{magic.name}, {error}"
    return None


def _lines_that_parse(lines: list[str]) -> ast.Module:
    body: list[ast.stmt] = []
    for index, line in enumerate(lines):
        try:
            tree, _ = _parse(line.strip() + (" pass" if line.rstrip().endswith(":") else ""))
        except SyntaxError:
            continue
        body += ast.increment_lineno(tree, index).body
    return ast.Module(body, [])
