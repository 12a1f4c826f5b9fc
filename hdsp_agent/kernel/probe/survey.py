"""Walks everything that a variable holds, to fingerprint it and to list what could change."""

from __future__ import annotations

import sys
import types
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .kinds import FUNCTION, ObjectKind, is_scalar, kind_of

MAX_OBJECTS = 100_000


class ObjectState(NamedTuple):
    """One object as it is now, apart from what is inside its members."""

    value: Any
    kind: ObjectKind | None
    checksum: int
    members: list[Any]
    """Those that are not scalars."""
    size: int


@dataclass
class VariableScan:
    fingerprint: int = 0
    parts: list[ObjectState] = field(default_factory=list)
    """The objects that can change in place."""
    size: int = 0
    globals_used: set[str] = field(default_factory=set)
    incomplete_reason: str = ""
    """Why a change could go unseen."""


def _scalars_checksum(items: tuple[Any, ...], classes: Collection[type]) -> int:
    # Python gives -1 and -2 the same hash, and likewise 1, 1.0 and True.
    return hash((items, frozenset(classes), items.count(-1) if set(classes) <= {int, float, str} else 0))


def _read(value: Any) -> ObjectState:
    kind = kind_of(value)
    if kind is None:
        return ObjectState(value, None, 0, [], 0)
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
    return ObjectState(value, kind, hash((checksum, kind.checksum(value))), inner, size)


def _global_names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _global_names(constant)


class VariableScanner:
    """Reads each object once, so use a new one whenever code has run."""

    def __init__(self) -> None:
        self._states: dict[int, ObjectState] = {}

    def read(self, value: Any) -> ObjectState:
        if id(value) not in self._states:
            try:
                self._states[id(value)] = _read(value)
            except Exception:
                self._states[id(value)] = ObjectState(value, None, 0, [], 0)
        return self._states[id(value)]

    def scan(self, root: Any) -> VariableScan:
        if is_scalar(type(root)):
            return VariableScan(self.read((root,)).checksum, size=sys.getsizeof(root))
        scan, checksums, seen, waiting = VariableScan(), [id(root)], {id(root)}, [root]
        while waiting:
            if len(seen) > MAX_OBJECTS:
                scan.incomplete_reason = (
                    f"it holds more than {MAX_OBJECTS:,} objects, and the rest were not copied"
                )
                break
            state = self.read(waiting.pop())
            checksums.append(state.checksum)
            self._note(scan, state, is_root=state.value is root)
            fresh = {id(member): member for member in state.members if id(member) not in seen}
            seen.update(fresh)
            waiting.extend(fresh.values())
        scan.fingerprint = hash(tuple(checksums))
        return scan

    @staticmethod
    def _note(scan: VariableScan, state: ObjectState, is_root: bool) -> None:
        scan.size += state.size
        if state.kind is None:
            name = type(state.value).__name__
            scan.incomplete_reason = (
                f"it {'is' if is_root else 'holds'} a {name} object, whose state cannot be copied"
            )
        elif state.kind.restore:
            scan.parts.append(state)
        elif state.kind is FUNCTION and state.value.__module__ == "__main__":
            scan.globals_used.update(_global_names(state.value.__code__))
