"""The functions that the agent calls in the kernel, with JSON in and out."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from . import turn

FUNCTIONS: dict[str, Callable[..., Any]] = {"reserve": turn.reserve, "was_emptied": turn.was_emptied}


def answer(request: str) -> str:
    call = json.loads(request)
    return json.dumps({"result": FUNCTIONS[call["function"]](**call["arguments"])})
