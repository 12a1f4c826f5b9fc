"""Apply a batch of edits, each by the strictest kind of match that finds it: exact, normalized, similar."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from hdsp_agent.editing import refusals, similar
from hdsp_agent.editing.choose import choose
from hdsp_agent.editing.edit import Edit, EditError, Hunk
from hdsp_agent.editing.elision import check_rewrite
from hdsp_agent.editing.exact import replace_exactly
from hdsp_agent.editing.formats import BOM, parse_edits
from hdsp_agent.editing.gutter import without_line_numbers
from hdsp_agent.editing.lines import SourceText, Splice, nonblank_keys, normalize, overlap
from hdsp_agent.editing.loose import Match, closest, loose_matches, same_indentation
from hdsp_agent.editing.merge import merge
from hdsp_agent.editing.near_duplicates import quotes_other_code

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
    document = SourceText(text)
    splices = replace_exactly(document, hunk) or _replace_inexactly(document, hunk)
    return document.spliced(splices, hunk.final_newline), splices


def _replace_inexactly(document: SourceText, hunk: Hunk) -> list[Splice]:
    if not normalize(hunk.search):
        raise refusals.not_found(document, None)
    unnumbered = without_line_numbers(hunk)
    variants = [
        (variant, closest(document, variant.quoted, matches))
        for variant in [hunk, *unnumbered]
        if (matches := loose_matches(document, variant.quoted))
    ]
    if not variants:
        return [_replace_similar(document, unnumbered[0] if unnumbered else hunk)]
    hunk, matches = max(variants, key=lambda found: same_indentation(document, found[0].quoted, found[1][0]))
    applied = _applied_spans(document, hunk)
    splices: list[Splice] = []
    for option in choose(document, hunk, [match.span for match in matches]):
        span = matches[option].span
        if any(done.start <= span.start and span.stop <= done.stop for done in applied):
            raise refusals.already_there(span.start)
        if not splices or span.start >= splices[-1].stop:
            splices.append(merge(document, matches[option], hunk.quoted, hunk.replacement))
    return splices


def _applied_spans(document: SourceText, hunk: Hunk) -> list[range]:
    """Where the replacement is already present, if it adds any words."""
    added = set(nonblank_keys(hunk.replacement)) - set(nonblank_keys(hunk.quoted))
    if not any(character.isalnum() for line in added for character in line):
        return []
    return [match.span for match in loose_matches(document, hunk.replacement)]


def _replace_similar(document: SourceText, hunk: Hunk) -> Splice:
    ranked = similar.rank_matches(document, hunk.quoted, hunk.line)
    nearest = ranked[0].match if ranked else None
    _refuse_if_done(document, hunk, nearest)
    matches = similar.best_matches(document, hunk.quoted, ranked)
    if not matches or hunk.all:
        raise refusals.not_found(document, nearest.span if nearest else None)
    match = matches[choose(document, hunk, [match.span for match in matches], alike=True)[0]]
    splice = merge(document, match, hunk.quoted, hunk.replacement)
    if quotes_other_code(document, hunk.quoted, match):
        raise refusals.not_found(document, match.span)
    if (
        hunk.search != hunk.replace
        and [line for line, _ in splice.lines] == document.lines[splice.start : splice.stop]
    ):
        raise refusals.already_there(splice.start)
    return splice


def _refuse_if_done(document: SourceText, hunk: Hunk, nearest: Match | None) -> None:
    """The search text was not found. Raise if that is because the edit has already been applied."""
    done = _applied_spans(document, hunk)
    if nearest:
        unplaced = [line for line, place in zip(hunk.quoted, nearest.places, strict=True) if place is None]
        # The lines that a deletion keeps were there before it too, so the deleted lines must be gone as well.
        if (
            set()
            < set(nonblank_keys(hunk.quoted)) - set(nonblank_keys(hunk.replacement))
            <= set(nonblank_keys(unplaced))
        ):
            done = [match.span for match in loose_matches(document, hunk.replacement)]
        if here := [span for span in done if overlap(span, nearest.span)]:
            raise refusals.already_there(here[0].start)
    fragment = hunk.replace.strip()
    if not done and len(fragment) > 3 and fragment not in hunk.search and document.flat.count(fragment) == 1:
        done = [document.span(document.flat.index(fragment), len(fragment))]
    if len(done) == 1:
        line = done[0].start + 1
        message = f"The search text is gone and its replacement is already there, at line {line}."
        raise refusals.mismatch(message, document, nearest.span if nearest else done[0])
