"""Profiles Parquet from its footer and its first rows, which DuckDB reads."""

import glob
import json
import re
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hdsp_agent.data.tables.expression import Expression
from hdsp_agent.data.tables.profile import MAX_CATEGORIES, Column, ColumnType, Note, Profile
from hdsp_agent.protocol.base import AgentError

SAMPLE_ROWS = 1000
SAMPLE_COLUMNS = 200

Query = Callable[[str], list[Any]]
"""Runs SQL in which `$1` is the file."""

_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
    "threads": 1,
}
# By how DuckDB's name for the type starts. The first match counts.
_TYPES: dict[tuple[str, ...], ColumnType] = {
    ("BOOLEAN",): "boolean",
    ("INTERVAL",): "other",
    ("TINYINT", "SMALLINT", "INT", "BIGINT", "UTINYINT", "USMALLINT", "UINT", "UBIGINT"): "integer",
    ("FLOAT", "DOUBLE"): "float",
    ("TIMESTAMP",): "datetime",
    ("DATE",): "date",
    ("VARCHAR", "JSON"): "text",
    ('"NULL"',): "empty",
}
_NULLS = """
    SELECT column_id, CASE WHEN count(stats_null_count) = count(*) THEN sum(stats_null_count) END
    FROM parquet_metadata($1) GROUP BY column_id
"""


def profile_parquet(path: Path, shown_as: str) -> Profile:
    import duckdb

    path = path.absolute()
    with duckdb.connect(config=_CONFIG) as connection:

        def query(sql: str) -> list[Any]:
            # DuckDB takes every path as a glob pattern.
            return connection.execute(sql, [glob.escape(str(path))]).fetchall()

        # In a pattern, DuckDB takes a backslash for a separator, and could find another file.
        if re.search("[\ud800-\udfff]", str(path)) or [Path(file) for (file,) in query("FROM glob($1)")] != [
            path
        ]:
            message = f"{shown_as} has a backslash or a byte that is not UTF-8 in its path."
            raise AgentError("file_unreadable", message, "Rename it, or read it with pd.read_parquet.")
        try:
            [(rows,)] = query("SELECT num_rows FROM parquet_file_metadata($1)")
            columns, notes = _columns(query, rows)
        except (duckdb.Error, ValueError, AttributeError) as error:
            message = f"{shown_as} is not a Parquet file, or is cut short or encrypted."
            raise AgentError("file_damaged", message, "Download or export it again.") from error
        try:
            _add_values(query, columns, rows)
        except (duckdb.Error, ValueError):
            notes.append(Note("The footer is valid, but the first rows are not. The file may be damaged."))
    if find_spec("pyarrow") is None:
        notes.append(Note("pandas needs pyarrow in the kernel's environment to read Parquet."))
    return Profile.build(rows, list(columns.values()), str(Expression("read_parquet", shown_as)), notes)


def _columns(query: Query, rows: int) -> tuple[dict[int, Column], list[Note]]:
    """The columns by their position in the file, counted from 1."""
    stored = dict(query("SELECT key, value FROM parquet_kv_metadata($1)"))
    index = json.loads(stored.get(b"pandas") or "{}").get("index_columns", [])
    null_counts = dict(query(_NULLS))
    schema = iter(
        query("SELECT name, duckdb_type, repetition_type, num_children FROM parquet_schema($1)")[1:]
    )
    columns, notes, leaf = {}, [], 0
    for position, (name, duckdb_type, repetition, children) in enumerate(schema, 1):
        kind = "nested" if children or repetition == "REPEATED" else _type(duckdb_type)
        if kind in ("empty", "nested"):
            nulls = rows if kind == "empty" else None
        else:
            nulls = 0 if repetition == "REQUIRED" else null_counts.get(leaf, 0)
        leaf += _leaves(children, schema)
        if name in index:
            notes.append(Note("is the index of the frame, not a column.", name))
            continue
        if nulls is None:
            notes.append(Note("the file does not say how many values are missing, so 0 is shown.", name))
        kind = "float" if kind == "integer" and nulls else kind
        columns[position] = Column(name=name, type=kind, nulls=nulls or 0)
    return columns, notes


def _type(duckdb_type: str) -> ColumnType:
    return next((kind for starts, kind in _TYPES.items() if duckdb_type.startswith(starts)), "other")


def _leaves(children: int | None, following: Iterator[Any]) -> int:
    """How many stored columns an element of the schema has. Consumes its descendants."""
    return sum(_leaves(next(following)[-1], following) for _ in range(children)) if children else 1


def _add_values(query: Query, columns: dict[int, Column], rows: int) -> None:
    flat = [
        at for at in columns if at <= SAMPLE_COLUMNS and columns[at].type not in ("nested", "other", "empty")
    ]
    if not flat:
        return
    # By position, so that no name from the file becomes SQL.
    selected = ", ".join(f"left(#{at}::VARCHAR, 200)" for at in flat)
    sample = query(f"SELECT {selected} FROM read_parquet($1, hive_partitioning=false) LIMIT {SAMPLE_ROWS}")
    for at, cells in zip(flat, zip(*sample, strict=True), strict=False):
        values = [value for value in dict.fromkeys(cells) if value is not None]
        columns[at].values = values[:MAX_CATEGORIES]
        columns[at].all_values_listed = rows <= SAMPLE_ROWS and len(values) <= MAX_CATEGORIES
