"""Text as lines that keep their own endings, and how lines are normalized for comparison."""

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
_PLAIN = {ord(special): plain for family in LOOK_ALIKE_FAMILIES for special, plain in family.items()}


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def split_lines(text: str) -> list[str]:
    """The lines without their ends. A final newline starts no further line."""
    return with_lf(text).removesuffix("\n").split("\n") if text else []


def join_lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def normalize(line: str) -> str:
    """The line with its whitespace collapsed and typographic characters made plain. Empty if blank."""
    return " ".join((line if line.isascii() else line.translate(_PLAIN)).split())


def nonblank_keys(lines: Iterable[str]) -> list[str]:
    """A line's key is its normalized form, by which lines are compared."""
    return [key for line in lines if (key := normalize(line))]


@dataclass(frozen=True)
class Splice:
    """New lines for `start:stop`, each with the index of the old line whose ending it takes."""

    start: int
    stop: int
    lines: list[tuple[str, int]]


def overlap(one: range, other: range) -> bool:
    return one.start < other.stop and other.start < one.stop


class SourceText:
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
    def normalized(self) -> list[str]:
        return [normalize(line) for line in self.lines]

    @cached_property
    def nonblank(self) -> list[int]:
        """The indexes of the lines that are not blank."""
        return [index for index, key in enumerate(self.normalized) if key]

    @cached_property
    def keys(self) -> list[str]:
        return [key for key in self.normalized if key]

    @cached_property
    def key_text(self) -> str:
        return "\n" + join_lines(self.keys)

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
