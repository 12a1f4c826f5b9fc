"""Finds what stands below the data: a totals row, footnotes."""

import math
import re
from collections import Counter

from hdsp_agent.data.tables.header import Row, filled, kind_of
from hdsp_agent.data.tables.numbers import possible_values
from hdsp_agent.data.tables.tally import Tally
from hdsp_agent.data.tables.text_columns import TOTAL

FOOTNOTE = re.compile(r"(?i)[#*©]|```|\(?\d+ rows|(?:sources?|notes?|quelle|generated|exported|end of)\b")
LABELLED_NOTE = re.compile(r"(?i)(?:sources?|notes?|quelle):")
SUMMARY = re.compile(r"(?i)(?:average|mean|median|count|min|max|all)\W*$")
ROUNDING = 0.002


def find_footer(tail: list[Row], tallies: list[Tally]) -> tuple[int, list[str]]:
    """How many of the last rows are data, and what the others are. `tallies` cover the rows before them."""
    end, found = len(tail), []
    for index in reversed(range(len(tail))):
        row, above = tail[index], tail[:index]
        if not filled(row):
            continue
        if not any(map(filled, above)) and not tallies[0].total:
            break
        if _is_totals(row, above, tallies):
            found.append("a totals row")
        elif _is_footnote(row, above, tallies):
            found.append("a footnote")
        else:
            break
        end = index
    return end, list(dict.fromkeys(reversed(found)))


def _column(index: int, above: list[Row], tallies: list[Tally]) -> Counter[str]:
    cells = (row[index] if index < len(row) else "" for row in above if filled(row) and not _label(row))
    return tallies[index].counts + Counter(cells)


def _label(row: Row) -> int:
    """The place, counted from 1, of a cell that says "Total"; 0 if there is none."""
    return next((index + 1 for index, cell in enumerate(row) if TOTAL.match(cell) or SUMMARY.match(cell)), 0)


def _is_typed(counts: Counter[str]) -> bool:
    kinds = {kind_of(value) for value, _ in counts.most_common(30)} - {""}
    return bool(kinds) and "text" not in kinds


def _is_footnote(row: Row, above: list[Row], tallies: list[Tally]) -> bool:
    if row[0].startswith(("```", "\x1a")) or (len(row) < len(tallies) and LABELLED_NOTE.match(row[0])):
        return True
    if filled(row) != 1 or len(tallies) == 1:
        return False
    index, text = next((index, cell.strip()) for index, cell in enumerate(row) if cell.strip())
    if FOOTNOTE.match(text) and not any(FOOTNOTE.match(value) for value in tallies[0].counts):
        return not any(filled(other) > 1 and FOOTNOTE.match(other[0]) for other in above)
    if kind_of(text) != "text" or index >= len(tallies):
        return False
    full_rows = [other for other in above if filled(other) > 1]
    is_set_apart = bool(above) and (not filled(above[-1]) or bool(_label(above[-1])))
    return (is_set_apart and " " in text) or _is_typed(_column(index, full_rows, tallies))


def _is_totals(row: Row, above: list[Row], tallies: list[Tally]) -> bool:
    row = (row + [""] * len(tallies))[: len(tallies)]
    label = _label(row)
    figures = [index for index, cell in enumerate(row) if kind_of(cell) == "number"]
    if not figures or (not label and len(figures) != filled(row)):
        return False
    columns = [_column(index, above, tallies) for index in range(len(row))]
    sums = sum(tallies[i].complete and _adds_up(row[i], columns[i], bool(label)) for i in figures)
    has_new_gaps = any(not cell.strip() and columns[i] and not columns[i][cell] for i, cell in enumerate(row))
    if not label:
        return has_new_gaps and sums == len(figures) and columns[0].total() > 2
    text = row[label - 1]
    earlier = tallies[label - 1].counts[text] + sum(text in other for other in above)
    if earlier:  # A category, or one subtotal of many.
        return False
    if sums or _is_typed(columns[label - 1]):
        return True
    says_only_total = bool(TOTAL.fullmatch(text.strip(" :")) or SUMMARY.match(text))
    return says_only_total and (has_new_gaps or not all(tallies[i].complete for i in figures))


def _adds_up(cell: str, counts: Counter[str], allow_rounding: bool) -> bool:
    parts = [(possible_values(value), number) for value, number in counts.items()]
    for mark, stated in possible_values(cell).items():
        total = sum(sizes.get(mark, 0) * number for sizes, number in parts)
        if stated and math.isclose(total, stated, rel_tol=ROUNDING if allow_rounding else 1e-9):
            return True
    return False
