"""The statistics that the data diff compares: rows, types and nulls, and never a cell's value."""

from __future__ import annotations

import collections
from typing import Any, NamedTuple

from .showing import shorten
from .tables import as_table, is_frame, is_lazy_table


class FrameStats(NamedTuple):
    """A frame at one moment. `rows` is None, and `nulls` is empty, if it is lazy."""

    rows: int | None
    types: dict[str, str]
    nulls: dict[str, int]


def _unique(names: list[str]) -> list[str]:
    seen: collections.Counter[str] = collections.Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return unique


def frame_stats(value: Any) -> FrameStats | None:
    if type(value) is FrameStats:
        return value
    try:
        table = as_table(value) if is_frame(value) else None
        if table is None:
            return None
        names = _unique([shorten(str(name), 200) for name in table.names])
        nulls = {name: table.nulls(index) for index, name in enumerate(names)}
        types = {name: table.type(index) for index, name in enumerate(names)}
    except Exception:  # A lazy frame whose query plan is invalid, for example.
        return None
    return FrameStats(table.rows, types, {name: n for name, n in nulls.items() if n is not None})


def row_count(value: Any) -> int:
    """0 for a lazy frame, and for anything that is not a frame."""
    if type(value) is FrameStats:
        return value.rows or 0
    return len(value) if is_frame(value) and not is_lazy_table(value) else 0
