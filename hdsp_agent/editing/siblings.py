"""Tell a misquotation of these lines from a true quotation of similar code that is not here.

Code repeats itself with small changes, so a high score alone can point at the wrong function.
"""

import re

from rapidfuzz.distance import OSA, Indel

from hdsp_agent.editing.diff import likeness
from hdsp_agent.editing.lines import Document, substance
from hdsp_agent.editing.loose import Match

_DEFINITION = re.compile(r"(?:async |export )?(?:def|class|function|func|fn) (\w+)")
_NAME = re.compile(r"[^\W\d]\w*")
_PROSE = re.compile(r"\"\"\"|\'\'\'|[^=(\[]{0,200}(?:\b[^\W\d_]+ ){4}")
_COMMENT = re.compile(r"^(?:#|//).*| (?:#|//) .*")
# A shorter word can turn up by chance, in prose or through a typing error.
_TELLING_WORD = 7
_TYPO_CHARACTERS = 4
_SLIP_CHARACTERS = 16
_CLOSE = 0.75
_MOST_REWORDED_LINES = 2


def quotes_a_sibling(document: Document, quoted: list[str], match: Match) -> bool:
    real_lines = set(document.substances)
    known_names = set(_NAME.findall(document.outline))
    pairs = [
        (said, "" if place is None else document.substances[place])
        for line, place in zip(quoted, match.places, strict=True)
        if (said := substance(line))
    ]
    misquoted = [(said, actual) for said, actual in pairs if said != actual]
    reworded = [pair for pair in misquoted if _differ_by_over(_TYPO_CHARACTERS, *pair)]
    if len(misquoted) == len(pairs) or len(reworded) > _MOST_REWORDED_LINES:
        return True
    if _is_foreign(*pairs[0]) or _is_foreign(*pairs[-1]):
        return True
    return any(
        said in real_lines
        or _defines_another_name(said, actual)
        or _uses_other_names(said, actual, known_names)
        for said, actual in misquoted
    )


def _differ_by_over(characters: int, said: str, actual: str) -> bool:
    return Indel.distance(said, actual, score_cutoff=characters) > characters


def _is_foreign(said: str, actual: str) -> bool:
    """Copies of a passage part ways at its edges, so a first or last line must be close to the real one."""
    far = _differ_by_over(_SLIP_CHARACTERS, said, actual) and likeness(said, actual) < _CLOSE
    return far and not said.startswith(("#", "//"))


def _defines_another_name(said: str, actual: str) -> bool:
    quoted, real = _DEFINITION.match(said), _DEFINITION.match(actual)
    if not quoted or not real:
        return bool(quoted and not actual)
    return quoted[1] != real[1] and not _is_typo(quoted[1], real[1])


def _uses_other_names(said: str, actual: str, known_names: set[str]) -> bool:
    """A slip makes up a name. One that the text uses elsewhere was more likely copied from there."""
    quoted, real = (set(_NAME.findall(_COMMENT.sub("", line))) for line in (said, actual))
    names = (quoted - real) & known_names
    if _PROSE.match(said):
        names = {name for name in names if len(name) >= _TELLING_WORD}
    return any(
        len(name) >= _TELLING_WORD or not any(_is_typo(name, other) for other in real) for name in names
    )


def _is_typo(name: str, real: str) -> bool:
    """`laod_a` is a slip for `load_a`. `load_b` and `load_a2` are its siblings."""
    if OSA.distance(name, real) > 1 or re.findall(r"\d", name) != re.findall(r"\d", real):
        return False
    parts, real_parts = name.split("_"), real.split("_")
    if len(parts) != len(real_parts):
        return True
    return all(a == b or len(b) > 2 or not b for a, b in zip(parts, real_parts, strict=True))
