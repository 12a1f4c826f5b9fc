"""Profiles one sheet of a workbook."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from hdsp_agent.data.tables.columns import ColumnReading, interpret
from hdsp_agent.data.tables.expression import Expression
from hdsp_agent.data.tables.grid import HEAD_ROWS, scan
from hdsp_agent.data.tables.header import Row, filled
from hdsp_agent.data.tables.options import ReadOptions
from hdsp_agent.data.tables.profile import Note, Profile, name_some
from hdsp_agent.protocol.base import AgentError

MAX_UNPACKED = 500_000_000
MAX_CELLS = 20_000_000
FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')


def profile_workbook(path: Path, shown_as: str, sheet_name: str | None) -> Profile:
    notes = _look_inside(path, shown_as) if zipfile.is_zipfile(path) else []
    try:
        # From a file object calamine goes by content; from a path it would go by name.
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            if sheet_name is not None and sheet_name not in names:
                message = f"{shown_as} has no sheet {sheet_name!r}."
                raise AgentError("no_such_sheet", message, f"Its sheets are {name_some(names, 30)}.")
            sheet = _first_table(book) if sheet_name is None else book.get_sheet_by_name(sheet_name)
    except CalamineError as error:
        message = f"{shown_as} is damaged, has a password, or is not a workbook ({error})."
        raise AgentError("file_damaged", message, "Save it again as xlsx, with no password.") from error

    expression = Expression("read_excel", shown_as)
    if len(names) > 1:
        expression.options["sheet_name"] = sheet.name
        others = name_some([name for name in names if name != sheet.name], 30)
        notes.insert(0, Note(f"This is the sheet {sheet.name!r}. The workbook also has {others}."))
    # Named always, as pandas warns that its default will change. calamine is installed with this package.
    is_xlsx = path.suffix.lower() in (".xlsx", ".xlsm") and zipfile.is_zipfile(path)
    expression.options["engine"] = "openpyxl" if is_xlsx and find_spec("openpyxl") else "calamine"
    return _profile_sheet(sheet, expression, notes)


def _profile_sheet(sheet: CalamineSheet, expression: Expression, notes: list[Note]) -> Profile:
    grid = scan(
        ([*map(_as_text, row)] for row in _rows(sheet)),
        f"The sheet {sheet.name!r} of {expression.path}",
        lambda: True,
    )
    stored: defaultdict[int, set[type]] = defaultdict(set)
    stop = grid.header.first_data_row + grid.rows + grid.blank_rows + len(grid.skipped)
    for number, row in enumerate(islice(_rows(sheet), stop)):
        if number == grid.header.row and not all(isinstance(cell, str) for cell in row):
            grid.header.row = None  # pandas would keep 2024 as a number, and the profile's names are text.
        if number >= grid.header.first_data_row and number not in grid.skipped:
            for index, cell in enumerate(row):
                if cell != "":
                    stored[index].add(int if isinstance(cell, float) and cell.is_integer() else type(cell))

    options = ReadOptions(expression, grid)
    kinds = {r.name: stored[index] for r, index in zip(options.readings, options.positions, strict=True)}
    for reading in options.readings:
        reading.has_native_fractions = float in kinds[reading.name]
    interpret(options.readings)
    for reading in options.readings:
        _respect_stored_types(reading, kinds[reading.name])
    return options.profile(notes + grid.notes)


def _respect_stored_types(reading: ColumnReading, kinds: set[type]) -> None:
    if reading.date and kinds <= {date, datetime}:
        reading.conversion = ""
    elif kinds and kinds <= {time, timedelta}:
        reading.type = "other"
    elif reading.type == "boolean" and reading.nulls and bool in kinds:
        reading.type = "float"  # As pandas has it.


def _rows(sheet: CalamineSheet) -> Iterator[list[object]]:
    """Rows from cell A1 on, as pandas counts them."""
    if sheet.start is None or sheet.end is None:
        return
    width = sheet.end[1] + 1
    for row in sheet.iter_rows():
        yield [*[""] * (width - len(row)), *row]


def _as_text(cell: object) -> str:
    """The text that pandas makes of a cell under `dtype='str'`."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return f"{cell} 00:00:00" if type(cell) is date else str(cell)


def _first_table(book: CalamineWorkbook) -> CalamineSheet:
    """The first visible sheet with a table on it, passing over covers and notes."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    visible = [sheet for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or sheets
    best, best_size = None, -1
    for metadata in visible:
        sheet = book.get_sheet_by_name(metadata.name)
        rows: list[Row] = [[*map(_as_text, row)] for row in islice(_rows(sheet), HEAD_ROWS)]
        is_cover = re.search(r"(?i)read ?me|notes?$|cover|about|info|contents|instructions", sheet.name)
        if sum(filled(row) > 1 for row in rows) > 1 and not is_cover:
            return sheet
        if (size := sum(map(filled, rows))) > best_size:
            best, best_size = sheet, size
    if best is None:
        raise CalamineError("it has no worksheet")
    return best


def _look_inside(path: Path, shown_as: str) -> list[Note]:
    """Refuse what would exhaust memory: calamine holds a sheet as one rectangle, empty cells included."""
    hint = "Delete stray cells far outside the table, or export the sheet as CSV or Parquet."
    too_large = AgentError("file_too_large", f"{shown_as} has a sheet that is too large to profile.", hint)
    has_errors = has_bare_formulas = False
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
            raise too_large
        for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
            height = width = 0
            with archive.open(name) as part:
                rest = b""
                while chunk := part.read(1 << 20):
                    xml, rest = rest + chunk, chunk[-200:]
                    if cells := FILLED_CELL.findall(xml):
                        height = max(height, int(cells[-1][1]))
                        width = max(width, *map(_column_number, {letters for letters, _ in cells}))
                    has_errors |= b' t="e"' in xml
                    has_bare_formulas |= bool(re.search(rb"</f>(?:<v ?/>|<v></v>)?</c>", xml))
            if height * width > MAX_CELLS:
                raise too_large
    notes = [
        Note("Cells of the workbook that show an error, such as #DIV/0!, are read as missing.")
    ] * has_errors
    text = "Some formulas have no saved result and are read as missing. Recalculate and save the workbook."
    return notes + [Note(text)] * has_bare_formulas


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * int(26**place) for place, letter in enumerate(reversed(letters)))
