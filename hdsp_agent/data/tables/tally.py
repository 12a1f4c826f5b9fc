"""Counts a column's values in bounded memory."""

import re
from collections import Counter
from collections.abc import Sequence

from hdsp_agent.data.tables.missing import MARKERS_AS_WRITTEN
from hdsp_agent.data.tables.profile import Note

MEMORY_FOR_ALL = 40_000_000
MEMORY_FOR_ONE = 1_500_000
COST_OF_ENTRY = 80

SAMPLED = Note("Large table: types come from a sample that has each form of value in the rows read.")

DIGITS_ALIKE = bytes.maketrans(b"012345678", b"999999999")
LEADING_ZERO = re.compile(r"\0(0\d[^\0]*)")


class Tally:
    """Every distinct value until the memory limit is reached; after that, those unlike any seen before.

    So one stray word or leading zero after a million numbers still counts, and so does every blank.
    """

    def __init__(self, columns: int) -> None:
        self.counts: Counter[str] = Counter()
        self.total = 0
        self.complete = True
        self._allowance = min(MEMORY_FOR_ONE, MEMORY_FOR_ALL // max(columns, 1))
        self._spent = 0
        self._has_leading_zero = False
        self._shapes: set[bytes] = set()

    def add(self, values: Sequence[str]) -> None:
        self.total += len(values)
        distinct = set(values)
        known = self.counts.keys() & distinct
        fresh = distinct - known
        if fresh and self._spent > self._allowance:
            self.complete = False
            fresh = self._unusual(fresh)
            values = list(filter((fresh | known).__contains__, values))
        self._spent += sum(map(len, fresh)) + COST_OF_ENTRY * len(fresh)
        self.counts.update(values)

    def _unusual(self, fresh: set[str]) -> set[str]:
        unusual = fresh & MARKERS_AS_WRITTEN
        if self._spent > 2 * self._allowance:
            return unusual
        values = sorted(fresh)
        joined = "\0".join(values)
        shapes = joined.encode(errors="replace").translate(DIGITS_ALIKE).split(b"\0")
        by_shape = dict(zip(shapes, values, strict=False))
        unusual.update(by_shape[shape] for shape in by_shape.keys() - self._shapes)
        self._shapes.update(by_shape)
        if self._spent < 1.5 * self._allowance:
            # The extremes tell days from months.
            unusual.update((values[0], values[-1]))
        if not self._has_leading_zero and (match := LEADING_ZERO.search("\0" + joined)):
            self._has_leading_zero = True
            unusual.add(match[1])
        return unusual
