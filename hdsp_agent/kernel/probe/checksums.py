"""Checksums of array-like data, which tell whether it changed without keeping a copy."""

from __future__ import annotations

import sys
import zlib
from typing import Any

from .namespace import is_a

EXACT_BYTES = 1 << 20
WORDS_PER_SUM = 509  # A prime, so that the sums do not line up with rows.
PANDAS_STORAGE = ("_ndarray", "_data", "_mask", "_pa_array", "_left", "_right", "_sparse_values")


def of_numpy(array: Any) -> int:
    numpy = sys.modules["numpy"]
    if array.dtype.hasobject:  # The addresses of the objects.
        return hash((array.shape, zlib.crc32(array.tobytes())))
    flat = numpy.ascontiguousarray(numpy.asarray(array).ravel(order="K")).view("u1")
    if flat.size <= EXACT_BYTES:
        return hash((array.shape, str(array.dtype), zlib.crc32(flat)))
    # Sums are much faster than a CRC. Summing along both axes detects values that swap places.
    whole = flat.size - flat.size % (8 * WORDS_PER_SUM)
    words = flat[:whole].view("u8").reshape(-1, WORDS_PER_SUM)
    parts = (words.sum(axis=1), words.sum(axis=0), flat[whole:])
    return hash((array.shape, str(array.dtype), *map(zlib.crc32, parts)))


def buffers(array: Any) -> list[Any]:
    """The numpy arrays that hold a pandas column or index."""
    numpy = sys.modules["numpy"]
    if is_a(array, "numpy", "ndarray"):
        return [array]
    if is_a(array, "pandas", "RangeIndex"):
        return [numpy.array([array.start, array.stop, array.step])]
    if is_a(array, "pandas", "MultiIndex"):
        return [buffer for part in (*array.codes, *array.levels) for buffer in buffers(part)]
    if is_a(array, "pandas", "Categorical"):
        return [array.codes, *buffers(array.categories)]
    if is_a(array, "pyarrow", "ChunkedArray"):
        memory = [buffer for chunk in array.chunks for buffer in chunk.buffers() if buffer is not None]
        offsets = numpy.array([(chunk.offset, len(chunk)) for chunk in array.chunks])
        return [offsets, *(numpy.frombuffer(buffer, "u1") for buffer in memory)]
    parts = [getattr(array, name) for name in PANDAS_STORAGE if hasattr(array, name)]
    if not parts:
        raise TypeError(f"unknown storage: {type(array).__name__}")
    return [buffer for part in parts for buffer in buffers(part)]


def pandas_columns(data: Any) -> list[Any]:
    return [data._values] if data.ndim == 1 else list(data._iter_column_arrays())


def pandas_buffers(data: Any) -> list[Any]:
    return [buffer for array in (*pandas_columns(data), *data.axes) for buffer in buffers(array)]


def of_pandas(data: Any) -> int:
    labels = ([axis.names for axis in data.axes], data.name if data.ndim == 1 else None, list(data.attrs))
    types = tuple(array.dtype for array in pandas_columns(data))
    return hash((repr(labels), types, *map(of_numpy, pandas_buffers(data))))


def of_polars(data: Any) -> int:
    frame = data.to_frame() if is_a(data, "polars", "Series") else data
    rows = frame.hash_rows().to_frame("hash").with_row_index().hash_rows().sum() if frame.width else 0
    return hash((str(frame.schema), frame.height, rows))
