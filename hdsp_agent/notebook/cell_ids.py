"""Addresses for cells, whether or not their notebook's format gives them ids.

A cell with no id is addressed by a digest of its text. When the agent's change would alter such an
address, it is stored in the cell's metadata, which every format allows.
"""

import hashlib
from collections import Counter
from typing import Any

from hdsp_agent.protocol.cells import METADATA_KEY

Document = dict[str, Any]
"""A notebook as plain JSON."""
RawCell = dict[str, Any]

# Not under METADATA_KEY itself, which would make a user's cell look like the agent's.
PIN_KEY = f"{METADATA_KEY}_cell_id"


def has_ids(document: Document) -> bool:
    return bool(document["nbformat_minor"] >= 5)


def joined(text: str | list[str]) -> str:
    return text if isinstance(text, str) else "".join(text)


def addresses(cells: list[RawCell]) -> list[str]:
    """One distinct address a cell. Of cells that state the same id, the first keeps it."""
    stated: dict[str, int] = {}
    for index, cell in enumerate(cells):
        address = cell.get("id") or cell["metadata"].get(PIN_KEY)
        if address and isinstance(address, str):
            stated.setdefault(address, index)
    found = {index: address for address, index in stated.items()}
    duplicates: Counter[str] = Counter()
    for index, cell in enumerate(cells):
        while index not in found:
            text = joined(cell.get("source", ""))
            digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
            duplicates[digest] += 1
            address = digest if duplicates[digest] == 1 else f"{digest}-{duplicates[digest]}"
            if address not in stated:
                found[index] = address
    return [found[index] for index in range(len(cells))]


def keep_addresses(cells: list[RawCell], wanted: list[str]) -> None:
    """Pin as few cells as it takes for `addresses(cells)` to equal `wanted`."""
    while (actual := addresses(cells)) != wanted:
        index = next(index for index, address in enumerate(actual) if address != wanted[index])
        if cells[index]["metadata"].get(PIN_KEY) == wanted[index] or "id" in cells[index]:
            return
        cells[index]["metadata"][PIN_KEY] = wanted[index]


def fill_ids(cells: list[RawCell]) -> None:
    """Give each cell a distinct id, the same on every reading of the same file."""
    for cell, address in zip(cells, addresses(cells), strict=True):
        cell["id"] = address
