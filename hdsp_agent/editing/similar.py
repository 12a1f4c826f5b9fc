"""The last rung: lines that resemble the quoted ones.

Each quoted line votes for the places where it occurs, and only the leading places are aligned line by line,
so the cost grows in step with the length of the text.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from os.path import commonprefix

from rapidfuzz import process
from rapidfuzz.distance import OSA, Indel

from hdsp_agent.editing.lines import Document, substance
from hdsp_agent.editing.loose import Match, with_blank_lines

THRESHOLD = 0.8
_LEAD = 0.05
_SAME_LINE = 0.55
_CANDIDATES = 12
_FUZZY_VOTERS = 3
# How many lines a quotation may skip or invent.
_DRIFT = 5
# Longer lines are compared by their start, which bounds the cost on minified files.
_COMPARED = 1000
_DEFINITION = re.compile(r"(?:async |export )?(?:def|class|function|func|fn) (\w+)")


@dataclass(frozen=True)
class Resemblance:
    score: float
    match: Match


def resemblances(document: Document, quoted: list[str], hint: int | None) -> list[Resemblance]:
    """The places most like the quoted lines, best first. Among equals, the search goes outward from `hint`."""
    wanted = [said for line in quoted if (said := substance(line))]
    votes = _votes(document.filled_substances, wanted)
    top = max(votes.values(), default=0)

    def rank(start: int) -> tuple[float, int]:
        return -votes[start], abs(document.filled[max(start, 0)] - (hint or 0))

    found: dict[tuple[int | None, ...], Resemblance] = {}
    for start in sorted((start for start in votes if votes[start] >= top / 4), key=rank)[:_CANDIDATES]:
        # The nearest alignment may slide to a better neighbour, so the unshifted one is scored as well.
        for drift in (_DRIFT, 0):
            pairs = _align(document.filled_substances, wanted, start, drift)
            places = [
                document.filled[pairs[index]] if index in pairs else None for index in range(len(wanted))
            ]
            if pairs:
                score = _score(document.filled_substances, wanted, pairs)
                found[tuple(places)] = Resemblance(score, with_blank_lines(document, quoted, places))
    return sorted(found.values(), key=lambda resemblance: -resemblance.score)


def contenders(ranked: list[Resemblance]) -> list[Match]:
    """The best place, and every other that it is not clearly ahead of. None, if the best is not good enough."""
    if not ranked or ranked[0].score < THRESHOLD:
        return []
    best = ranked[0].score
    close: list[Match] = []
    for other in ranked:
        clearly_behind = best - other.score >= max(_LEAD, 1 - best)
        if not clearly_behind and not any(_share_a_line(other.match, match) for match in close):
            close.append(other.match)
    return sorted(close, key=lambda match: match.span.start)


def names_another_place(document: Document, quoted: list[str], match: Match) -> bool:
    """Whether the misquoted lines look like a true quotation of other code, and not like slips."""
    real = set(document.substances)
    agreed = False
    for line, place in zip(quoted, match.places, strict=True):
        said = substance(line)
        actual = "" if place is None else document.substances[place]
        if said == actual:
            agreed = agreed or bool(said)
        elif said in real or _defines_another_name(said, actual):
            return True
    return not agreed


def _defines_another_name(said: str, actual: str) -> bool:
    quoted, real = _DEFINITION.match(said), _DEFINITION.match(actual)
    if not quoted or not real:
        return bool(quoted and not actual)
    if quoted[1] == real[1]:
        return False
    # `load_b` for `load_a`, or `step2` for `step1`, is a sibling; `laod_a` is a typing error.
    part = commonprefix([quoted[1], real[1]]).count("_")
    short = len(real[1].split("_")[part]) in (1, 2)
    return (
        short
        or OSA.distance(quoted[1], real[1]) > 1
        or re.findall(r"\d", quoted[1]) != re.findall(r"\d", real[1])
    )


def _share_a_line(one: Match, other: Match) -> bool:
    return any(a is not None and a == b for a, b in zip(one.places, other.places, strict=True))


def _votes(lines: list[str], wanted: list[str]) -> dict[int, float]:
    """For each line at which the quotation could start, how many of its characters agree."""
    voters: dict[str, list[int]] = defaultdict(list)
    for index, said in enumerate(wanted):
        voters[said].append(index)
    votes: dict[int, float] = defaultdict(float)
    seen: Counter[str] = Counter()
    for place, said in enumerate(lines):
        if said in voters:
            seen[said] += 1
            for index in voters[said][:_CANDIDATES]:
                votes[place - index] += len(said)
    for said in sorted((said for said in voters if not seen[said]), key=len, reverse=True)[:_FUZZY_VOTERS]:
        alike = process.extract(
            said[:_COMPARED],
            lines,
            scorer=Indel.normalized_similarity,
            score_cutoff=_SAME_LINE,
            limit=_CANDIDATES,
        )
        for _, score, place in alike:
            votes[place - voters[said][0]] += score * len(said)
    return votes


def _likeness(one: str, other: str) -> float:
    if one == other:
        return 1.0
    return min(0.99, Indel.normalized_similarity(one[:_COMPARED], other[:_COMPARED], score_cutoff=_SAME_LINE))


def _align(lines: list[str], wanted: list[str], start: int, drift: int) -> dict[int, int]:
    """Pair quoted lines with real ones near `start`, in order, so that as much as possible agrees."""
    # The best chain of pairs that ends at each real line: its worth, its last pair, and the chain before that.
    chains: dict[int, _Chain] = {}
    for index, said in enumerate(wanted):
        middle = start + index
        extended = {}
        for place in range(max(middle - drift, 0), min(middle + drift + 1, len(lines))):
            if likeness := _likeness(said, lines[place]):
                # Skipping a real line costs a little, so that the nearer of two equal lines is taken.
                earlier = [
                    (chain.worth - 0.1 * (place - end - 1), end)
                    for end, chain in chains.items()
                    if end < place
                ]
                worth, end = max(earlier, default=(0.0, -1))
                extended[place] = _Chain(worth + likeness**2, index, place, chains.get(end))
        for place, chain in extended.items():
            if place not in chains or chain.worth > chains[place].worth:
                chains[place] = chain
        if len(chains) > 4 * _DRIFT:
            del chains[min(chains)]
    pairs = {}
    link = max(chains.values(), key=lambda chain: chain.worth, default=None)
    while link:
        pairs[link.index] = link.place
        link = link.earlier
    return pairs


@dataclass(frozen=True, slots=True)
class _Chain:
    worth: float
    index: int
    place: int
    earlier: "_Chain | None"


def _score(lines: list[str], wanted: list[str], pairs: dict[int, int]) -> float:
    """The share of characters, on both sides, that agree."""
    covered = lines[min(pairs.values()) : max(pairs.values()) + 1]
    agreed = sum(_likeness(wanted[a], lines[b]) * (len(wanted[a]) + len(lines[b])) for a, b in pairs.items())
    return agreed / sum(map(len, wanted + covered))
