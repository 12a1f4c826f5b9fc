"""Apply a batch of edits, each by the strictest rung of the ladder that finds it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from hdsp_agent.editing import refusals, similar
from hdsp_agent.editing.choose import choose
from hdsp_agent.editing.edit import Edit, EditError, Hunk
from hdsp_agent.editing.elision import check_rewrite
from hdsp_agent.editing.exact import replace_exactly
from hdsp_agent.editing.formats import BOM, parse_edits
from hdsp_agent.editing.gutter import without_line_numbers
from hdsp_agent.editing.lines import Document, Splice, split_lines, substance
from hdsp_agent.editing.loose import closest, same_indentation, same_substance
from hdsp_agent.editing.merge import merge

Edits = str | Sequence[Edit | Mapping[str, object]]


def apply_edits(text: str, edits: Edits) -> str:
    """Return `text` with all of `edits` applied in order, or raise `EditError`.

    `edits` is a list of `{"search": ..., "replace": ...}`, or a string that holds search/replace blocks,
    a unified diff or a patch in OpenAI's format. Line ends and everything outside the edits are kept.
    """
    if not isinstance(text, str):
        raise EditError(
            "bad_edit", f"The text must be a string, not {type(text).__name__}.", "Decode it first."
        )
    mark = BOM if text.startswith(BOM) else ""
    text = text.removeprefix(mark)
    hunks = parse_edits(edits, text)
    for index in range(len(hunks)):
        hunk = hunks[index]
        if mark:
            hunk = replace(hunk, search=hunk.search.removeprefix(BOM), replace=hunk.replace.removeprefix(BOM))
        try:
            text, splices = _apply(text, hunk)
        except EditError as error:
            if len(hunks) == 1:
                raise
            message = f"Edit {index + 1} of {len(hunks)} failed, so none was applied. {error.message}"
            raise EditError(error.code, message, error.hint) from None
        hunks[index + 1 :] = [_with_hint_moved(later, splices) for later in hunks[index + 1 :]]
    return mark + text


def _with_hint_moved(hunk: Hunk, splices: list[Splice]) -> Hunk:
    """Hints count the lines of the text as it was before the batch."""
    if hunk.line is None:
        return hunk
    growth = sum(len(each.lines) - (each.stop - each.start) for each in splices if each.start + 1 < hunk.line)
    return replace(hunk, line=hunk.line + growth)


def _apply(text: str, hunk: Hunk) -> tuple[str, list[Splice]]:
    if not hunk.search and not text.strip():
        return (hunk.replace.removesuffix("\n") if hunk.final_newline is False else hunk.replace), []
    if not hunk.search:
        raise EditError(
            "bad_edit",
            "The search text is empty, so nothing says where the new lines go.",
            "Quote a neighbouring line, and repeat it in the replacement.",
        )
    if not text:
        raise EditError("edit_mismatch", "The text is empty.", "To fill it, leave the search text empty.")
    check_rewrite(hunk.search, hunk.replace)
    document = Document(text)
    splices = replace_exactly(document, hunk) or _replace_inexactly(document, hunk)
    return document.spliced(splices, hunk.final_newline), splices


def _replace_inexactly(document: Document, hunk: Hunk) -> list[Splice]:
    if not substance(hunk.search):
        raise refusals.not_found(document, None)
    unnumbered = without_line_numbers(hunk)
    readings = [
        (reading, quoted, closest(document, quoted, matches))
        for reading in [hunk, *unnumbered]
        if (matches := same_substance(document, quoted := split_lines(reading.search)))
    ]
    if not readings:
        return [_replace_similar(document, unnumbered[0] if unnumbered else hunk)]
    hunk, quoted, matches = max(readings, key=lambda found: same_indentation(document, found[1], found[2][0]))
    splices: list[Splice] = []
    for option in choose(document, hunk, [match.span for match in matches]):
        if not splices or matches[option].span.start >= splices[-1].stop:
            _refuse_repeat(document, hunk, matches[option].span)
            splices.append(merge(document, matches[option], quoted, split_lines(hunk.replace)))
    return splices


def _replace_similar(document: Document, hunk: Hunk) -> Splice:
    quoted = split_lines(hunk.search)
    ranked = similar.resemblances(document, quoted, hunk.line)
    nearest = ranked[0].match.span if ranked else None
    _refuse_if_done(document, hunk, nearest)
    matches = similar.contenders(ranked)
    if not matches or hunk.all:
        raise refusals.not_found(document, nearest)
    match = matches[choose(document, hunk, [match.span for match in matches], alike=True)[0]]
    splice = merge(document, match, quoted, split_lines(hunk.replace))
    if similar.names_another_place(document, quoted, match):
        raise refusals.not_found(document, match.span)
    if [line for line, _ in splice.lines] == document.lines[splice.start : splice.stop]:
        raise refusals.already_there(splice.start)
    return splice


def _says(text: str) -> list[str]:
    return [said for line in split_lines(text) if (said := substance(line))]


def _refuse_repeat(document: Document, hunk: Hunk, span: range) -> None:
    """The search text matches, but only as a part of the replacement, which is there already."""
    added = [said for said in _says(hunk.replace) if said not in _says(hunk.search)]
    if any(character.isalnum() for character in "".join(added)):
        for done in same_substance(document, split_lines(hunk.replace)):
            if done.span.start <= span.start and span.stop <= done.span.stop:
                raise refusals.already_there(done.span.start)


def _refuse_if_done(document: Document, hunk: Hunk, nearest: range | None) -> None:
    """The search text is gone. Is that because the replacement has taken its place?"""
    done = [match.span for match in same_substance(document, split_lines(hunk.replace))]
    here = [span for span in done if nearest and span.start < nearest.stop and nearest.start < span.stop]
    # What is left by a deletion is there before the edit too, and a short line could be anywhere.
    adds = not set(_says(hunk.replace)) <= set(_says(hunk.search))
    if adds and (here or len(done) == 1):
        raise refusals.already_there((here or done)[0].start)
    fragment = hunk.replace.strip()
    if adds and not done and nearest is None and len(fragment) > 3 and document.flat.count(fragment) == 1:
        raise refusals.already_there(document.flat.count("\n", 0, document.flat.index(fragment)))
