"""Decides what each column holds, and what it takes to read it as that."""

import re
from dataclasses import dataclass, field
from itertools import islice

from hdsp_agent.data.tables import dates, missing, numbers, text_columns
from hdsp_agent.data.tables.expression import SERIES
from hdsp_agent.data.tables.profile import MAX_CATEGORIES, Column, ColumnType, Note
from hdsp_agent.data.tables.tally import Tally

VERSION_NAME = re.compile(r"(?i)version|release|section|chapter|\bver\b")
CODE_NAME = re.compile(
    r"(?i:(?:\b|_)(?:id|code|zip|sku|phone|tel|isbn|fips|account)(?:\b|_))|[a-z](?:Id|ID|Code)$"
)
DATE_NAME = re.compile(r"(?i:(?<![a-z])(?:date|datetime|datum|fecha|dob)(?![a-z]))|[a-z]Date|日付|日期")
TIME_NAME = re.compile(r"(?i)time|date|stamp|epoch|created|updated|(?:^|_)(?:ts|dt|at)$")
CODE_SHAPE = re.compile(r"0\d|\d+[eE]\d+$|\d+ \d")
MONEY_NAME = re.compile(r"(?i)salary|income|price|amount|cost|revenue|sales|total|per.day|to.date")
BOOLEANS = {"true", "false"}
TO_BOOLEAN = SERIES + ".str.strip().str.lower().map({'true': True, 'false': False})"
EXACT_IN_A_FLOAT = 15
# 1955 to 2064, and 2000 to 2036, in a spreadsheet's count of days.
SERIAL_DAYS, RECENT_SERIAL_DAYS = (20_000, 60_000), (36_526, 50_000)


@dataclass
class ColumnReading:
    """One column, and how to read it."""

    name: str
    tally: Tally
    has_native_fractions: bool = False  # Stored as numbers, so a point in them is a decimal point.
    type: ColumnType = "text"
    values: list[str] = field(default_factory=list)  # Distinct and trimmed, without markers.
    markers: set[str] = field(default_factory=set)  # As written; those that are read as missing.
    number: numbers.NumberSpelling | None = None
    decimal: str = "."
    date: dates.DateSpelling | None = None
    order: str = ""
    is_code: bool = False
    conversion: str = ""  # From text, for where the reader's own options fall short.
    notes: list[Note] = field(default_factory=list)

    @property
    def nulls(self) -> int:
        return sum(self.tally.counts[marker] for marker in self.markers)

    @property
    def is_padded(self) -> bool:
        return any(value != value.strip() for value in self.tally.counts if value not in self.markers)

    def note(self, text: str, example: str = "") -> None:
        self.notes.append(Note(text, self.name, example))

    def column(self, scale: float) -> Column:
        kept = (value.strip() for value in self.tally.counts if value not in self.markers)
        values = list(dict.fromkeys(islice(kept, 10 * MAX_CATEGORIES)))
        return Column(
            name=self.name,
            type="float" if self.type == "integer" and self.nulls else self.type,
            nulls=round(self.nulls * scale),
            values=[value[:200] for value in values[:MAX_CATEGORIES]],
            all_values_listed=len(values) <= MAX_CATEGORIES and self.tally.complete and scale == 1,
        )


def interpret(readings: list[ColumnReading], separator: str = "") -> None:
    """Fill in each reading. What one column leaves open, the file's other columns may settle."""
    for reading in readings:
        _recognise(reading)
    spellings = [reading.number for reading in readings if reading.number]
    decimals = {number.decimal_marks for number in spellings if len(number.decimal_marks) == 1}
    orders = {order for r in readings if r.date and len(r.date.orders) == 1 for order in r.date.orders}
    in_use = {marker for reading in readings if reading.number or reading.date for marker in reading.markers}
    for reading in readings:
        if reading.number:
            _settle_number(reading, reading.number, decimals, separator)
        elif reading.date:
            _settle_date(reading, reading.date, orders, continental=separator == ";" or "," in decimals)
        elif reading.type == "text":
            _settle_text(reading, in_use)
        # "NA" among numbers is expected, but "None" among words may be a real answer.
        usual = {"", "NaN", "nan"} if reading.type == "text" else missing.PANDAS_MARKERS
        if named := sorted({marker.strip() for marker in reading.markers} - usual):
            reading.note("markers for missing values are read as missing.", " ".join(named))


