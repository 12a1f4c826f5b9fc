"""When a change to a frame deserves a warning. A false warning is worse than none."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from .lineage import JOINS, SELECT_COLUMNS, SELECT_ROWS, SET_COLUMN, Lineage
from .showing import count, label

LARGE_LOSS = 0.5
KEEP_ROWS = {
    *(
        SELECT_COLUMNS,
        SET_COLUMN,
        "loc",
        "assign",
        "astype",
        "cast",
        "clone",
        "collect",
        "convert_dtypes",
        "copy",
    ),
    *("fill_null", "fillna", "lazy", "rename", "replace", "reset_index", "round", "select", "select_dtypes"),
    *("set_index", "sort", "sort_index", "sort_values", "with_columns", "drop"),
}
DROP_NULLS = {"dropna", "drop_nulls", "drop_nans"}
PICK_ROWS = {SELECT_ROWS, "query", "filter"}
# An empty result is good news when the code was looking for faults.
FAULTS = re.compile(
    r"outlier|invalid|missing|null|(^|_)nan?s?(_|$)|dup|bad|anomal|error|mismatch|unmatched|negative"
)
TEXT_TYPE = re.compile(r"object|str|utf8", re.I)


class Facts(NamedTuple):
    """A frame at one moment. `rows` is None, and `nulls` is empty, if it is lazy."""

    rows: int | None
    types: dict[str, str]
    nulls: dict[str, int]


def about_rows(
    name: str, before: int, after: int, lineage: Lineage, rows_of: Callable[[str], int]
) -> list[str]:
    operations = set(lineage.operations)
    only_these = operations - KEEP_ROWS
    joins = [join for join in lineage.joins if join.how not in ("cross", "semi", "anti")]
    if before and not after:
        overwritten = lineage.source == name and not lineage.loaded
        removes = operations & (DROP_NULLS | PICK_ROWS) or joins
        if overwritten or (removes and not FAULTS.search(name.lower())):
            return [f"{name} has no rows left, out of {before:,}."]
        return []
    if after > before and joins and only_these <= JOINS | DROP_NULLS | PICK_ROWS:
        if _multiplied(name, before, after, lineage, rows_of):
            return [f"A join multiplied the rows of {name}, from {before:,} to {after:,}: its keys repeat."]
        return []
    deliberate = len(joins) < len(lineage.joins) or any(join.filters for join in joins)
    if (
        0 < after <= before * (1 - LARGE_LOSS)
        and only_these
        and only_these <= JOINS | DROP_NULLS
        and not deliberate
    ):
        cause = (
            "a join"
            if only_these <= JOINS
            else "dropping nulls"
            if not joins
            else "a join and dropping nulls"
        )
        return [f"{name} lost {before - after:,} of {before:,} rows ({1 - after / before:.0%}) to {cause}."]
    return []


def _multiplied(name: str, before: int, after: int, lineage: Lineage, rows_of: Callable[[str], int]) -> bool:
    expected = before
    for join in lineage.joins:
        right = rows_of(join.right) if join.right else 0
        if join.how == "cross" or join.validated or (join.how in ("outer", "full", "right") and not right):
            return False
        if join.how in ("outer", "full"):
            expected += right
        elif join.how == "right" or (right >= 2 * before and lineage.source != name):
            expected = max(expected, right)  # One to many, as from customers to their orders.
    return after > expected


def about_nulls(name: str, before: Facts, after: Facts, lineage: Lineage) -> list[str]:
    if before.rows != after.rows or set(lineage.operations) - KEEP_ROWS - {"apply"}:
        return []
    coerced = {str(column): str(origin) for column, origin in lineage.coerced.items()}
    warnings = []
    for column, nulls in after.nulls.items():
        origin = coerced.get(column, column)
        was_text = TEXT_TYPE.search(before.types.get(origin, ""))
        converted = column in coerced or (was_text and not TEXT_TYPE.search(after.types[column]))
        gained = nulls - before.nulls.get(origin, after.nulls.get(origin, nulls))
        if converted and gained > 0:
            warnings.append(
                f"Converting {label(column)} in {name} turned {count(gained, 'value')} into null."
            )
    return warnings[:5]
