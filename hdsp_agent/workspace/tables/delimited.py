"""Profiles CSV, TSV and their relatives."""

import csv
from collections.abc import Iterator
from itertools import chain

from hdsp_agent.protocol.base import AgentError
from hdsp_agent.workspace.tables import source
from hdsp_agent.workspace.tables.columns import interpret
from hdsp_agent.workspace.tables.dialect import SEP_LINE, Dialect, fallbacks, sniff
from hdsp_agent.workspace.tables.grid import Grid, scan
from hdsp_agent.workspace.tables.header import Row
from hdsp_agent.workspace.tables.options import ReadOptions
from hdsp_agent.workspace.tables.profile import Note, Profile
from hdsp_agent.workspace.tables.source import TextSource

# Fed to the parser after the last line. It comes back as a row of its own unless a quote was left open.
END = "\x04"


def profile_delimited(text: TextSource) -> Profile:
    if text.head.lstrip()[:14].lower().startswith(("<!doctype", "<html", "<?xml", "<table")):
        hint = "If a download gave a web page, download it again. For a table in a page, use pd.read_html."
        raise AgentError("not_a_table", f"{text.shown_as} holds HTML or XML, not delimited text.", hint)
    dialect, grid = _scan_in_any_dialect(text)
    expression = text.expression("read_csv")
    expression.options.update(dialect.options())
    options = ReadOptions(expression, grid)
    interpret(options.readings, dialect.separator)
    read_with = options.finish()

    scale = 1 / text.share_read
    notes = [*text.sampling_notes(grid.rows), *text.notes, *grid.notes]
    if dialect.quote is None:
        notes.append(Note("Quotation marks do not pair up, so they are read as ordinary characters."))
    elif not dialect.is_strict:
        notes.append(
            Note("Some fields go on after their closing quote; check text that held quotation marks.")
        )
    columns = [reading.column(scale) for reading in options.readings]
    return Profile.build(round(grid.rows * scale), columns, read_with, notes + options.all_notes())


def _scan_in_any_dialect(text: TextSource) -> tuple[Dialect, Grid]:
    usual = sniff(text.head)
    try:
        return usual, scan(_rows(text, usual), text.shown_as)
    except csv.Error as error:
        cause = error
    for dialect in fallbacks(usual, text.head):
        try:
            return dialect, scan(_rows(text, dialect), text.shown_as)
        except (csv.Error, AgentError):
            continue
    hint = 'Close the quote, and double any quotation mark inside a value ("").'
    raise AgentError("bad_quotes", f"{text.shown_as} has a stray quotation mark {cause}.", hint)


def _rows(text: TextSource, dialect: Dialect) -> Iterator[Row]:
    size = number = 0

    def lines(all_lines: Iterator[str]) -> Iterator[str]:
        nonlocal size
        for line in all_lines:
            size += len(line)
            yield line

    with text.open() as stream:
        rows = dialect.rows(chain(lines(text.lines(stream)), [END]))
        if SEP_LINE.match(text.head):
            stream.readline()
            yield []
        try:
            for number, row in enumerate(rows, 1):  # noqa: B007
                if row and row[-1].endswith(END):
                    if row != [END]:
                        raise csv.Error
                    return
                yield [] if len(row) == 1 and row[0] and not row[0].strip(" \t") else row
                if size > source.SCAN_LIMIT:
                    return
        except csv.Error as error:
            raise csv.Error(f"near row {number + 1}") from error
