"""The user's variables, apart from IPython's own."""

from __future__ import annotations

import re
import sys
from typing import Any

HISTORY = re.compile(r"_{1,3}|_i{1,3}|_i?\d+|_[iod]h|_exit_code|__\w+__")


def shell() -> Any:
    return sys.modules["IPython"].get_ipython()


def variables() -> dict[str, Any]:
    hidden = shell().user_ns_hidden
    return {
        name: value
        for name, value in list(shell().user_ns.items())
        if isinstance(name, str)
        and not (name in hidden and hidden[name] is value)
        and not (name.startswith("_") and HISTORY.fullmatch(name))
    }


def is_a(value: Any, module: str, *classes: str) -> bool:
    """Like `isinstance`, but imports nothing and runs none of the value's code."""
    members = getattr(sys.modules.get(module), "__dict__", {})
    return any(name in members and issubclass(type(value), members[name]) for name in classes)


def library_of(value: Any) -> str:
    return str(getattr(type(value), "__module__", "")).partition(".")[0]
