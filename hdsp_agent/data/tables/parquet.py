"""Profiles Parquet from its footer. pyarrow, where it is installed, adds a few values."""

import json
import os
import struct
from collections.abc import Iterator
from pathlib import Path

from hdsp_agent.data.tables.expression import Expression
from hdsp_agent.data.tables.profile import MAX_CATEGORIES, Column, ColumnType, Note, Profile
from hdsp_agent.data.tables.thrift import Decoder, Struct
from hdsp_agent.protocol.base import AgentError

MAX_FOOTER = 32_000_000
SAMPLE_ROWS = 1000
SAMPLE_COLUMNS = 200

# Field numbers and enumerations of parquet.thrift.
FILE_SCHEMA, FILE_ROWS, FILE_ROW_GROUPS, FILE_METADATA = 2, 3, 4, 5
PHYSICAL, REPETITION, NAME, CHILDREN, CONVERTED, LOGICAL = 1, 3, 4, 5, 6, 10
GROUP_CHUNKS, CHUNK_METADATA, STATISTICS, NULL_COUNT = 1, 3, 12, 3
REQUIRED, REPEATED = 0, 2
PHYSICAL_TYPES: dict[int, ColumnType] = {
    0: "boolean",
    1: "integer",
    2: "integer",
    3: "datetime",
    4: "float",
    5: "float",
}
CONVERTED_TYPES: dict[int, ColumnType] = {
    0: "text",
    4: "text",
    5: "other",
    6: "date",
    7: "other",
    8: "other",
    9: "datetime",
    10: "datetime",
    19: "text",
}
LOGICAL_TYPES: dict[int, ColumnType] = {1: "text", 7: "other", 8: "datetime", 11: "empty", 15: "float"}


def profile_parquet(path: Path, shown_as: str) -> Profile:
    try:
        footer = _footer(path)
        rows = int(footer[FILE_ROWS])
        columns, notes = _columns(footer, rows)
    except (LookupError, ValueError, TypeError, AttributeError, RecursionError, struct.error) as error:
        message = f"{shown_as} is not a Parquet file, or is cut short or encrypted."
        raise AgentError("file_damaged", message, "Download or export it again.") from error
    notes += _add_values(path, columns[:SAMPLE_COLUMNS], rows)
    return Profile.build(rows, columns, str(Expression("read_parquet", shown_as)), notes)


def _footer(path: Path) -> Struct:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 8))
        size, magic = struct.unpack("<I4s", file.read(8))
        if magic != b"PAR1" or size > min(MAX_FOOTER, file.tell() - 8):
            raise ValueError("no footer")
        file.seek(-8 - size, os.SEEK_END)
        return Decoder(file.read(size)).struct()


def _columns(footer: Struct, rows: int) -> tuple[list[Column], list[Note]]:
    stored = {pair[1]: pair.get(2) for pair in footer.get(FILE_METADATA, [])}
    index = json.loads(stored.get(b"pandas") or "{}").get("index_columns", [])
    root, *rest = footer[FILE_SCHEMA]
    elements = iter(rest)
    columns, notes, leaf = [], [], 0
    for _ in range(root.get(CHILDREN, 0)):
        element: Struct = next(elements, {})
        name, kind = element[NAME].decode(), _type(element)
        nulls = rows if kind == "empty" else None if kind == "nested" else _nulls(footer, element, leaf)
        leaf += _leaves(element, elements)
        if name in index:
            notes.append(Note("is the index of the frame, not a column.", name))
            continue
        if nulls is None:
            notes.append(Note("the file does not say how many values are missing, so 0 is shown.", name))
        columns.append(
            Column(name=name, type="float" if kind == "integer" and nulls else kind, nulls=nulls or 0)
        )
    return columns, notes


def _leaves(element: Struct, following: Iterator[Struct]) -> int:
    """How many stored columns an element has. Consumes its descendants."""
    if not element.get(CHILDREN):
        return 1
    return sum(
        _leaves(next(following, {}), following) for _ in range(min(element[CHILDREN], MAX_FOOTER // 100))
    )


def _type(element: Struct) -> ColumnType:
    if element.get(CHILDREN) or element.get(REPETITION) == REPEATED:
        return "nested"
    logical = next(iter(element.get(LOGICAL, {})), -1)
    found = LOGICAL_TYPES.get(logical) or CONVERTED_TYPES.get(element.get(CONVERTED, -1))
    return found or PHYSICAL_TYPES.get(element[PHYSICAL], "other")


def _nulls(footer: Struct, element: Struct, leaf: int) -> int | None:
    if element.get(REPETITION) == REQUIRED:
        return 0
    chunks = [group[GROUP_CHUNKS][leaf][CHUNK_METADATA] for group in footer.get(FILE_ROW_GROUPS, [])]
    counts = [chunk.get(STATISTICS, {}).get(NULL_COUNT) for chunk in chunks]
    return None if None in counts else sum(counts)


def _add_values(path: Path, columns: list[Column], rows: int) -> list[Note]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        return [Note("pandas needs pyarrow in the kernel's environment to read Parquet.")]
    flat = {column.name: column for column in columns if column.type not in ("nested", "other", "empty")}
    try:
        with path.open("rb") as stream:
            file = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
            batch = next(file.iter_batches(SAMPLE_ROWS, columns=list(flat), use_threads=False), None)
        for name, array in zip(batch.schema.names, batch.columns, strict=True) if batch else ():
            # As text, because pyarrow imports pandas to hand out timestamps.
            values = array.cast(pyarrow.string()).drop_null().unique().to_pylist()
            flat[name].values = [value[:200] for value in values[:MAX_CATEGORIES]]
            flat[name].all_values_listed = rows <= SAMPLE_ROWS and len(values) <= MAX_CATEGORIES
    except (pyarrow.ArrowException, OSError):
        return [
            Note("The footer is sound, but pyarrow could not read the first rows. The file may be damaged.")
        ]
    return []