def _recognise(reading: ColumnReading) -> None:
    counts = reading.tally.counts
    reading.markers = {value for value in counts if missing.is_marker(value)}
    values = reading.values = list(dict.fromkeys(v.strip() for v in counts if v not in reading.markers))
    if not values:
        is_blank = all(marker in missing.PANDAS_MARKERS or not marker.strip() for marker in reading.markers)
        reading.type = "empty" if is_blank else "text"
    elif all(value.lower() in BOOLEANS for value in values):
        reading.type = "boolean"
        if reading.is_padded:
            reading.conversion = TO_BOOLEAN
    elif compact := _compact_dates(reading):
        reading.date = compact
    elif reason := _why_code(reading):
        reading.is_code = True
        reading.note(f"kept as text, because {reason}.")
    elif number := numbers.find_spelling(values):
        reading.number = number if "." in number.decimal_marks or not reading.has_native_fractions else None
    elif not _are_seasons(values):
        reading.date = dates.find_spelling(values)


def _compact_dates(reading: ColumnReading) -> dates.DateSpelling | None:
    is_named_so = DATE_NAME.search(reading.name) or reading.name.lower() == "day"
    if not is_named_so or not all(re.fullmatch(r"[0-9]{8}", v) for v in reading.values):
        return None
    if dates.find_spelling([f"{value[:4]}-{value[4:6]}-{value[6:]}" for value in reading.values]):
        return dates.DateSpelling(("%Y%m%d",), {}, has_time=False)
    return None


def _are_seasons(values: list[str]) -> bool:
    matches = (re.fullmatch(r"\d\d(\d\d)[-/](\d\d)", value) for value in values)
    return all(match and int(match[2]) == int(match[1]) + 1 for match in matches)


def _why_code(reading: ColumnReading) -> str:
    """Why values that pandas would take for numbers are not numbers."""
    values = reading.values
    if all(map(numbers.WHOLE.fullmatch, values)):
        if any(value[0] == "0" and len(value) > 1 for value in values):
            return "a number would lose the leading zeros"
        if all(value[0] == "+" and len(value) > 8 for value in values):
            return "these look like phone numbers"
        longest = max(map(len, values))
        if longest > 19 or (longest == 19 and any(abs(int(value)) >= 2**63 for value in values)):
            return "a number would lose digits"
        if longest > EXACT_IN_A_FLOAT and reading.markers:
            return "a number would lose digits"
    # Versions and section numbers: 1.1 and 1.10 are two things, but one number.
    distinct = set(values)
    if any(
        re.fullmatch(r"\d+\.[1-9]0", value) and value[:-1] in distinct for value in values
    ) and VERSION_NAME.search(reading.name):
        return "as numbers, versions such as 1.1 and 1.10 would be the same"
    is_named_so = CODE_NAME.search(reading.name) and all(map(numbers.is_number, values))
    return "these look like codes" if is_named_so and any(map(CODE_SHAPE.match, values)) else ""


def _settle_number(
    reading: ColumnReading, number: numbers.NumberSpelling, known: set[str], separator: str
) -> None:
    if len(number.decimal_marks) == 1 or reading.has_native_fractions:
        reading.decimal = number.decimal_marks[0]
    elif number.is_ambiguous:
        _choose_decimal_mark(reading, number, known, separator)
    reading.type = "integer" if number.is_whole(reading.values, reading.decimal) else "float"
    reading.conversion = number.conversion(reading.decimal, trim=reading.is_padded)
    if number.unit == "%":
        reading.note("the % sign is dropped, and the numbers are not divided by 100.")
    elif number.unit:
        reading.note(f"the unit {number.unit} is dropped to make numbers.")
    if number.has_odd_minus:
        reading.note("numbers in brackets or with an unusual minus sign are read as negative.")
    if sentinels := missing.SENTINELS.intersection(reading.values):
        reading.note("holds a number that often stands for a missing value. It is kept.", min(sentinels))
    if number.is_bare and number.marks <= {reading.decimal}:
        _look_for_times(reading)


