"""Carries the names that looks defined from an outdated copy to a new one. Both are confined."""

from __future__ import annotations

import contextlib
import importlib
import marshal
import os
import pickle
import re
import sys
import types
from typing import Any

HISTORY = re.compile(r"_{1,3}|_i{1,3}|_i?\d+|_exit_code|__\w+__")
MAX_BYTES = 200 * 2**20


def _function(code: bytes, defaults: Any, keyword_defaults: Any) -> types.FunctionType:
    function = types.FunctionType(marshal.loads(code), vars(sys.modules["__main__"]), None, defaults)
    function.__kwdefaults__ = keyword_defaults
    return function


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.ModuleType):
            return importlib.import_module, (value.__name__,)
        if isinstance(value, types.FunctionType) and value.__module__ == "__main__" and not value.__closure__:
            return _function, (marshal.dumps(value.__code__), value.__defaults__, value.__kwdefaults__)
        return NotImplemented


def save(namespace: dict[str, Any], inherited: dict[str, Any], folder: str) -> list[str]:
    """Returns the names that looks bound, saved or not. A name of the kernel's is never saved."""
    bound = [
        name
        for name, value in namespace.items()
        if not HISTORY.fullmatch(name) and (name not in inherited or inherited[name] is not value)
    ]
    for name in bound:
        with contextlib.suppress(Exception):
            if name not in inherited and sys.getsizeof(namespace[name]) <= MAX_BYTES:
                with open(_path(folder, name), "wb") as file:
                    _Pickler(file, pickle.HIGHEST_PROTOCOL).dump(namespace[name])
    return bound


def load(namespace: dict[str, Any], names: list[str], folder: str) -> list[str]:
    """Returns those of `names` that are gone, or that have the kernel's value again."""
    lost = []
    for name in names:
        try:
            with open(_path(folder, name), "rb") as file:
                os.unlink(file.name)
                value = pickle.load(file)
        except Exception:
            lost.append(name)
        else:
            if namespace.setdefault(name, value) is not value:
                lost.append(name)
    return lost


def _path(folder: str, name: str) -> str:
    return os.path.join(folder, f".{name}.pickle")
