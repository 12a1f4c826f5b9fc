"""One interface to every library's tables. A lazy one gives its columns and types, and is never computed."""

from __future__ import annotations

from typing import Any

from .namespace import is_a, library_of

# Finding the nulls among Python objects is slow, so a description estimates them in a longer column.
MAX_SCANNED_OBJECTS = 500_000


class Table:
    """Columns are addressed by position, because names may repeat."""

    def __init__(self, data: Any, schema: list[tuple[Any, Any]], rows: int | None = None) -> None:
        self.data = data
        self.names = [name for name, _ in schema]
        self._types = [dtype for _, dtype in schema]
        self.rows = rows

    def type(self, index: int) -> str:
        text = str(self._types[index])
        # A polars Enum lists its values.
        return text.partition("(")[0] if "Enum(" in text else text

    def nulls(self, index: int) -> int | None:
        return None

    def nulls_text(self, index: int) -> str:
        return f"{self.nulls(index) or 0:,}"

    def head(self, index: int, rows: int) -> list[Any]:
        """The values in the column's first rows, without the nulls."""
        return []

    def extent(self, index: int) -> tuple[Any, Any] | None:
        """The least and greatest value of a column of numbers or times."""
        return None


class _Pandas(Table):
    def nulls(self, index: int) -> int:
        return int(self.data.iloc[:, index].isna().sum())

    def nulls_text(self, index: int) -> str:
        column = self.data.iloc[:, index]
        holds_objects = column.dtype == object or getattr(column.dtype, "storage", "") == "python"
        if len(column) <= MAX_SCANNED_OBJECTS or not holds_objects:
            return super().nulls_text(index)
        stride = len(column) // (MAX_SCANNED_OBJECTS // 5)
        found = int(column.iloc[::stride].isna().sum())
        return f"~{found * stride:,}"

    def head(self, index: int, rows: int) -> list[Any]:
        return list(self.data.iloc[:rows, index].dropna())

    def extent(self, index: int) -> tuple[Any, Any] | None:
        column = self.data.iloc[:, index]
        return (column.min(), column.max()) if column.dtype.kind in "iufmM" and self.rows else None


class _Polars(Table):
    def nulls(self, index: int) -> int:
        return int(self.data.to_series(index).null_count())

    def head(self, index: int, rows: int) -> list[Any]:
        return list(self.data.to_series(index).head(rows).drop_nulls().to_list())

    def extent(self, index: int) -> tuple[Any, Any] | None:
        column = self.data.to_series(index)
        return (
            (column.min(), column.max()) if column.dtype.is_numeric() or column.dtype.is_temporal() else None
        )


class _Arrow(Table):
    def nulls(self, index: int) -> int:
        return int(self.data.column(index).null_count)

    def head(self, index: int, rows: int) -> list[Any]:
        return [value for value in self.data.column(index).slice(0, rows).to_pylist() if value is not None]


def is_lazy_table(value: Any) -> bool:
    library, name = library_of(value), type(value).__name__
    lazy_frames = library in ("dask", "dask_expr", "pyspark") and name == "DataFrame"
    return lazy_frames or name == "DuckDBPyRelation" or is_a(value, "polars", "LazyFrame")


def is_frame(value: Any) -> bool:
    return is_a(value, "pandas", "DataFrame") or is_a(value, "polars", "DataFrame") or is_lazy_table(value)


def as_table(value: Any) -> Table | None:
    """A Series is a table of one column."""
    if is_a(value, "pandas", "Series") or is_a(value, "polars", "Series"):
        value = value.to_frame("values")
    if is_a(value, "pandas", "DataFrame"):
        return _Pandas(value, list(value.dtypes.items()), len(value))
    if is_a(value, "polars", "DataFrame"):
        return _Polars(value, list(value.schema.items()), value.height)
    if is_a(value, "pyarrow", "Table", "RecordBatch"):
        return _Arrow(value, [(field.name, field.type) for field in value.schema], value.num_rows)
    if not is_lazy_table(value):
        return None
    if library_of(value) == "polars":
        schema = value.collect_schema() if hasattr(value, "collect_schema") else value.schema
        return Table(value, list(schema.items()))
    # Spark pairs each type with its column's name.
    types = [dtype[1] if isinstance(dtype, tuple) else dtype for dtype in value.dtypes]
    return Table(value, list(zip(value.columns, types)))
