"""Parse search/replace blocks, also when the text that they quote holds the same markers."""

import re

from hdsp_agent.editing.edit import EditError, Hunk
from hdsp_agent.editing.lines import SourceText, join_lines

OPENING = re.compile(r"(<{5,9}) ?(?:SEARCH|ORIGINAL)>?\s*")
CLOSING = re.compile(r">{5,9} ?(?:REPLACE|UPDATED)\s*")
_UNDERLINE = re.compile(r"^(?:={3,}|-{3,}|~{3,})\s*$", re.MULTILINE)
_USUAL_WIDTH = 7


def parse_blocks(lines: list[str], text: str) -> list[Hunk]:
    """Prose, file names and code fences between the blocks are ignored."""
    hunks: list[Hunk] = []
    depth = start = 0
    for index, line in enumerate(lines):
        if OPENING.fullmatch(line):
            start = start if depth else index
            depth += 1
        elif CLOSING.fullmatch(line) and depth:
            depth -= 1
            if not depth:
                hunks.append(_parse_block(lines[start].count("<"), lines[start + 1 : index], text))
        elif not depth and line.lstrip().startswith(("<<<<<", ">>>>>")):
            raise _malformed(f"Line {index + 1} of the edits is a marker that belongs to no block.")
    if depth:
        raise _malformed(f"The block that opens at line {start + 1} of the edits is never closed.")
    return hunks


def _parse_block(width: int, body: list[str], text: str) -> Hunk:
    dividers = _dividers(body, width)
    if not dividers:
        raise _malformed("A block has no ======= line between its two halves.")
    divider = dividers[0]
    if len(dividers) > 1:
        # The search half is the longest prefix that occurs in the text.
        known = SourceText(text).key_text
        for index in dividers[1:]:
            if SourceText(join_lines(body[:index])).key_text not in known:
                break
            divider = index
        extra = [index for index in dividers if index > divider]
        quoted = dividers.index(divider)
        if not all(_underlines(body, index, divider, text) for index in extra[quoted:]):
            raise _malformed("A block has more than one ======= line, and it is unclear which divides it.")
    search, replace = body[:divider], body[divider + 1 :]
    if _unpaired_markers(replace) - set(search):
        raise _malformed("A block's replacement holds a stray marker.")
    return Hunk(join_lines(search), join_lines(replace), whole_lines=True)


def _dividers(body: list[str], width: int) -> list[int]:
    """The lines that could divide the block: those inside a quoted merge conflict or block cannot."""
    found: list[int] = []
    opened: list[int] = []
    for index, line in enumerate(body):
        if line.startswith("<<<<<"):
            opened.append(len(found))
        elif line.startswith(">>>>>") and opened:
            del found[opened.pop() :]
        elif line.rstrip() in ("=" * width, "=" * _USUAL_WIDTH):
            found.append(index)
    return found


def _unpaired_markers(lines: list[str]) -> set[str]:
    openings = [line for line in lines if line.startswith("<<<<<")]
    closings = [line for line in lines if line.startswith(">>>>>")]
    return set() if len(openings) == len(closings) else {*openings, *closings}


def _underlines(body: list[str], index: int, divider: int, text: str) -> bool:
    title = body[index - 1].strip()
    is_title = index - 1 > divider and re.fullmatch(r"\w[\w ?!'-]*", title) and len(title) <= len(body[index])
    return bool(is_title and _UNDERLINE.search(text))


def _malformed(message: str) -> EditError:
    return EditError(
        "bad_edit",
        message,
        "A block is: <<<<<<< SEARCH, the old lines, =======, the new lines, >>>>>>> REPLACE. "
        'To write such markers into a file, send a list of {"search": ..., "replace": ...}.',
    )
