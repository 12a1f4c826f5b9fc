"""Adds what a small model often leaves out. The code that it wrote is never changed."""

import ast
import warnings

from rapidfuzz import fuzz, process, utils

from hdsp_agent.agent.model.text_protocol.tables import NamedTable
from hdsp_agent.analysis import read_code, usual_import


def completed(code: str, known: set[str], *, add_imports: bool = True) -> str:
    """With its missing usual imports, and a print of its result. `known` names exist when it runs."""
    if code.startswith("%%"):
        return code
    missing = sorted(read_code(code).uses - known) if add_imports else []
    lines = [*filter(None, map(usual_import, missing)), code]
    match _parse(code).body:
        case [*_, ast.Assign(targets=[ast.Name(id=name)])] if "print(" not in code:
            lines.append(f"print({name})")
    return "\n".join(lines)


def column_hints(code: str, tables: list[NamedTable]) -> list[str]:
    """Made from the code and the schema alone, so they may be sent where the error's message may not."""
    hints = []
    for name, table in _unknown_columns(_parse(code), tables):
        near = process.extractOne(name, table.columns, scorer=fuzz.WRatio, processor=utils.default_process)
        hints.append(
            f"{table.name} has no column {name!r}." + (f" The nearest is {near[0]!r}." if near else "")
        )
    return list(dict.fromkeys(hints))[:3]


def _parse(code: str) -> ast.Module:
    """Empty for code with magics or a syntax error."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def _unknown_columns(tree: ast.Module, tables: list[NamedTable]) -> list[tuple[str, NamedTable]]:
    """The names in `df["x"]` and `df[["x", "y"]]` that neither the file has nor the code assigns."""
    by_name = {table.name: table for table in tables}
    found, assigned = [], set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name) and node.value.id in by_name:
            for key in node.slice.elts if isinstance(node.slice, ast.List) else [node.slice]:
                if isinstance(key, ast.Constant) and isinstance(key.value, str):
                    found.append((key.value, by_name[node.value.id]))
                    assigned |= {key.value} if isinstance(node.ctx, ast.Store) else set()
    return [(name, table) for name, table in found if name not in assigned and name not in table.columns]
