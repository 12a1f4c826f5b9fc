"""Pick the one place that an edit means, from its line hint and its anchors, or refuse."""

import re

from hdsp_agent.editing import refusals
from hdsp_agent.editing.edit import EditError, Hunk
from hdsp_agent.editing.lines import SourceText, indent_of, normalize, overlap

# A hint may be this far off, provided that no other match is near it.
_HINT_SLACK = 3
_HINT_CLEARANCE = 15


def choose(document: SourceText, hunk: Hunk, spans: list[range], *, alike: bool = False) -> list[int]:
    """The positions in `spans` to edit: one, unless the hunk asks for all."""
    if hunk.all and not alike:
        return list(range(len(spans)))
    options = _under_anchors(document, hunk.anchors, spans)
    if hunk.at_end and document.nonblank:
        options = [option for option in options if spans[option].stop > document.nonblank[-1]] or options
    if len(options) == 1:
        return options
    if hunk.line is not None:
        (off, nearest), (next_off, _) = sorted((abs(spans[i].start + 1 - hunk.line), i) for i in options)[:2]
        if off == 0 < next_off or (off <= _HINT_SLACK and next_off >= _HINT_CLEARANCE):
            return [nearest]
    raise refusals.several_matches([spans[option].start for option in options], alike=alike)


def _under_anchors(document: SourceText, anchors: tuple[str, ...], spans: list[range]) -> list[int]:
    options = list(range(len(spans)))
    scopes = [range(len(document.lines))]
    for anchor in map(normalize, anchors):
        found = _anchor_lines(document, anchor, scopes)
        if not found:
            continue
        scopes = [_scope(document, index) for index in found]
        inside = [i for i in options if any(overlap(spans[i], scope) for scope in scopes)]
        # A line that opens no block only says that the edit comes later.
        later = [i for i in options if spans[i].start >= found[0] and all(len(s) == 1 for s in scopes)]
        options = inside or later
        if not options:
            raise EditError(
                "edit_mismatch",
                f"The search text is at line {spans[0].start + 1}, not under the @@ line ({found[0] + 1}).",
                "Correct the @@ line or the lines quoted under it.",
            )
    return options


def _anchor_lines(document: SourceText, anchor: str, scopes: list[range]) -> list[int]:
    """The lines that are the anchor, or that start with it, as `def load(path):` does with `def load`."""
    pattern = re.compile(rf"{re.escape(anchor)}(?!\w)")
    return sorted({index for scope in scopes for index in scope if pattern.match(document.normalized[index])})


def _scope(document: SourceText, opener: int) -> range:
    depth = len(indent_of(document.lines[opener]))
    stop = opener + 1
    for index in range(opener + 1, len(document.lines)):
        if key := document.normalized[index]:
            if len(indent_of(document.lines[index])) <= depth and not key.startswith((")", "]", "{", "}")):
                break
            stop = index + 1
    return range(opener, stop)
