"""What a step did to each DataFrame: rows, columns, types and nulls, and never a cell's value."""

from __future__ import annotations

import ast
import collections
import contextlib
from collections.abc import Iterator
from typing import Any

from . import alarms
from .alarms import Facts
from .lineage import JOINS, Lineage, may_coerce, trace
from .namespace import shell
from .showing import count, label, shorten
from .tables import as_table, is_frame, is_lazy_table

MAX_FRAMES = 20
MAX_LISTED = 50
SAME_COLUMNS = alarms.KEEP_ROWS | alarms.DROP_NULLS | alarms.PICK_ROWS | JOINS | {"drop_duplicates", "unique"}


def _unique(names: list[str]) -> list[str]:
    seen: collections.Counter[str] = collections.Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return unique


def facts_of(value: Any) -> Facts | None:
    if type(value) is Facts:
        return value
    try:
        table = as_table(value) if is_frame(value) else None
        if table is None:
            return None
        names = _unique([shorten(str(name), 200) for name in table.names])
        nulls = {name: table.nulls(index) for index, name in enumerate(names)}
        types = {name: table.type(index) for index, name in enumerate(names)}
    except Exception:  # A lazy frame whose plan is faulty, for one.
        return None
    return Facts(table.rows, types, {name: n for name, n in nulls.items() if n is not None})


class FrameWatch:
    def __init__(self, tree: ast.Module, before: dict[str, Any]) -> None:
        """`before` maps each variable to its value, or to a `stand_in` if the step may change it in place."""
        self._before = before
        mentioned = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} & before.keys()
        frames = {name for name in mentioned if type(before[name]) is Facts or is_frame(before[name])}
        self._lineages = trace(tree, frames)
        self._may_coerce = may_coerce(tree)
        self._as_loaded: dict[str, Facts | None] = {}

    @staticmethod
    def stand_in(value: Any, copy: Any) -> Any:
        return facts_of(value) if copy is None else copy

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Look at a frame just after the statement that loads it, if the same cell goes on to work on it."""
        derived = [item for item in self._lineages.values() if item.loaded and item.operations]
        namespace, run_code = shell().user_ns, shell().run_code
        waiting = {item.source: namespace.get(item.source) for item in derived if item.source}

        async def run_statement(*args: Any, **kwargs: Any) -> Any:
            failed = await run_code(*args, **kwargs)
            for name in [name for name, old in waiting.items() if namespace.get(name) is not old]:
                del waiting[name]
                self._as_loaded[name] = facts_of(namespace.get(name))
            return failed

        watch = bool(waiting) and "run_code" not in vars(shell())
        if watch:
            shell().run_code = run_statement
        try:
            yield
        finally:
            if watch:
                del shell().run_code

    def release(self) -> None:
        self._before, self._lineages, self._as_loaded = {}, {}, {}

    def changes(self, names: list[str], now: dict[str, Any]) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        for name in names:
            if len(found) < MAX_FRAMES and (change := self._change(name, now)):
                found.append(change)
        return found

    def _change(self, name: str, now: dict[str, Any]) -> dict[str, Any] | None:
        after = facts_of(now.get(name))
        if after is None:
            old = facts_of(self._before.get(name))
            return old and {
                "name": name,
                "rows_before": old.rows,
                "summary": f"{name}: no longer a DataFrame",
            }
        lineage = self._lineages.get(name, Lineage(name))
        origin = lineage.source or ""
        baseline = self._as_loaded.get(origin) if lineage.loaded else facts_of(self._before.get(origin))
        warnings = self._warnings(name, baseline, after, lineage, now) if baseline else []
        if baseline is None or (lineage.loaded and origin == name):
            baseline, origin = facts_of(self._before.get(name)), name
        comparable = origin == name or set(lineage.operations) <= SAME_COLUMNS
        change = _differences(baseline if comparable else None, after)
        rows_before = baseline.rows if baseline else None
        heading = name if origin == name else f"{name} (from {origin})"
        summary = f"{heading}: {_summary(baseline, after, change)}"
        listed = {key: _first(items) for key, items in change.items()}
        rows = {"rows_before": rows_before, "rows_after": after.rows}
        return {"name": name, **rows, **listed, "warnings": warnings, "summary": summary}

    def _warnings(
        self, name: str, before: Facts, after: Facts, lineage: Lineage, now: dict[str, Any]
    ) -> list[str]:
        def rows_of(other: str) -> int:
            # We cannot tell if the join came before or after a change, and the larger size is the safer.
            return max(_rows(self._before.get(other)), 0 if other == name else _rows(now.get(other)))

        if before.rows is None or after.rows is None:
            return []
        parent = None if lineage.parent in (None, name, lineage.source) else now.get(str(lineage.parent))
        inherited = parent is not None and _rows(parent) == after.rows  # The parent has had the warning.
        nulls = alarms.about_nulls(name, before, after, lineage) if self._may_coerce else []
        return (
            nulls if inherited else alarms.about_rows(name, before.rows, after.rows, lineage, rows_of) + nulls
        )


def _rows(value: Any) -> int:
    if type(value) is Facts:
        return value.rows or 0
    return len(value) if is_frame(value) and not is_lazy_table(value) else 0


def _first(items: Any) -> Any:
    return dict(list(items.items())[:MAX_LISTED]) if isinstance(items, dict) else items[:MAX_LISTED]


def _differences(before: Facts | None, after: Facts) -> dict[str, Any]:
    if before is None:
        return {}
    return {
        "columns_added": [column for column in after.types if column not in before.types],
        "columns_removed": [column for column in before.types if column not in after.types],
        "types_changed": _transitions(before.types, after.types),
        "nulls_changed": _transitions(before.nulls, after.nulls),
    }


def _transitions(old: dict[str, Any], new: dict[str, Any]) -> dict[str, str]:
    return {
        column: f"{old[column]} → {value}" for column, value in new.items() if old.get(column, value) != value
    }


def _summary(before: Facts | None, after: Facts, change: dict[str, Any]) -> str:
    rows = "lazy" if after.rows is None else count(after.rows, "row")
    if before and None not in (before.rows, after.rows) and before.rows != after.rows:
        rows = f"{before.rows:,} → {rows}"
    parts = [f"{'' if before else 'new, '}{rows} × {count(len(after.types), 'column')}"]
    for word, items in zip(("added", "removed", "types", "nulls"), change.values()):
        shown = [f"{label(c)} {items[c]}" if isinstance(items, dict) else label(c) for c in list(items)[:4]]
        if shown:
            parts.append(f"{word} {', '.join(shown)}" + f" and {len(items) - 4:,} more" * (len(items) > 4))
    return "; ".join(parts)
