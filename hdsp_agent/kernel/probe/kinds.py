"""For each kind of object: what it holds, how to tell that it changed, and how to restore it in place."""

from __future__ import annotations

import collections
import contextlib
import copy
import functools
import os
import sys
import types
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from . import checksums
from .namespace import is_a, library_of

SCALARS = (type(None), bool, int, float, complex, str, bytes, range)
SCALAR_LIBRARIES = {"datetime", "decimal", "fractions", "pathlib", "uuid", "zoneinfo"}
PANDAS_SCALARS = {"Timestamp", "Timedelta", "Period", "Interval", "NAType", "NaTType"}
# Libraries whose other objects do not change in any way that matters.
INERT_LIBRARIES = {"pandas", "polars", "pyarrow", "pyspark", "re", "sklearn", "typing", "_abc", "__future__"}
INERT_TYPES = (types.ModuleType, types.FunctionType, type, slice, types.MemberDescriptorType, BaseException)
PLAIN_BASES = {"builtins", "abc", "typing", "types", "argparse", "sklearn"}
MAX_OBJECT_CELLS = 100_000


class ObjectKind(NamedTuple):
    """A kind with no `restore` cannot change itself, though its members may."""

    members: Callable[[Any], Collection[Any]] = lambda _: ()
    checksum: Callable[[Any], int] = lambda _: 0
    copy: Callable[[Any], Any] = copy.copy
    restore: Callable[[Any, Any], object] | None = None
    size: Callable[[Any], int] = sys.getsizeof
    copy_is_free: Callable[[], bool] = lambda: False


def _is_scalar(cls: type) -> bool:
    """Whether its instances are immutable, and compared by their hash."""
    module = str(cls.__module__)
    if module == "numpy":
        return issubclass(cls, sys.modules["numpy"].generic) and cls.__name__ not in ("void", "record")
    enum = sys.modules["enum"].Enum
    known = issubclass(cls, (*SCALARS, enum)) or module.partition(".")[0] in SCALAR_LIBRARIES
    return (known or cls.__name__ in PANDAS_SCALARS) and bool(cls.__hash__)


is_scalar: Callable[[Any], bool] = functools.lru_cache(maxsize=1024)(_is_scalar)


def is_user_module(module_name: Any) -> bool:
    """Whether the module is the notebook itself, or a file of the user's beside it."""
    path = getattr(sys.modules.get(module_name), "__dict__", {}).get("__file__") or ""
    installed = "site-packages" in path or path.startswith(os.path.dirname(os.__file__))
    return module_name == "__main__" or (bool(path) and not installed and path.startswith(os.getcwd()))


def _is_plain(cls: type) -> bool:
    """Whether the attributes of an instance are all of its state, with no thread or socket behind them."""
    if cls.__module__.startswith("scipy.sparse") or cls.__name__ in ("SimpleNamespace", "Namespace"):
        return True
    if cls.__module__.startswith("sklearn."):
        return hasattr(cls, "get_params")
    bases = (base.__module__ for base in cls.__mro__)
    return is_user_module(cls.__module__) and all(
        is_user_module(m) or m.partition(".")[0] in PLAIN_BASES for m in bases
    )


def _flattened(mapping: Any) -> list[Any]:
    return [*mapping.keys(), *mapping.values()]


def _refill_dict(mapping: Any, items: Any) -> None:
    mapping.clear()
    for key, value in items:
        mapping[key] = value


def _refill(container: Any, items: Any) -> None:
    container.clear()
    (container.update if isinstance(container, set) else container.extend)(items)


def _slots(instance: Any) -> dict[str, Any]:
    members = (item for cls in type(instance).__mro__ for item in vars(cls).items())
    return {
        name: slot for name, slot in members if type(slot) is types.MemberDescriptorType and name[:2] != "__"
    }


def _attributes(instance: Any) -> dict[str, Any]:
    found = dict(object.__getattribute__(instance, "__dict__")) if type(instance).__dictoffset__ else {}
    for name, slot in _slots(instance).items():
        with contextlib.suppress(AttributeError):
            found[name] = slot.__get__(instance)
    return found


def _put_attributes(instance: Any, saved: dict[str, Any]) -> None:
    slots = _slots(instance)
    if type(instance).__dictoffset__:
        _refill_dict(vars(instance), [item for item in saved.items() if item[0] not in slots])
    for name, slot in slots.items():
        if name in saved:
            slot.__set__(instance, saved[name])
        elif hasattr(instance, name):
            slot.__delete__(instance)


def _class_attributes(cls: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(cls).items() if name[:2] != "__" or callable(value)}


def _put_class_attributes(cls: Any, saved: dict[str, Any]) -> None:
    for name in _class_attributes(cls).keys() - saved.keys():
        delattr(cls, name)
    for name, value in saved.items():
        setattr(cls, name, value)


def _cell_contents(cell: Any) -> list[Any]:
    try:
        return [cell.cell_contents]
    except ValueError:
        return []


def _wrapped(wrapper: Any) -> list[Any]:
    names = ("__self__", "__func__", "__wrapped__", "func", "args", "keywords", "fget", "fset")
    return [getattr(wrapper, name, None) for name in names]


def _objects_in(arrays: list[Any]) -> list[Any]:
    """Cells that hold Python objects. A long column is taken to be text if it starts with scalars."""
    found: list[Any] = []
    for array in arrays:
        if not (is_a(array, "numpy", "ndarray") and array.dtype == object):
            continue
        if array.size <= MAX_OBJECT_CELLS or not all(is_scalar(type(cell)) for cell in array.flat[:100]):
            found += array.flat
    return found


