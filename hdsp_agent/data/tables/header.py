"""Finds the column names among the first rows of a grid: below titles, above units, or nowhere."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest

from hdsp_agent.data.tables.dates import DATE_LIKE
from hdsp_agent.data.tables.missing import is_marker
from hdsp_agent.data.tables.numbers import MEASURE, is_number
from hdsp_agent.data.tables.profile import Note

Row = list[str]

YEAR = re.compile(r"(?:1[89]|20)\d\d")
UNIT = re.compile(rf"\(.*\)|\[.*\]|[-%$€£¥]|[A-Z]{{3}}|.*[/°].*|pcs|units?|years?|days?|(?i:{MEASURE})")
RULE = re.compile(r":?[-=]{3,}:?")
COMMENT = ("#", "//", "```")


@dataclass
class Header:
    names: Row
    row: int | None  # Where pandas can take the names from; None if it must be told them.
    first_data_row: int
    notes: list[Note] = field(default_factory=list)
    kinds: dict[int, str] = field(default_factory=dict)  # Of the columns of numbers or dates.


def filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def kind_of(cell: str) -> str:
    cell = cell.strip()
    if is_marker(cell):
        return ""
    if is_number(cell):
        return "number"
    return "date" if len(cell) < 45 and DATE_LIKE.match(cell) else "text"


def find_header(rows: list[Row]) -> Header:
    """`rows` are the first rows of the grid; at least one is not blank."""
    sizes = [0 if _is_comment(row, rows) else filled(row) for row in rows]
    if not any(sizes):
        sizes = list(map(filled, rows))
    weights = Counter(size for size in sizes if size)
    usual = max(weights, key=lambda size: (weights[size] * size, size))
    top = next(index for index, size in enumerate(sizes) if size >= usual)
    kinds = _typed_columns([row for row, size in zip(rows[top + 1 :], sizes[top + 1 :], strict=True) if size])

    if not _names_typed_columns(rows[top], kinds):
        top = _sparser_header(rows, sizes, top, usual, kinds)
    top = _below_full_title(rows, sizes, _below_details(rows, sizes, top), kinds)
    notes = []
    if title := next(filter(filled, rows[:top]), None):
        text = f"The table starts on row {top + 1}; the titles, comments or group names above it are skipped."
        notes.append(Note(text, example=" ".join(title)))

    if _is_data(rows[top], rows[top + 1 :], kinds):
        width = max(len(row) for row in rows[top:])
        notes.append(Note("The first row looks like data, not names, so the columns are numbered."))
        return Header([f"column_{number + 1}" for number in range(width)], None, top, notes)
    header = Header(list(rows[top]), top, top + 1, notes, kinds)
    _with_neighbours(header, rows, top, kinds)
    return header


def _is_comment(row: Row, rows: list[Row]) -> bool:
    if not row or not row[0].startswith(COMMENT):
        return False
    if len(row) != len(rows[len(rows) // 2]):
        return True
    # "# of items" and "#id" are column names, unless names follow.
    following, *body = [other for other in rows if filled(other) and not other[0].startswith(COMMENT)] or [[]]
    are_names = len(following) > 1 and all(kind_of(cell) == "text" for cell in following)
    return row[0].startswith(("# ", "```")) and (
        filled(row) == 1 or (are_names and bool(_typed_columns(body)))
    )


def _typed_columns(body: list[Row]) -> dict[int, str]:
    """The columns of numbers or dates, by position."""
    kinds = {}
    for index, cells in enumerate(zip_longest(*body[:40], fillvalue="")):
        found = Counter(filter(None, map(kind_of, cells)))
        for kind in ("number", "date"):
            if found[kind] > 0.6 * found.total():
                kinds[index] = kind
    return kinds


def _kinds_above(row: Row, kinds: dict[int, str]) -> list[tuple[str, str]]:
    """For each typed column where the row has a value: the kind of that value, and the column's."""
    pairs = ((kind_of(row[index]), kind) for index, kind in kinds.items() if index < len(row))
    return [pair for pair in pairs if pair[0]]


def _names_typed_columns(row: Row, kinds: dict[int, str]) -> bool:
    pairs = _kinds_above(row, kinds)
    return sum(found != kind for found, kind in pairs) > len(pairs) / 2


def _sparser_header(rows: list[Row], sizes: list[int], top: int, usual: int, kinds: dict[int, str]) -> int:
    """The first full row may be data, under a header that leaves some columns unnamed."""
    best = top
    for index in reversed(range(top)):
        if not sizes[index]:
            continue
        row = rows[index]
        leaves_corner_empty = sizes[index] == usual - 1 and not row[0].strip()
        if sizes[index] > usual / 2 or leaves_corner_empty:
            if not _is_data(rows[top], rows[top + 1 :], kinds) and (kinds or len(row) < len(rows[top]) - 1):
                break
            best = index
            if _names_typed_columns(row, kinds):
                break
    return best


