"""Say why an edit cannot be placed. Lines of the text are quoted in the hint only."""

from hdsp_agent.editing.edit import EditError
from hdsp_agent.editing.lines import SourceText

_MOST_LINES = 24
_MOST_NUMBERS = 12
_WIDEST_LINE = 200


def several_matches(starts: list[int], *, alike: bool = False) -> EditError:
    numbers = [str(start + 1) for start in dict.fromkeys(starts)]
    listed = ", ".join(numbers[:_MOST_NUMBERS]) + (", ..." if len(numbers) > _MOST_NUMBERS else "")
    return EditError(
        "ambiguous_edit",
        f"The search text {'resembles' if alike else 'matches'} {len(starts):,} places, "
        f"at {'lines' if len(numbers) > 1 else 'line'} {listed}.",
        "Quote more of the lines around the one you mean"
        + (", exactly as they are." if alike else ', or set "all" to change every one.'),
    )


def already_there(start: int) -> EditError:
    return EditError(
        "already_applied",
        f"The change is already there, at line {start + 1}.",
        "Read the text again before you edit it further.",
    )


def mismatch(message: str, document: SourceText, span: range) -> EditError:
    """A refusal that shows the real lines, so that the next try can copy them."""
    shown = range(max(span.start - 1, 0), min(span.stop + 1, len(document.lines)))[:_MOST_LINES]
    listing = "\n".join(f"{index + 1}| {_clipped(document.lines[index])}" for index in shown)
    tabs = any(document.lines[index].startswith("\t") for index in shown)
    advice = "Copy the real lines exactly" + (" (they are indented with tabs)" if tabs else "")
    return EditError("edit_mismatch", message, f"{advice}, without their numbers:\n{listing}")


def not_found(document: SourceText, nearest: range | None) -> EditError:
    if nearest is None:
        return EditError(
            "edit_mismatch", "The search text was not found.", "Read the text again and copy from it exactly."
        )
    return mismatch(
        f"The search text was not found. The nearest is at line {nearest.start + 1}.", document, nearest
    )


def _clipped(line: str) -> str:
    return line if len(line) <= _WIDEST_LINE else f"{line[:_WIDEST_LINE]} [...]"