def _choose_decimal_mark(
    reading: ColumnReading, number: numbers.NumberSpelling, known: set[str], separator: str
) -> None:
    """For a column such as 1,234 or 1.234, which is a number under either convention."""
    mark, name = (",", "comma") if "," in number.marks else (".", "point")
    marked = [value for value in reading.values if mark in value]
    # Nothing that writes 870 without decimals writes 1.5 as 1.500.
    looks_grouped = len(marked) < len(reading.values) and any(value.endswith("0") for value in marked)
    if len(known) == 1:
        reading.decimal, basis = min(known), "as other columns suggest"
    else:
        is_continental = separator == ";" and (mark == ",") != looks_grouped
        reading.decimal, basis = "," if is_continental else ".", "which is an assumption"
    # Where nothing hints at another convention, 1.234 is what it seems.
    has_no_hint = known == {"."} or (not known and separator in (",", ""))
    if mark == "," or looks_grouped or not has_no_hint:
        role = "the decimal mark" if mark == reading.decimal else "a thousands mark"
        text = f"ambiguous: the {name} could mark decimals or thousands. It is read as {role}, {basis}."
        reading.note(text, marked[0])


def _look_for_times(reading: ColumnReading) -> None:
    def within(low: float, high: float) -> bool:
        return all(low <= float(value.replace(",", ".")) <= high for value in reading.values)

    is_named_otherwise = CODE_NAME.search(reading.name) or MONEY_NAME.search(reading.name)
    if DATE_NAME.search(reading.name) and not is_named_otherwise and within(*SERIAL_DAYS):
        reading.conversion = f"pd.to_datetime({reading.conversion}, unit='D', origin='1899-12-30')"
        if reading.type == "float":
            reading.conversion += ".dt.round('s')"
        reading.type, reading.number = "date" if reading.type == "integer" else "datetime", None
        reading.note("read as spreadsheet day numbers, assuming that they count from 1899-12-30.")
    elif within(*RECENT_SERIAL_DAYS) and len(reading.values) > 2 and not is_named_otherwise:
        reading.note("kept as numbers. If they are spreadsheet dates, they count days from 1899-12-30.")
    elif TIME_NAME.search(reading.name):
        for unit, scale in (("s", 1), ("ms", 1e3)):
            if within(6e8 * scale, 3e9 * scale):
                reading.note(f"kept as numbers, but may be Unix times: pd.to_datetime(..., unit={unit!r}).")


def _settle_date(
    reading: ColumnReading, date: dates.DateSpelling, known: set[str], continental: bool
) -> None:
    reading.type = "datetime" if date.has_time else "date"
    if len(date.orders) == 1:
        reading.order = next(iter(date.orders))
    elif date.orders:
        guess = "day" if continental or any("%d.%m" in form for form in date.orders["day"]) else "month"
        reading.order = next(iter(known)) if len(known) == 1 else guess
        basis = "as in other columns" if len(known) == 1 else "which is an assumption"
        text = (
            f"ambiguous dates: they could be day first or month first. They are read {reading.order} first, "
            f"{basis}; swap %d and %m if that is wrong."
        )
        reading.note(text, reading.values[0])
    reading.conversion = date.conversion(reading.order, trim=reading.is_padded)
    if any("%y" in form for form in date.formats):
        reading.note("two-digit years are assumed to be the last part, and to mean 1969 to 2068.")
    if len(date.formats) > 1:
        reading.note("dates are spelled in several ways; each is read by its own format.")
    if date.mixes_offsets:
        reading.note("times have different UTC offsets, and are converted to UTC.")


def _settle_text(reading: ColumnReading, in_use: set[str]) -> None:
    remarks: list[text_columns.Remark] = []
    if not reading.is_code:
        reading.markers, remarks = text_columns.markers_in_text(reading.markers, reading.values, in_use)
    counts = {value: number for value, number in reading.tally.counts.items() if value not in reading.markers}
    reading.conversion, repairs = text_columns.tidy(counts)
    doubts = [] if reading.is_code else text_columns.doubts(counts)
    for text, example in (*remarks, *repairs, *doubts):
        reading.note(text, example)
