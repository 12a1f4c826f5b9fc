"""Similarity matching: lines that resemble the quoted ones.

Each quoted line votes for the places where it occurs, and only the leading places are aligned line by line,
so the cost is linear in the length of the text.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

from rapidfuzz import process
from rapidfuzz.distance import Indel

from hdsp_agent.editing.diff import COMPARED_CHARACTERS, similarity
from hdsp_agent.editing.lines import SourceText, nonblank_keys
from hdsp_agent.editing.loose import Match, with_blank_lines
from hdsp_agent.editing.near_duplicates import quotes_other_code

THRESHOLD = 0.8
_MIN_MARGIN = 0.05
_SAME_LINE = 0.55
_CANDIDATES = 12
_FUZZY_VOTERS = 3
# How many lines a quotation may skip or add.
_DRIFT = 5
# Models often leave a comment out, so one counts as only this many characters.
_SKIPPED_COMMENT = 8


@dataclass(frozen=True)
class ScoredMatch:
    score: float
    match: Match


def rank_matches(document: SourceText, quoted: list[str], hint: int | None) -> list[ScoredMatch]:
    """The places most like the quoted lines, best first. Equals are tried outward from `hint`."""
    wanted = nonblank_keys(quoted)
    votes = _votes(document.keys, wanted)
    top = max(votes.values(), default=0)

    def rank(start: int) -> tuple[float, int]:
        return -votes[start], abs(document.nonblank[max(start, 0)] - (hint or 0))

    found: dict[tuple[int | None, ...], ScoredMatch] = {}
    for start in sorted((start for start in votes if votes[start] >= top / 4), key=rank)[:_CANDIDATES]:
        # A free alignment may match a neighbouring copy, so one with no drift is scored too.
        for drift in (_DRIFT, 0):
            pairs = _align(document.keys, wanted, start, drift)
            places = [
                document.nonblank[pairs[index]] if index in pairs else None for index in range(len(wanted))
            ]
            if pairs:
                score = _score(document.keys, wanted, pairs)
                found[tuple(places)] = ScoredMatch(score, with_blank_lines(document, quoted, places))
    return sorted(found.values(), key=lambda scored: -scored.score)


def best_matches(document: SourceText, quoted: list[str], ranked: list[ScoredMatch]) -> list[Match]:
    """The best place, if it is good enough, and every other whose score is close to it."""
    if not ranked or ranked[0].score < THRESHOLD:
        return []
    best = ranked[0].score
    close: list[Match] = []
    for other in ranked:
        if best - other.score >= max(_MIN_MARGIN, 1 - best) or any(
            _share_a_line(other.match, one) for one in close
        ):
            continue
        if other.score == best or not quotes_other_code(document, quoted, other.match):
            close.append(other.match)
    return sorted(close, key=lambda match: match.span.start)


def _share_a_line(one: Match, other: Match) -> bool:
    return any(a is not None and a == b for a, b in zip(one.places, other.places, strict=True))


def _votes(lines: list[str], wanted: list[str]) -> dict[int, float]:
    """For each line at which the quotation could start, how many of its characters agree."""
    voters: dict[str, list[int]] = defaultdict(list)
    for index, key in enumerate(wanted):
        voters[key].append(index)
    votes: dict[int, float] = defaultdict(float)
    seen: Counter[str] = Counter()
    for place, key in enumerate(lines):
        if key in voters:
            seen[key] += 1
            for index in voters[key][:_CANDIDATES]:
                votes[place - index] += len(key)
    for key in sorted((key for key in voters if not seen[key]), key=len, reverse=True)[:_FUZZY_VOTERS]:
        alike = process.extract(
            key[:COMPARED_CHARACTERS],
            lines,
            scorer=Indel.normalized_similarity,
            score_cutoff=_SAME_LINE,
            limit=_CANDIDATES,
        )
        for _, score, place in alike:
            votes[place - voters[key][0]] += score * len(key)
    return votes


def _align(lines: list[str], wanted: list[str], start: int, drift: int) -> dict[int, int]:
    """Pair quoted lines with real ones near `start`, in order, so that as much as possible agrees."""
    # The best chain of pairs that ends at each real line.
    chains: dict[int, _Chain] = {}
    for index, key in enumerate(wanted):
        middle = start + index
        extended = {}
        for place in range(max(middle - drift, 0), min(middle + drift + 1, len(lines))):
            if (alike := similarity(key, lines[place])) >= _SAME_LINE:
                # Skipping a real line costs a little, so that the nearer of two equal lines is taken.
                earlier = [
                    (chain.score - 0.1 * (place - end - 1), end)
                    for end, chain in chains.items()
                    if end < place
                ]
                score, end = max(earlier, default=(0.0, -1))
                extended[place] = _Chain(score + alike**2, index, place, chains.get(end))
        for place, chain in extended.items():
            if place not in chains or chain.score > chains[place].score:
                chains[place] = chain
        if len(chains) > 4 * _DRIFT:
            del chains[min(chains)]
    pairs = {}
    link = max(chains.values(), key=lambda chain: chain.score, default=None)
    while link:
        pairs[link.index] = link.place
        link = link.earlier
    return pairs


@dataclass(frozen=True, slots=True)
class _Chain:
    score: float
    index: int
    place: int
    earlier: "_Chain | None"


def _score(lines: list[str], wanted: list[str], pairs: dict[int, int]) -> float:
    """The share of characters, on both sides, that agree."""
    paired = set(pairs.values())
    real = sum(
        _SKIPPED_COMMENT
        if place not in paired and lines[place].startswith(("#", "//"))
        else len(lines[place])
        for place in range(min(paired), max(paired) + 1)
    )
    agreed = sum(similarity(wanted[a], lines[b]) * (len(wanted[a]) + len(lines[b])) for a, b in pairs.items())
    return agreed / (sum(map(len, wanted)) + real)
