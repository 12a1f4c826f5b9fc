"""Mends the slips that small models make, where the code leaves no doubt about what was meant."""

import ast
import re
import warnings

from rapidfuzz import fuzz, process, utils

from hdsp_agent.agent.model.text_protocol.forms import Form
from hdsp_agent.agent.model.text_protocol.tables import NamedTable
from hdsp_agent.analysis import read_code, usual_import

_FROM_SCIPY = (
    *("anderson", "chi2_contingency", "f_oneway", "kstest", "kurtosis", "linregress", "mannwhitneyu"),
    *("normaltest", "pearsonr", "shapiro", "skew", "spearmanr", "ttest_ind", "zscore"),
)
_IMPORTS = {"stats": "from scipy import stats"} | {n: f"from scipy.stats import {n}" for n in _FROM_SCIPY}
_Change = tuple[ast.expr | ast.stmt, str]


def mended(code: str, known: set[str], tables: list[NamedTable], form: Form | None) -> str:
    """`known` are the names that will exist when the code runs, and `tables` are loaded by then."""
    for mend in (_without_reloads, _with_real_columns):
        code = _changed(code, mend(_parse(code), tables))
    missing = sorted(read_code(code).uses - known)
    imports = [line for name in missing if (line := usual_import(name) or _IMPORTS.get(name))]
    code = code.strip("\n")
    return "\n".join(
        [*imports, _filling(code, form) if form and not code.startswith("%%") else _with_print(code)]
    )


def column_hints(code: str, tables: list[NamedTable]) -> list[str]:
    """Made from the code and the schema alone, so it may be said where the error's message may not."""
    hints = []
    for literal, table in _unknown_columns(_parse(code), tables):
        name = str(literal.value)
        near = process.extractOne(name, table.columns, scorer=fuzz.WRatio, processor=utils.default_process)
        hints.append(
            f"{table.name} has no column {name!r}." + (f" The nearest is {near[0]!r}." if near else "")
        )
    return list(dict.fromkeys(hints))[:3]


def _parse(code: str) -> ast.Module:
    """Code with magics or a syntax error is left as it is."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def _changed(code: str, changes: list[_Change]) -> str:
    source = code.encode(errors="replace")  # Columns count bytes.
    lines = source.splitlines(keepends=True)
    for node, text in sorted(
        changes, key=lambda change: (change[0].lineno, change[0].col_offset), reverse=True
    ):
        start = sum(map(len, lines[: node.lineno - 1])) + node.col_offset
        end = sum(map(len, lines[: (node.end_lineno or 1) - 1])) + (node.end_col_offset or 0)
        if not text and not node.col_offset and source[end : end + 1] == b"\n":
            end += 1  # A statement that goes takes its line along.
        source = source[:start] + text.encode(errors="replace") + source[end:]
    changed = source.decode()
    return changed if _parse(changed).body else code


def _without_reloads(tree: ast.Module, tables: list[NamedTable]) -> list[_Change]:
    """Reading the table again would lose the options that it needs, and often misspells its file."""
    changes: list[_Change] = []
    by_path = {table.path: table for table in tables}
    for statement in tree.body:
        match statement:
            case ast.Assign(
                targets=[ast.Name(id=name)],
                value=ast.Call(
                    func=ast.Attribute(attr="read_csv"), args=[ast.Constant(value=str(path))], keywords=[]
                ),
            ):
                if near := process.extractOne(path, list(by_path), scorer=fuzz.ratio, score_cutoff=90):
                    table = by_path[near[0]]
                    if re.findall(r"\d+", path) == re.findall(r"\d+", table.path):
                        changes.append(
                            (statement, "" if name == table.name else f"{name} = {table.name}.copy()")
                        )
    return changes


def _unknown_columns(tree: ast.Module, tables: list[NamedTable]) -> list[tuple[ast.Constant, NamedTable]]:
    """The names in `df["x"]` and `df[["x", "y"]]` that neither the file has nor the code assigns."""
    by_name = {table.name: table for table in tables}
    found, assigned = [], set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name) and node.value.id in by_name:
            table = by_name[node.value.id]
            for key in node.slice.elts if isinstance(node.slice, ast.List) else [node.slice]:
                if (
                    isinstance(key, ast.Constant)
                    and isinstance(key.value, str)
                    and key.value not in table.columns
                ):
                    found.append((key, table))
                    assigned |= {key.value} if isinstance(node.ctx, ast.Store) else set()
    return [(key, table) for key, table in found if key.value not in assigned]


def _with_real_columns(tree: ast.Module, tables: list[NamedTable]) -> list[_Change]:
    """Only where one column differs in nothing but case, spaces and underscores."""

    def bare(name: object) -> str:
        return re.sub(r"[\s_]", "", str(name)).lower()

    attributes = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    if attributes & {"columns", "rename", "assign", "agg", "reset_index", "merge", "join"}:
        return []  # The code may make that name itself.
    changes: list[_Change] = []
    for literal, table in _unknown_columns(tree, tables):
        alike = [column for column in table.columns if bare(column) == bare(literal.value)]
        if len(alike) == 1:
            changes.append((literal, repr(alike[0])))
    return changes


def _with_print(code: str) -> str:
    match _parse(code).body:
        case [*_, ast.Assign(targets=[ast.Name(id=name)])] if "print(" not in code:
            return f"{code}\nprint({name})"
    return code


def _filling(code: str, form: Form) -> str:
    """The form's own lines take the place of the model's prints of the same variables."""
    variables = {blank.variable for blank in form.blanks}
    prints: list[_Change] = [(each, "") for each in _parse(code).body if _prints_only(each, variables)]
    lines = [_changed(code, prints).rstrip()]
    for blank in form.blanks:
        name, decimals = blank.variable, form.decimals(blank)
        if decimals is not None and not re.search(rf"^{name} = round\(.*, {decimals}\)$", code, re.MULTILINE):
            lines.append(f"{name} = round({name}, {decimals}) if isinstance({name}, float) else {name}")
    return "\n".join([*lines, form.printing])


def _prints_only(statement: ast.stmt, variables: set[str]) -> bool:
    match statement:
        case ast.Expr(value=ast.Call(func=ast.Name(id="print"))):
            names = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
            return bool(names & variables) and names - {"print", "round", "str"} <= variables
    return False
