"""Refuse a change that swaps real lines for a note saying that they are still there."""

import re

from hdsp_agent.editing.diff import differences
from hdsp_agent.editing.edit import EditError
from hdsp_agent.editing.lines import nonblank_keys, split_lines
from hdsp_agent.protocol.text import count, one_line

_LONGEST_NOTE = 200
# A bare ellipsis is also real Python, so it is refused only in place of several lines.
_MIN_LINES_FOR_BARE_DOTS = 4

_CODE = (
    r"(?:code|file|script|cell|notebook|module|class(?:es)?|functions?|methods?|implementations?|logic|body"
    r"|lines|contents?|imports|definitions|helpers|tests|sections?|document|config(?:uration)?|steps)"
)
_SAME = (
    r"(?:unchanged|unmodified|untouched|omitted|(?:the )?same|as (?:before|above|is|it was|they were)|as-is)"
)
_VERB = r"(?:(?:is|are|remains?|stays?|left|kept|goes|continues?) )*"
_REST = r"(?:rest|remainder|remaining|existing|previous|original|other|unchanged|everything|all else)"
_LEAD_IN = r"(?:(?:keep|leave|and|all|the|your|todo|note) )*"
_NOTE = re.compile(
    "|".join(
        [
            rf"^{_LEAD_IN}{_REST}(?: of)?(?: \w+){{0,3}} {_CODE}"
            rf"(?: (?:goes |go )?(?:here|below|above|follows?|continues?))?$",
            rf"^{_LEAD_IN}{_REST}\b.{{0,50}} {_VERB}{_SAME}(?: \w+){{0,3}}$",
            rf"^(?:\w+ ){{0,2}}{_CODE} (?:\d[\d -]*(?:to \d+ )?)?{_VERB}{_SAME}(?: \w+){{0,3}}$",
            rf"^{_VERB}(?:same )?{_SAME}(?: (?:from )?(?:here|below|above)(?: on)?)?$",
            r"^no (?:other |further )?changes?(?: (?:here|below|above|needed|to the rest.*))?$",
            r"\b(?:omitted|truncated|removed|skipped|elided) for brevity",
        ]
    )
)
_NOTE_BESIDE_DOTS = re.compile(rf"\b(?:{_REST}|{_SAME}|more {_CODE}|and so on|snip|etc)\b")
_NOTE_IN_OTHER_LANGUAGES = re.compile(
    r"(?:其余|其他).{0,8}不变|以下省略|나머지.{0,12}(?:동일|그대로|생략)|기존 코드"
)
_COMMENT = re.compile(r"(?:^|\s)(?:#|//|/\*|\{/\*|<!--|--\s)|^(?:[%;*_(\[<]|\.\.\.|\"\"\"|''')")


def check_rewrite(before: str, after: str) -> None:
    """Raise `EditError` if `after` drops lines of `before` and adds a note such as "rest unchanged"."""
    old, new = nonblank_keys(split_lines(before)), nonblank_keys(split_lines(after))
    changes = list(differences(old, new))
    for removed, added in changes:
        for index in added:
            loss = len(removed) - len(added) + 1
            if _is_note(new[index]):
                elides = loss > 0 or len(new) <= len(old)
            else:
                elides = loss >= _MIN_LINES_FOR_BARE_DOTS and _is_bare_dots(new[index])
            if elides:
                lost = sum(len(change.old) for change in changes)
                raise EditError(
                    "elision",
                    f"This would remove {count(lost, 'line')} and leave a placeholder in their place.",
                    f"{one_line(new[index])!r} would be written as it stands. "
                    "Send the lines in full, or edit only those that change.",
                )


def _is_bare_dots(line: str) -> bool:
    return "..." in line and not line.strip(" .#/*<!->[]()%;")


def _is_note(line: str) -> bool:
    if len(line) > _LONGEST_NOTE:
        return False
    opener = _COMMENT.search(line)
    # After real code, a comment describes that code.
    if opener and line[: opener.start()] not in ("", "pass"):
        return False
    # Outside a comment, punctuation marks a line of code.
    if not opener and re.search(r"[^\w .]|\w\.\w|_", line):
        return False
    words = " ".join(re.findall(r"[\w-]*\w", line.lower().removeprefix("pass ").replace("_", " "))).lstrip(
        "-"
    )
    if not opener and " " not in words:
        return False
    beside_dots = "..." in line and _NOTE_BESIDE_DOTS.search(words)
    return bool(beside_dots or _NOTE.search(words) or _NOTE_IN_OTHER_LANGUAGES.search(words))
