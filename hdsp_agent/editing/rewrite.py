"""Replace a whole text without disturbing its line ends."""

from hdsp_agent.editing.exact import keeping_line_ends
from hdsp_agent.editing.lines import SourceText, split_lines


def with_line_ends_of(before: str, after: str) -> str:
    """`after`, with each line ended as its counterpart in `before` is, the last line included."""
    if "\n" not in before and "\r" not in before:
        return after
    document = SourceText(before)
    return document.spliced([keeping_line_ends(document, 0, len(document.lines), split_lines(after))])
