"""Normalized matching: the same lines, with other spacing, blank lines or typography."""

from collections.abc import Iterator
from dataclasses import dataclass

from hdsp_agent.editing.lines import SourceText, indent_of, join_lines, nonblank_keys, normalize


@dataclass(frozen=True)
class Match:
    """For each quoted line, the index of the document's line that it matches, if there is one."""

    places: list[int | None]

    @property
    def span(self) -> range:
        found = [place for place in self.places if place is not None]
        return range(found[0], found[-1] + 1)


def loose_matches(document: SourceText, quoted: list[str]) -> list[Match]:
    """Every place where the non-blank lines equal the quoted ones after normalization."""
    wanted = nonblank_keys(quoted)
    return [
        with_blank_lines(document, quoted, list(document.nonblank[start : start + len(wanted)]))
        for start in _runs(document.key_text, wanted)
    ]


def closest(document: SourceText, quoted: list[str], matches: list[Match]) -> list[Match]:
    """Those of `matches` that differ from the quoted lines in trailing spaces alone, if any do; else all.

    Once indentation or blank lines differ, a closer fit does not show which place was meant.
    """
    wanted = [line.rstrip() for line in quoted]
    return [
        match for match in matches if [document.lines[i].rstrip() for i in match.span] == wanted
    ] or matches


def same_indentation(document: SourceText, quoted: list[str], match: Match) -> bool:
    return all(
        indent_of(line) == indent_of(document.lines[place])
        for line, place in zip(quoted, match.places, strict=True)
        if place is not None and line.strip()
    )


def with_blank_lines(document: SourceText, quoted: list[str], nonblank: list[int | None]) -> Match:
    """Complete the places of the quoted lines that are not blank with those of the blank ones."""
    remaining = iter(nonblank)
    places = [next(remaining) if normalize(line) else None for line in quoted]
    first = next(index for index, place in enumerate(places) if place is not None)
    for step, indexes in ((1, range(first + 1, len(quoted))), (-1, range(first - 1, -1, -1))):
        for index in indexes:
            neighbour = places[index - step]
            if neighbour is None or normalize(quoted[index]):
                continue
            if 0 <= neighbour + step < len(document.lines) and not document.normalized[neighbour + step]:
                places[index] = neighbour + step
    return Match(places)


def _runs(text: str, wanted: list[str]) -> Iterator[int]:
    if not wanted:
        return
    needle = "\n" + join_lines(wanted)
    index = counted = 0
    offset = text.find(needle)
    while offset >= 0:
        index += text.count("\n", counted, offset)
        counted = offset
        yield index
        offset = text.find(needle, offset + 1)
