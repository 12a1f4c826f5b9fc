"""What the readers of Python and of shell commands say that code may do to files."""

from __future__ import annotations

from typing import NamedTuple

UNKNOWN = "\ue000"
"""A private-use character. It stands for a value, or a part of a path, that only running the code gives."""


class Target(NamedTuple):
    role: str
    """A key of `tracker.ROLES`. Or `command` or `script`, with the code in place of a path. Or, with no path:
    `program` for starting one whose writes are not known, and `sql` for a change to a database."""
    path: str = ""
