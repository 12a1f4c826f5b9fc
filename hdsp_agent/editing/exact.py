"""The first rung: the search text is there character for character, line ends aside."""

import re
from bisect import bisect_right
from itertools import accumulate

from hdsp_agent.editing import refusals
from hdsp_agent.editing.choose import choose
from hdsp_agent.editing.diff import differences
from hdsp_agent.editing.edit import EditError, Hunk
from hdsp_agent.editing.lines import Document, Splice, indent_of, split_lines
from hdsp_agent.editing.loose import same_substance

_INSIDE_WORD = re.compile(r"(?<=\w)(?=\w)|(?<=\d)(?=\.\d)", re.ASCII)
_OPENS_BLOCK = (":", "(", "[", "{", "\\")


def replace_exactly(document: Document, hunk: Hunk) -> list[Splice]:
    """Nothing is returned when there is no exact match, or when a line-wise reading is the better one."""
    flat, search = document.flat, hunk.search
    offsets = _occurrences(flat, hunk)
    if not offsets:
        return []
    starts = [0, *accumulate(len(line) + 1 for line in document.lines)]

    def span(offset: int) -> range:
        return range(bisect_right(starts, offset) - 1, bisect_right(starts, offset + len(search) - 1))

    whole = [offset for offset in offsets if _covers_lines(flat, offset, search)]
    if hunk.whole_lines or (whole and ("\n" in search or indent_of(search)) and not hunk.all):
        offsets = whole
    elif "\n" in search and not whole and (loose := same_substance(document, split_lines(search))):
        if search.endswith("\n") and search.strip("\n").count("\n") == 0:
            return []
        # It fits the middle of some lines exactly, and other whole lines loosely.
        firsts = {span(offset).start for offset in offsets}
        if others := {match.span.start for match in loose} - firsts:
            raise refusals.several_matches(sorted(firsts | others), alike=True)
    if not offsets:
        return []

    changes: list[tuple[int, str]] = []
    for option in choose(document, hunk, [span(offset) for offset in offsets]):
        offset = offsets[option]
        if changes and offset < changes[-1][0] + len(search):
            continue
        if _is_repeat(flat, offset, hunk):
            if hunk.all:
                continue
            raise refusals.already_there(span(offset).start)
        before = flat[starts[span(offset).start] : offset] if "\n" in hunk.replace or not hunk.replace else ""
        if before.isspace() and "\n" not in search.strip() and _is_shifted(before, hunk):
            if same_substance(document, split_lines(search)):
                return []
            if hunk.replace:
                raise _unclear_indentation()
        changes.append((offset, _replacement(flat, offset, hunk)))
    if not changes:
        raise refusals.already_there(span(offsets[0]).start)
    return _splices(document, starts, changes, len(search))


def _occurrences(flat: str, hunk: Hunk) -> list[int]:
    """`x = 1` does not occur in `max = 10`. A lone word may be part of a longer one, as a last resort."""
    offsets = []
    offset = flat.find(hunk.search)
    while offset >= 0:
        offsets.append(offset)
        offset = flat.find(hunk.search, offset + 1)
    clean = [offset for offset in offsets if not _cuts_word(flat, offset, len(hunk.search))]
    if re.fullmatch(r"\w+", hunk.search) and (hunk.all or not clean):
        return offsets
    return clean


def _cuts_word(flat: str, offset: int, length: int) -> bool:
    return bool(_INSIDE_WORD.match(flat, offset) or _INSIDE_WORD.match(flat, offset + length))


def _covers_lines(flat: str, offset: int, search: str) -> bool:
    opens = offset == 0 or flat[offset - 1] == "\n"
    return opens and (search.endswith("\n") or flat[offset + len(search)] == "\n")


def _is_repeat(flat: str, offset: int, hunk: Hunk) -> bool:
    """An edit that only adds to what it quotes still matches once it has been applied."""
    lead, found, trail = hunk.replace.partition(hunk.search)
    start = offset - len(lead)
    return bool(
        found
        and start >= 0
        and re.search(r"\w", lead + trail)
        and flat.startswith(hunk.replace, start)
        and not _cuts_word(flat, start, len(hunk.replace))
        and ("\n" not in hunk.replace or _ends_alike(flat, start, hunk.replace, offset, hunk.search))
    )


def _ends_alike(flat: str, start: int, replace: str, offset: int, search: str) -> bool:
    # Adding the line `import os` above `import os.path` is no repeat.
    return _covers_lines(flat, start, replace) or not _covers_lines(flat, offset, search)


def _is_shifted(omitted: str, hunk: Hunk) -> bool:
    """One line is quoted without all its indentation. Do the lines that replace it lack it too?"""
    lines = [line for line in hunk.replace.split("\n") if line.strip()]
    if indent_of(hunk.search) or not lines:
        return True
    if len(lines) == 1:
        return hunk.replace.startswith("\n")
    second = indent_of(lines[1])
    if lines[0].rstrip().endswith(_OPENS_BLOCK):
        return not (second.startswith(omitted) and second != omitted)
    if second == omitted:
        return False
    # A new definition after a blank line may be meant for the margin, or for this block.
    if not re.search(r"\n\n(?:def |class |@|if __name__)", hunk.replace) and (
        not second or indent_of(lines[0])
    ):
        return True
    if second.startswith(omitted) and lines[0].count("(") > lines[0].count(")"):
        return False
    raise _unclear_indentation()


def _unclear_indentation() -> EditError:
    return EditError(
        "ambiguous_edit",
        "It is unclear how far the new lines should be indented.",
        "Quote whole lines, with their indentation, in both the search text and the replacement.",
    )


def _replacement(flat: str, offset: int, hunk: Hunk) -> str:
    opens_line = (
        not flat[flat.rfind("\n", 0, offset) + 1 : offset].strip() if hunk.search[-1] == "\n" else False
    )
    # Whole lines are replaced by whole lines: a forgotten newline must not join two.
    if opens_line and hunk.search.strip() and hunk.replace and not hunk.replace.endswith("\n"):
        return hunk.replace + "\n"
    return hunk.replace


def _splices(
    document: Document, starts: list[int], changes: list[tuple[int, str]], length: int
) -> list[Splice]:
    """Widen the changes to whole lines, joining those that share a line."""
    splices = []
    pieces: list[str] = []
    first = done = 0
    for (offset, new), following in zip(changes, [*changes[1:], None], strict=True):
        if not pieces:
            first = bisect_right(starts, offset) - 1
            done = starts[first]
        pieces += [document.flat[done:offset], new]
        done = offset + length
        stop = min(bisect_right(starts, done), len(document.lines))
        if following is None or following[0] >= starts[stop]:
            lines = split_lines("".join(pieces) + document.flat[done : starts[stop]])
            splices.append(keeping_line_ends(document, first, stop, lines))
            pieces = []
    return splices


def keeping_line_ends(document: Document, start: int, stop: int, new: list[str]) -> Splice:
    origins: list[int] = []
    done = 0
    for removed, added in differences(document.lines[start:stop], new):
        origins += range(done, removed.start)
        origins += [max(min(removed.start + step, removed.stop - 1), 0) for step in range(len(added))]
        done = removed.stop
    origins += range(done, stop - start)
    return Splice(start, stop, [(line, start + origin) for line, origin in zip(new, origins, strict=True)])