def _below_details(rows: list[Row], sizes: list[int], top: int) -> int:
    """A block of "name, value" lines looks like the start of a narrow table, until a blank row ends it."""
    gap = next((index for index in range(top, min(top + 20, len(rows))) if not sizes[index]), None)
    if gap is None or max(sizes[top:gap]) > 2:
        return top
    start = next((index for index in range(gap, len(rows) - 2) if sizes[index]), top)
    below = _typed_columns(rows[start + 1 :])
    is_header = all(kind_of(cell) == "text" for cell in rows[start] if cell.strip()) and sizes[start] > 1
    is_longer = len(rows) - start > gap - top
    return start if is_header and is_longer and _names_typed_columns(rows[start], below) else top


def _below_full_title(rows: list[Row], sizes: list[int], top: int, kinds: dict[int, str]) -> int:
    """A title can fill as many cells as the header does. Then the next row holds names too."""
    index = next((index for index in range(top + 1, len(rows) - 2) if sizes[index]), top)
    title, row = rows[top], rows[index]
    are_names = len(set(row)) == len(row) > 1 and all(kind_of(cell) == "text" for cell in row)
    if (
        not are_names
        or len(set(title)) < len(title)
        or _is_units(row, kinds)
        or _recurs(row, rows[index + 1 :])
    ):
        return top
    reads_as_title = ": " in title[0] or (bool(kinds) and not _names_typed_columns(title, kinds))
    return index if reads_as_title or len(kinds) > 1 else top


def _recurs(row: Row, body: list[Row]) -> bool:
    others = (other for other in body if other != row)
    return any(name and name == cell for other in others for name, cell in zip(row, other, strict=False))


def _is_data(row: Row, body: list[Row], kinds: dict[int, str]) -> bool:
    pairs = _kinds_above(row, kinds)
    if not pairs or any(found != kind for found, kind in pairs) or not row[0].strip():
        return False
    # Years and counts name the columns of wide tables.
    labels = {i: row[i].strip() for i in kinds if i < len(row) and row[i].strip()}
    below = [other[i].strip() for other in body[:20] for i in labels if i < len(other)]
    if all(map(YEAR.fullmatch, labels.values())):
        return all(YEAR.fullmatch(cell) for cell in below if cell)
    if len(labels) > 1 and all(label.isdecimal() and len(label) < 5 for label in labels.values()):
        run = [int(label) for label in labels.values()]
        return not (
            run[0] in (0, 1) and all(b == a + 1 for a, b in pairwise(run)) and _starts_run(run, below)
        )
    return True


def _starts_run(run: list[int], below: list[str]) -> bool:
    """0, 1, 2 is a header if it is long, or if the rows below are not small whole numbers too."""
    return len(run) > 3 or not all(cell.isdecimal() for cell in below if cell)


def _with_neighbours(header: Header, rows: list[Row], top: int, kinds: dict[int, str]) -> None:
    names = [name.strip() for name in header.names if name.strip()]
    repeats = len(set(names)) < len(names)
    below = rows[top + 1] if len(rows) > top + 2 else []
    if _is_units(below, kinds):
        header.first_data_row += 1
        header.notes.append(
            Note(f"Row {top + 2} holds units or dashes, not data, and is skipped.", example=" ".join(below))
        )
    elif repeats and len(kinds) > 1 and _names_typed_columns(below, kinds):
        header.first_data_row += 1
        _join_rows(header, rows[top], below)
    elif top and (repeats or not header.names[0].strip()) and _is_group_row(rows[top - 1], header.names):
        _join_rows(header, rows[top - 1], rows[top])
    elif _may_be_data(rows[top], rows[top + 1 :], kinds):
        header.notes.append(Note("The first row is taken for column names, but it could be data."))


def _may_be_data(row: Row, body: list[Row], kinds: dict[int, str]) -> bool:
    if not kinds:
        return _recurs(row, body)
    has_years = any(YEAR.fullmatch(cell.strip()) for cell in row)
    return not has_years and any(found == kind for found, kind in _kinds_above(row, kinds))


def _is_units(row: Row, kinds: dict[int, str]) -> bool:
    cells = {index: cell.strip() for index, cell in enumerate(row) if cell.strip()}
    if not cells.keys() & kinds.keys() or any(kind_of(cell) in ("number", "date") for cell in cells.values()):
        return False
    if all(RULE.fullmatch(cell) for cell in cells.values()):
        return True
    if cells.keys() <= kinds.keys():
        return any(UNIT.fullmatch(cell) and (cell == "-" or not is_marker(cell)) for cell in cells.values())
    return all(UNIT.fullmatch(c) for c in cells.values()) and not all(
        is_marker(cells.get(i, "")) for i in kinds
    )


def _is_group_row(row: Row, names: Row) -> bool:
    return len(row) == len(names) and filled(row[1:]) > 0 and filled(row) > 1


def _join_rows(header: Header, groups: Row, names: Row) -> None:
    header.names, header.row, group = [], None, ""
    for above, name in zip_longest(groups, names, fillvalue=""):
        group = above.strip() or group  # A merged cell holds its text in its first column alone.
        header.names.append(f"{group} {name.strip()}".strip() if name.strip() else above.strip())
    header.notes.append(Note("The header has two rows, which are joined into one name for each column."))
