"""Text as lines that remember their own endings, and the ways in which two lines can be alike."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

# Not str.splitlines, which also breaks at form feeds and Unicode separators.
LINE_END = re.compile(r"(\r\n|\n|\r)")

LOOK_ALIKE_FAMILIES = (
    dict.fromkeys("‘’‚‛′", "'") | dict.fromkeys("“”„‟″", '"'),
    dict.fromkeys("‐‑‒–—―−", "-"),
    dict.fromkeys("\u00a0\u2002\u2003\u2007\u2009\u202f", " "),
    {"…": "..."},
    {"\u200b": ""},
)
_PLAIN = {ord(fancy): plain for family in LOOK_ALIKE_FAMILIES for fancy, plain in family.items()}


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def split_lines(text: str) -> list[str]:
    """The lines without their ends. A final newline opens no further line."""
    return with_lf(text).removesuffix("\n").split("\n") if text else []


def join_lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def substance(line: str) -> str:
    """What a line says, whatever its spacing and typography. Empty for a blank line."""
    return " ".join((line if line.isascii() else line.translate(_PLAIN)).split())


def substances(lines: Iterable[str]) -> list[str]:
    """What the lines that are not blank say."""
    return [said for line in lines if (said := substance(line))]


@dataclass(frozen=True)
class Splice:
    """New lines for `start:stop`, each with the index of the old line whose ending it takes."""

    start: int
    stop: int
    lines: list[tuple[str, int]]


def overlap(one: range, other: range) -> bool:
    return one.start < other.stop and other.start < one.stop


class Document:
    """The text being edited. Its last line is given an ending, which `spliced` takes off again."""

    def __init__(self, text: str) -> None:
        self.final_newline = text.endswith(("\n", "\r"))
        self.lines = split_lines(text)
        self.ends = LINE_END.findall(text) if "\r" in text else ["\n"] * text.count("\n")
        if not self.final_newline:
            self.ends.append(self.ends[-1] if self.ends else "\n")

    @cached_property
    def flat(self) -> str:
        return "\n".join(self.lines) + "\n"

    @cached_property
    def substances(self) -> list[str]:
        return [substance(line) for line in self.lines]

    @cached_property
    def filled(self) -> list[int]:
        """The indexes of the lines that are not blank."""
        return [index for index, said in enumerate(self.substances) if said]

    @cached_property
    def filled_substances(self) -> list[str]:
        return [said for said in self.substances if said]

    @cached_property
    def outline(self) -> str:
        return "\n" + join_lines(self.filled_substances)

    @cached_property
    def starts(self) -> list[int]:
        """The offset in `flat` of each line, and of the end."""
        return [0, *accumulate(len(line) + 1 for line in self.lines)]

    def span(self, offset: int, length: int) -> range:
        """The lines that a piece of `flat` lies on."""
        return range(bisect_right(self.starts, offset) - 1, bisect_right(self.starts, offset + length - 1))

    def spliced(self, splices: list[Splice], final_newline: bool | None = None) -> str:
        """The text after `splices`, which are in order and do not overlap."""
        lines: list[tuple[str, str]] = []
        done = 0
        for splice in splices:
            lines += zip(self.lines[done : splice.start], self.ends[done : splice.start], strict=True)
            lines += [(line, self.ends[origin]) for line, origin in splice.lines]
            done = splice.stop
        lines += zip(self.lines[done:], self.ends[done:], strict=True)
        if final_newline is None or done < len(self.lines):
            final_newline = self.final_newline
        if lines and not final_newline:
            lines[-1] = (lines[-1][0], "")
        return "".join(line + end for line, end in lines)
