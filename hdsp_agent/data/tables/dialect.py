"""Finds how a delimited file separates and quotes its fields.

No library is used, because CleverCSV splits a single column of names, times or decimal commas, and DuckDB's
sniffer splits decimal commas and does not find columns that are aligned with spaces.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from hdsp_agent.data.tables.header import COMMENT, Row
from hdsp_agent.data.tables.numbers import WITH_DECIMAL_MARK, is_number, possible_values
from hdsp_agent.data.tables.source import LINE_LIMIT

# On a tie the earlier wins: commas often stand inside values, the others seldom.
SEPARATORS = "\t;|,"
RARE_SEPARATORS = "\x1f~^: "
SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*[\r\n]', re.I)
SAMPLE_ROWS = 150


@dataclass(frozen=True)
class Dialect:
    separator: str
    skips_spaces: bool = False
    quote: str | None = '"'
    escape: str | None = None
    is_strict: bool = True

    def rows(self, lines: Iterable[str]) -> Iterator[Row]:
        csv.field_size_limit(max(csv.field_size_limit(), LINE_LIMIT))
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        return csv.reader(
            lines,
            delimiter=self.separator,
            skipinitialspace=self.skips_spaces or self.separator == " ",
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=self.escape,
            strict=self.is_strict,
        )

    def options(self) -> dict[str, object]:
        options: dict[str, object] = {}
        if self.separator != ",":
            options["sep"] = r"\s+" if self.separator == " " else self.separator
        if self.skips_spaces:
            options["skipinitialspace"] = True
        if self.quote is None:
            options["quoting"] = csv.QUOTE_NONE
        elif self.quote != '"':
            options["quotechar"] = self.quote
        if self.escape:
            options["escapechar"] = self.escape
        return options


def sniff(head: str) -> Dialect:
    if declared := SEP_LINE.match(head):
        return _with_quoting_and_spaces(declared[1], head[declared.end() :])
    dialects = [_with_quoting_and_spaces(separator, head) for separator in SEPARATORS]
    scores = {dialect: _evenness(_sample(dialect, head)) for dialect in dialects}
    best = max(scores, key=lambda dialect: scores[dialect])
    if best.separator == "," and _is_one_column_of_numbers(_sample(best, head)):
        return Dialect(";")
    if scores[best] < 0.5:
        for separator in RARE_SEPARATORS:
            if _is_table_of_numbers(_sample(Dialect(separator), head), separator):
                return Dialect(separator)
    return best if scores[best] else Dialect(",")


def fallbacks(dialect: Dialect, head: str) -> list[Dialect]:
    """What to try, in order, when quotes are not as the standard has them."""
    escaped = [replace(dialect, escape="\\")] if '\\"' in head else []
    lenient, unquoted = replace(dialect, is_strict=False), replace(dialect, quote=None)
    return escaped + ([unquoted, lenient] if dialect.separator == "\t" else [lenient, unquoted])


def _with_quoting_and_spaces(separator: str, head: str) -> Dialect:
    mark = re.escape(separator)
    unquoted = re.sub(r'"[^"]*"', '""', head[:50_000])
    spaced = len(re.findall(rf"{mark} ", unquoted))
    skips_spaces = separator != " " and spaced > 0.6 * len(re.findall(rf"{mark}[^\r\n]", unquoted))
    single = len(re.findall(rf"(?m)(?:^|\r|{mark} ?)'[^'\r\n]*'(?={mark}|\r|$)", unquoted))
    is_single = '"' not in unquoted and single > 1 and 2 * single > 0.9 * unquoted.count("'")
    return Dialect(separator, skips_spaces, "'" if is_single else '"')


def _sample(dialect: Dialect, head: str) -> list[Row]:
    rows = islice(replace(dialect, is_strict=False).rows(io.StringIO(head, newline="")), SAMPLE_ROWS)
    filled = [row for row in rows if any(map(str.strip, row))]
    return [row for row in filled if not row[0].startswith(COMMENT)] or filled


def _evenness(rows: list[Row]) -> float:
    """The share of rows that have the usual number of fields, with a little for other rows that split."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0
    return (0.7 * max(widths.values()) + 0.3 * widths.total()) / len(rows)


def _is_one_column_of_numbers(rows: list[Row]) -> bool:
    """A name, and below it 1,5 and 2,25: decimal commas, not two columns."""
    form = WITH_DECIMAL_MARK[","]
    values = [",".join(row).lstrip("-") for row in rows[1:]]
    return any(len(row) > 1 for row in rows) and len(rows[0]) == 1 and all(map(form.fullmatch, values))


def _is_table_of_numbers(rows: list[Row], separator: str) -> bool:
    """Spaces and colons also stand inside names and times, so they need an even grid that holds numbers."""
    if len(rows) < 2 or len({len(row) for row in rows}) > 1 or len(rows[0]) < 2:
        return False
    has_numbers = any(all(map(is_number, column[1:])) for column in zip(*rows, strict=True))
    if not any(map(is_number, rows[0])):
        return has_numbers
    return has_numbers and separator == " " and not all(possible_values(" ".join(row)) for row in rows)
