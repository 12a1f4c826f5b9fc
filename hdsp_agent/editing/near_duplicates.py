"""Distinguish an inexact quotation of these lines from an exact quotation of similar code elsewhere.

Code repeats itself with small changes, so a high score alone can point at the wrong function.
"""

import re

from rapidfuzz.distance import OSA, Indel

from hdsp_agent.editing.diff import similarity
from hdsp_agent.editing.lines import SourceText, normalize
from hdsp_agent.editing.loose import Match

_DEFINITION = re.compile(r"(?:async |export )?(?:def|class|function|func|fn) (\w+)")
_NAME = re.compile(r"[^\W\d]\w*")
_PROSE = re.compile(r"\"\"\"|\'\'\'|[^=(\[]{0,200}(?:\b[^\W\d_]+ ){4}")
_COMMENT = re.compile(r"^(?:#|//).*| (?:#|//) .*")
# A shorter word can occur by chance, in prose or through a typing error.
_DISTINCT_WORD = 7
_TYPO_CHARACTERS = 4
_EDGE_CHARACTERS = 16
_CLOSE = 0.75
_MOST_REWORDED_LINES = 2


def quotes_other_code(document: SourceText, quoted: list[str], match: Match) -> bool:
    real_lines = set(document.normalized)
    known_names = set(_NAME.findall(document.key_text))
    pairs = [
        (key, "" if place is None else document.normalized[place])
        for line, place in zip(quoted, match.places, strict=True)
        if (key := normalize(line))
    ]
    misquoted = [(key, actual) for key, actual in pairs if key != actual]
    reworded = [pair for pair in misquoted if _differ_by_over(_TYPO_CHARACTERS, *pair)]
    if len(misquoted) == len(pairs) or len(reworded) > _MOST_REWORDED_LINES:
        return True
    if _edge_differs(*pairs[0]) or _edge_differs(*pairs[-1]):
        return True
    return any(
        key in real_lines or _defines_another_name(key, actual) or _uses_other_names(key, actual, known_names)
        for key, actual in misquoted
    )


def _differ_by_over(characters: int, key: str, actual: str) -> bool:
    return Indel.distance(key, actual, score_cutoff=characters) > characters


def _edge_differs(key: str, actual: str) -> bool:
    """Near-duplicates differ most at their edges, so a first or last line must be close to the real one."""
    far = _differ_by_over(_EDGE_CHARACTERS, key, actual) and similarity(key, actual) < _CLOSE
    return far and not key.startswith(("#", "//"))


def _defines_another_name(key: str, actual: str) -> bool:
    quoted, real = _DEFINITION.match(key), _DEFINITION.match(actual)
    if not quoted or not real:
        return bool(quoted and not actual)
    return quoted[1] != real[1] and not _is_typo(quoted[1], real[1])


def _uses_other_names(key: str, actual: str, known_names: set[str]) -> bool:
    """A typing error makes a new name. One that the text uses elsewhere was more likely copied from there."""
    quoted, real = (set(_NAME.findall(_COMMENT.sub("", line))) for line in (key, actual))
    names = (quoted - real) & known_names
    if _PROSE.match(key):
        names = {name for name in names if len(name) >= _DISTINCT_WORD}
    return any(
        len(name) >= _DISTINCT_WORD or not any(_is_typo(name, other) for other in real) for name in names
    )


def _is_typo(name: str, real: str) -> bool:
    """`laod_a` is a typing error for `load_a`. `load_b` and `load_a2` are other names."""
    if OSA.distance(name, real) > 1 or re.findall(r"\d", name) != re.findall(r"\d", real):
        return False
    parts, real_parts = name.split("_"), real.split("_")
    if len(parts) != len(real_parts):
        return True
    return all(a == b or len(b) > 2 or not b for a, b in zip(parts, real_parts, strict=True))
