"""Evaluates a step's `assert` checks, and says what was compared when one fails."""

from __future__ import annotations

import ast
import types
from typing import Any

from .namespace import is_a, shell, variables
from .showing import describe_safely, shorten, show

RECORDER = "__compared__"
NEVER_FALSE = (types.GeneratorType, types.CoroutineType, map, filter, zip)


class _ComparisonRecorder(ast.NodeTransformer):
    """Wraps each side of each comparison in a call that records its value."""

    def __init__(self) -> None:
        self.texts: list[str] = []

    def visit_Compare(self, node: ast.Compare) -> ast.Compare:
        node.left, *node.comparators = map(self._wrap, [node.left, *node.comparators])
        return node

    def _wrap(self, side: ast.expr) -> ast.expr:
        if not any(isinstance(node, ast.Name) for node in ast.walk(side)):
            return side
        self.texts.append(ast.unparse(side))
        index = ast.Constant(len(self.texts) - 1)
        return ast.Call(ast.Name(RECORDER, ast.Load()), [index, side], [])


def _verdict(result: Any) -> str:
    """Why the result does not pass, or ""."""
    kind = type(result).__name__
    if is_a(result, "polars", "Expr", "LazyFrame") or hasattr(type(result), "__dask_graph__"):
        return f"It gives a lazy {kind}, not True or False."
    if hasattr(type(result), "shape") and result.shape != ():
        # No repair may change a check, so a forgotten `.all()` is read in its strictest sense.
        if len(result.shape) == 1 and len(result) and str(result.dtype).lower().startswith("bool"):
            unmet = len(result) - int(result.sum())
            return f"It is not true for {unmet:,} of {len(result):,} values." if unmet else ""
        return f"It gives a {kind} of values, not True or False. Use .all() or .any()."
    if callable(result) or isinstance(result, NEVER_FALSE):
        return f"It gives a {kind}, which is always true. Call it, or wrap it in all()."
    return "" if result else "It is false."


def _failure(expression: str, share_values: bool) -> str:
    tree = ast.parse(expression.strip(), "<check>", "eval")
    if isinstance(tree.body, ast.Tuple):
        return "It gives a tuple, which is always true. Write one condition, with no message."
    recording = _ComparisonRecorder()
    code = compile(ast.fix_missing_locations(recording.visit(tree)), "<check>", "eval")
    compared: dict[int, Any] = {}

    def record(index: int, value: Any) -> Any:
        compared[index] = value
        return value

    verdict = _verdict(eval(code, {**shell().user_ns, RECORDER: record}))
    if not verdict:
        return ""
    sides = [
        f"{recording.texts[index]} is {_shown(value, share_values)}" for index, value in compared.items()
    ]
    return f"{verdict} {'; '.join(sides[-4:])}".strip()


def _shown(value: Any, share_values: bool) -> str:
    return (
        describe_safely(lambda: show(value, 200), value, 0.5) if share_values else f"a {type(value).__name__}"
    )


def _check(expression: str, share_values: bool) -> dict[str, Any]:
    try:
        detail = _failure(expression, share_values)
    except (Exception, SystemExit) as error:
        detail = f"It raised {type(error).__name__}"
        if share_values or type(error) in (NameError, SyntaxError):
            detail += ": " + describe_safely(error.__str__, error, 0.5)
    return {"label": f"assert {expression}", "passed": not detail, "detail": shorten(detail, 1000)}


def run_checks(expressions: list[str], share_values: bool) -> list[dict[str, Any]]:
    results = []
    for expression in expressions:
        before = variables()
        try:
            results.append(_check(expression, share_values))
        finally:
            # A check gets a copy of the namespace, but a function that it calls has the real one.
            for name in variables().keys() - before.keys():
                del shell().user_ns[name]
            shell().user_ns.update(before)
    return results