def _put_array(array: Any, saved: Any) -> None:
    if array.shape != saved.shape:
        array.shape = saved.shape
    array[...] = saved


def _copy_on_write() -> bool:
    """Without it, an edit in place writes through to a shallow copy."""
    pandas = sys.modules["pandas"]
    return (
        int(pandas.__version__.split(".")[0]) >= 3 or getattr(pandas.options.mode, "copy_on_write", 0) is True
    )


def _put_pandas(data: Any, saved: Any) -> None:
    data._update_inplace(saved)
    data.attrs = saved.attrs
    if data.ndim == 1:
        data.name = saved.name


def _put_polars(data: Any, saved: Any) -> None:
    vars(data).update(vars(saved))


def _random_state(read: Callable[[Any], Any], write: Callable[[Any, Any], object]) -> ObjectKind:
    return ObjectKind(
        checksum=lambda generator: hash(sys.modules["pickle"].dumps(read(generator))),
        copy=read,
        restore=write,
    )


INERT = ObjectKind()
SEQUENCE = ObjectKind(members=lambda items: items, copy=list, restore=_refill)
FROZEN = ObjectKind(members=lambda items: items)
MAPPING = ObjectKind(members=_flattened, copy=lambda mapping: list(mapping.items()), restore=_refill_dict)
BYTES = ObjectKind(
    checksum=lambda data: hash(bytes(data)), restore=lambda data, saved: data.__setitem__(slice(None), saved)
)
INSTANCE = ObjectKind(
    lambda o: [type(o), *_flattened(_attributes(o))], copy=_attributes, restore=_put_attributes
)
CLASS = ObjectKind(
    lambda cls: [*cls.__bases__, *_flattened(_class_attributes(cls))],
    copy=_class_attributes,
    restore=_put_class_attributes,
)
FUNCTION = ObjectKind(lambda function: [*(function.__closure__ or ()), *(function.__defaults__ or ())])
CELL = ObjectKind(
    _cell_contents, copy=_cell_contents, restore=lambda c, saved: setattr(c, "cell_contents", *saved)
)
WRAPPER = ObjectKind(_wrapped)
NUMPY = ObjectKind(
    members=lambda array: _objects_in([array]),
    checksum=checksums.of_numpy,
    copy=lambda array: array.copy(order="K"),
    restore=_put_array,
    size=lambda array: int(array.nbytes),
)
PANDAS = ObjectKind(
    members=lambda data: _objects_in(checksums.pandas_columns(data)),
    checksum=checksums.of_pandas,
    copy=lambda data: data.copy(deep=not _copy_on_write()),
    restore=_put_pandas,
    size=lambda data: sum(buffer.nbytes for buffer in checksums.pandas_buffers(data)),
    copy_is_free=_copy_on_write,
)
POLARS = ObjectKind(
    checksum=checksums.of_polars,
    copy=lambda data: data.clone(),
    restore=_put_polars,
    size=lambda data: int(data.estimated_size()),
    copy_is_free=lambda: True,
)
PYTHON_RANDOM = _random_state(lambda r: r.getstate(), lambda r, state: r.setstate(state))
LEGACY_RANDOM = _random_state(lambda r: r.get_state(), lambda r, state: r.set_state(state))
NUMPY_RANDOM = _random_state(
    lambda r: r.bit_generator.state, lambda r, s: setattr(r.bit_generator, "state", s)
)

WRAPPERS = (types.MethodType, types.BuiltinMethodType, functools.partial, staticmethod, classmethod, property)
BY_BASE: tuple[tuple[Any, ObjectKind], ...] = (
    (dict, MAPPING),
    ((list, set, collections.deque), SEQUENCE),
    ((tuple, frozenset), FROZEN),
    (bytearray, BYTES),
    (types.CellType, CELL),
    ((*WRAPPERS, functools.cached_property, type(is_scalar)), WRAPPER),
)
BY_LIBRARY = (
    ("pandas", ("DataFrame", "Series"), PANDAS),
    ("polars", ("DataFrame", "Series"), POLARS),
    ("numpy.ma", ("MaskedArray",), None),
    ("numpy", ("memmap",), None),
    ("numpy", ("ndarray",), NUMPY),
    ("numpy", ("dtype", "ufunc"), INERT),
    ("pandas.api.extensions", ("ExtensionArray",), None),
    ("random", ("Random",), PYTHON_RANDOM),
    ("numpy.random", ("RandomState",), LEGACY_RANDOM),
    ("numpy.random", ("Generator",), NUMPY_RANDOM),
)


def kind_of(value: Any) -> ObjectKind | None:
    """None for an object whose state cannot be copied, such as a file, a connection or a figure."""
    cls = type(value)
    for bases, base_kind in BY_BASE:
        if issubclass(cls, bases):
            return base_kind
    for module, classes, kind in BY_LIBRARY:
        if is_a(value, module, *classes):
            return kind
    if cls is types.FunctionType and is_user_module(value.__module__):
        return FUNCTION
    if issubclass(cls, type) and is_user_module(value.__module__) and _is_plain(value):
        return CLASS
    if is_scalar(cls) or issubclass(cls, INERT_TYPES) or cls.__name__ == "_ArrayFunctionDispatcher":
        return INERT
    if _is_plain(cls):
        return INSTANCE
    return INERT if library_of(value) in INERT_LIBRARIES and not hasattr(cls, "__next__") else None
