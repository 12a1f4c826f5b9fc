"""Keep the text's own quotes, dashes and spacing in a line that was quoted with look-alikes."""

import re

from hdsp_agent.editing.diff import common_items
from hdsp_agent.editing.lines import LOOK_ALIKE_FAMILIES

_TOKEN = re.compile(r"\w+|\s+|\.\.\.|[^\u200b]")


def misquoted_characters(quoted: list[str], real: list[str]) -> dict[int, str]:
    """A translation that undoes the look-alikes which the edit has where the text has plain characters."""
    in_quoted, in_real = set("".join(quoted)), set("".join(real))
    return {
        ord(special): plain
        for family in LOOK_ALIKE_FAMILIES
        if (in_quoted - in_real) & family.keys()
        for special, plain in family.items()
        if special not in in_real
    }


def merge_words(quoted: str, real: str, new: str) -> str:
    """Apply the change from `quoted` to `new` to `real`, which equals `quoted` after normalization."""
    old_tokens, real_tokens, new_tokens = (_TOKEN.findall(line) for line in (quoted, real, new))
    if quoted == real or len(old_tokens) != len(real_tokens):
        return new
    for old, kept in common_items(old_tokens, new_tokens):
        new_tokens[kept] = real_tokens[old]
    return "".join(new_tokens)
