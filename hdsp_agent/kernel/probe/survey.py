"""Walks everything that a variable holds, to fingerprint it and to list what could change."""

from __future__ import annotations

import sys
import types
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .kinds import FUNCTION, Kind, is_scalar, kind_of

MAX_OBJECTS = 100_000


class Reading(NamedTuple):
    """One object as it is now, apart from what is inside its members."""

    value: Any
    kind: Kind | None
    checksum: int
    members: list[Any]
    """Those that are not scalars."""
    size: int


@dataclass
class Survey:
    fingerprint: int = 0
    parts: list[Reading] = field(default_factory=list)
    """The objects that can change in place."""
    size: int = 0
    globals_used: set[str] = field(default_factory=set)
    blind_spot: str = ""
    """Why a change could go unseen."""


def _scalars_checksum(items: tuple[Any, ...], classes: Collection[type]) -> int:
    # Python gives -1 and -2 the same hash, and likewise 1, 1.0 and True.
    return hash((items, frozenset(classes), items.count(-1) if set(classes) <= {int, float, str} else 0))


def _read(value: Any) -> Reading:
    kind = kind_of(value)
    if kind is None:
        return Reading(value, None, 0, [], 0)
    members = tuple(kind.members(value))
    classes = set(map(type, members))
    if all(map(is_scalar, classes)):
        inner, checksum = [], _scalars_checksum(members, classes)
    elif not any(map(is_scalar, classes)):
        inner, checksum = list(members[: MAX_OBJECTS + 1]), hash(tuple(map(id, members)))
    else:
        inner = [member for member in members if not is_scalar(type(member))]
        checksum = hash(
            tuple(
                (type(m), m, type(m) in (int, float) and m == -1) if is_scalar(type(m)) else id(m)
                for m in members
            )
        )
    sample = members[:: len(members) // 20 + 1]
    scalar_bytes = sum(sys.getsizeof(member) for member in sample if is_scalar(type(member)))
    size = kind.size(value) + scalar_bytes * len(members) // max(len(sample), 1)
    return Reading(value, kind, hash((checksum, kind.checksum(value))), inner, size)


def _global_names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _global_names(constant)


class Surveyor:
    """Reads each object once, so use a new one whenever code has run."""

    def __init__(self) -> None:
        self._readings: dict[int, Reading] = {}

    def read(self, value: Any) -> Reading:
        if id(value) not in self._readings:
            try:
                self._readings[id(value)] = _read(value)
            except Exception:
                self._readings[id(value)] = Reading(value, None, 0, [], 0)
        return self._readings[id(value)]

    def survey(self, root: Any) -> Survey:
        if is_scalar(type(root)):
            return Survey(self.read((root,)).checksum, size=sys.getsizeof(root))
        survey, checksums, seen, waiting = Survey(), [id(root)], {id(root)}, [root]
        while waiting:
            if len(seen) > MAX_OBJECTS:
                survey.blind_spot = (
                    f"it holds more than {MAX_OBJECTS:,} objects, and the rest were not copied"
                )
                break
            reading = self.read(waiting.pop())
            checksums.append(reading.checksum)
            self._note(survey, reading, is_root=reading.value is root)
            fresh = {id(member): member for member in reading.members if id(member) not in seen}
            seen.update(fresh)
            waiting.extend(fresh.values())
        survey.fingerprint = hash(tuple(checksums))
        return survey

    @staticmethod
    def _note(survey: Survey, reading: Reading, is_root: bool) -> None:
        survey.size += reading.size
        if reading.kind is None:
            name = type(reading.value).__name__
            survey.blind_spot = (
                f"it {'is' if is_root else 'holds'} a {name} object, whose state cannot be copied"
            )
        elif reading.kind.put_back:
            survey.parts.append(reading)
        elif reading.kind is FUNCTION and reading.value.__module__ == "__main__":
            survey.globals_used.update(_global_names(reading.value.__code__))
