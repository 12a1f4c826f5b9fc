"""Remove line numbers that were pasted from a listing along with the lines."""

import re
from dataclasses import replace
from itertools import pairwise

from hdsp_agent.editing.edit import Hunk
from hdsp_agent.editing.lines import join_lines

# A space after the separator may belong to the gutter or to the line, so both are tried.
_SEPARATORS = (r" *[:|│→] ", r" *[:|│→]", r"\t", r"[.)] ", r"  ", r" ")
_GUTTERS = [re.compile(rf" *L?(\d{{1,7}})(?:{separator}| *[:|│→.)]?$)") for separator in _SEPARATORS]


def without_line_numbers(hunk: Hunk) -> list[Hunk]:
    """Each way to read the hunk as a numbered listing. The first number becomes its hint."""
    search, replacement = hunk.quoted, hunk.replacement
    quoted = [line for line in search if line.strip()]
    variants = []
    for gutter in _GUTTERS:
        numbers = [int(found[1]) for line in quoted if (found := gutter.match(line))]
        if len(numbers) < len(quoted) or not all(0 < b - a <= 3 for a, b in pairwise(numbers)):
            continue
        # One line that opens with a number and a space is more likely data.
        if len(numbers) == 1 and not re.match(r" *L?\d+(?: *[:|│→]|\t)", quoted[0]):
            continue
        near = range(numbers[0] - len(replacement), numbers[-1] + len(replacement) + 1)
        new = _strip(replacement, gutter, near if _is_numbered(replacement, search, gutter) else range(0))
        old = _strip(search, gutter, range(numbers[0], numbers[-1] + 1))
        variant = replace(hunk, search=old, replace=new, line=hunk.line or numbers[0], whole_lines=True)
        if variant.search.strip():
            variants.append(variant)
    return variants


def _is_numbered(replacement: list[str], search: list[str], gutter: re.Pattern[str]) -> bool:
    nonblank = [line for line in replacement if line.strip()]
    numbered = [line for line in nonblank if gutter.match(line)]
    return 2 * len(numbered) >= len(nonblank) or not set(numbered).isdisjoint(search)


def _strip(lines: list[str], gutter: re.Pattern[str], numbers: range) -> str:
    return join_lines(
        line[found.end() :] if (found := gutter.match(line)) and int(found[1]) in numbers else line
        for line in lines
    )
