"""Exact matching: the search text is there character for character, apart from line ends."""

import re
from bisect import bisect_right

from hdsp_agent.editing import refusals
from hdsp_agent.editing.choose import choose
from hdsp_agent.editing.diff import differences
from hdsp_agent.editing.edit import EditError, Hunk
from hdsp_agent.editing.lines import SourceText, Splice, indent_of, split_lines
from hdsp_agent.editing.loose import loose_matches

_INSIDE_WORD = re.compile(r"(?<=\w)(?=\w)|(?<=\d)(?=\.\d)", re.ASCII)
_INDENT = re.compile(r"[ \t]*")
_OPENS_BLOCK = (":", "(", "[", "{", "\\")


def replace_exactly(document: SourceText, hunk: Hunk) -> list[Splice]:
    """Nothing is returned when there is no exact match, or when matching whole lines is better."""
    flat, search = document.flat, hunk.search
    offsets = _candidates(document, hunk)
    if not offsets:
        return []
    changes: list[tuple[int, str]] = []
    chosen = [offsets[i] for i in choose(document, hunk, [document.span(at, len(search)) for at in offsets])]
    for offset in chosen:
        if (changes and offset < changes[-1][0] + len(search)) or _is_repeat(flat, offset, hunk):
            continue
        start = document.starts[document.span(offset, 1).start]
        opens_line = _INDENT.fullmatch(flat, start, offset)
        if opens_line and offset > start and _lacks_indentation(flat[start:offset], hunk):
            if loose_matches(document, hunk.quoted):
                return []
            if "\n" in hunk.replace:
                raise _unclear_indentation()
        # Whole lines are replaced by whole lines: a forgotten newline must not join two.
        unended = (
            opens_line and search.strip() and search.endswith("\n") and hunk.replace[-1:] not in ("", "\n")
        )
        changes.append((offset, hunk.replace + "\n" * bool(unended)))
    if not changes:
        raise refusals.already_there(document.span(chosen[0], 1).start)
    return _splices(document, changes, len(search))


def _candidates(document: SourceText, hunk: Hunk) -> list[int]:
    """A search with a newline or an indent prefers matches of whole lines."""
    search = hunk.search
    offsets = _occurrences(document.flat, hunk)
    whole = [offset for offset in offsets if _covers_lines(document.flat, offset, search)]
    if hunk.whole_lines or (whole and ("\n" in search or indent_of(search)) and not hunk.all):
        return whole
    if offsets and "\n" in search and not whole and (loose := loose_matches(document, hunk.quoted)):
        if search.endswith("\n") and "\n" not in search.strip():
            return []
        # It fits the middle of some lines exactly, and other whole lines loosely.
        spans = [document.span(offset, len(search)) for offset in offsets]
        covered = {line for span in spans for line in span}
        if others := [match.span for match in loose if covered.isdisjoint(match.span)]:
            raise refusals.several_matches(sorted(span.start for span in spans + others), alike=True)
    return offsets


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
    # Adding the line `import os` above `import os.path` is not a repeat.
    return _covers_lines(flat, start, replace) or not _covers_lines(flat, offset, search)


def _lacks_indentation(omitted: str, hunk: Hunk) -> bool:
    """The quotation starts after some of its line's indentation. Would the new lines come out misaligned?"""
    lines = [line for line in hunk.replace.split("\n") if line.strip()]
    if not hunk.search.strip() or hunk.search.startswith("\n"):
        return False
    if indent_of(hunk.search) or not lines or hunk.replace.startswith("\n"):
        return True
    if "\n" in hunk.search.strip():
        return bool(indent_of(lines[0])) and lines[0] in hunk.quoted
    if len(lines) == 1:
        return False
    second = indent_of(lines[1])
    if lines[0].rstrip().endswith(_OPENS_BLOCK):
        return not (second.startswith(omitted) and second != omitted)
    if second == omitted:
        return False
    # A new definition after a blank line may be meant for the top level, or for this block.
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


def _splices(document: SourceText, changes: list[tuple[int, str]], length: int) -> list[Splice]:
    """Widen the changes to whole lines, joining those that share a line."""
    starts = document.starts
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


def keeping_line_ends(document: SourceText, start: int, stop: int, new: list[str]) -> Splice:
    origins: list[int] = []
    done = 0
    for removed, added in differences(document.lines[start:stop], new):
        origins += range(done, removed.start)
        origins += [max(min(removed.start + step, removed.stop - 1), 0) for step in range(len(added))]
        done = removed.stop
    origins += range(done, stop - start)
    return Splice(start, stop, [(line, start + origin) for line, origin in zip(new, origins, strict=True)])
