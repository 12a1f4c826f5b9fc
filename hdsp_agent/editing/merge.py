"""Apply an inexact match as a three-way merge of the quoted lines, their replacement and the real lines.

Only what differs between the first two is changed. Every other line stays as the text has it.
"""

from itertools import pairwise

from hdsp_agent.editing import refusals
from hdsp_agent.editing.diff import common_items, differences, similarity
from hdsp_agent.editing.edit import EditError
from hdsp_agent.editing.indentation import UNCHANGED, Reindenter, fit_indentation
from hdsp_agent.editing.lines import SourceText, Splice, indent_of, normalize
from hdsp_agent.editing.loose import Match
from hdsp_agent.editing.typography import merge_words, misquoted_characters

_NEARBY_LINES = 150
_REWORDED = 0.6
_MOST_PAIRINGS = 2500


def merge(document: SourceText, match: Match, quoted: list[str], replacement: list[str]) -> Splice:
    return _Merge(document, match, quoted, replacement).run()


class _Merge:
    def __init__(self, document: SourceText, match: Match, quoted: list[str], replacement: list[str]) -> None:
        self.document = document
        self.places = match.places
        self.span = match.span
        self.real = document.lines[self.span.start : self.span.stop]
        plain = misquoted_characters(quoted, self.real)
        self.old = [line.translate(plain) for line in quoted]
        self.new = [line.translate(plain) for line in replacement]
        self.padded = any(
            line != line.rstrip() and line.strip() and document.lines[place] == document.lines[place].rstrip()
            for line, place in self._placed()
        )
        self.reindent = self._fit_indentation()
        self.merged: list[tuple[str, int]] = []
        self.done = self.span.start

    def run(self) -> Splice:
        before, after = ([line.rstrip() for line in lines] for lines in (self.old, self.new))
        if before == after and self.old != self.new:
            raise self._refuse("The edit changes only trailing spaces, and does not quote them as they are.")
        next_old = next_new = 0
        for old, new in _counterparts(before, after):
            self._replace(range(next_old, old), self.new[next_new:new], self.places[old])
            self._merge_line(old, self.new[new])
            next_old, next_new = old + 1, new + 1
        self._replace(range(next_old, len(self.old)), self.new[next_new:], None)
        self._keep_until(self.span.stop)
        return Splice(self.span.start, self.span.stop, self.merged)

    def _placed(self) -> list[tuple[str, int]]:
        return [(line, place) for line, place in zip(self.old, self.places, strict=True) if place is not None]

    def _fit_indentation(self) -> Reindenter:
        lines = self.document.lines
        pairs = [(indent_of(line), indent_of(lines[place])) for line, place in self._placed() if line.strip()]
        nearby = lines[max(self.span.start - _NEARBY_LINES, 0) : self.span.stop + _NEARBY_LINES]
        fit = fit_indentation(pairs, self.old + self.new, nearby)
        trimmed = self.places[0] is not None and self.old[0][:1].strip() and len(pairs) > 1
        if trimmed and fit is None and all(quoted == real for quoted, real in pairs[1:]):
            # The quotation starts at the first word of its first line, and is exact from there on.
            self.old[0] = pairs[0][1] + self.old[0]
            if self.new and self.new[0][:1].strip():
                self.new[0] = pairs[0][1] + self.new[0]
            return UNCHANGED
        if fit is None:
            raise self._refuse(
                f"The lines from line {self.span.start + 1} on are nested otherwise than quoted."
            )
        if fit is not UNCHANGED and self._replacement_has_real_indentation():
            self.old = [fit(line) or line for line in self.old]
            return UNCHANGED
        return fit

    def _replacement_has_real_indentation(self) -> bool:
        """Whether only the search text has the wrong indentation."""
        old, new = ([line.strip() for line in lines] for lines in (self.old, self.new))
        pairs = [(a, b) for a, b in _counterparts(old, new) if old[a]]
        if not pairs and any(new):
            pairs = [(old.index(next(filter(None, old))), new.index(next(filter(None, new))))]
        carried = {b for _, b in pairs}
        as_real = False
        for a, b in pairs:
            if (place := self.places[a]) is None:
                continue
            quoted, real = indent_of(self.old[a]), indent_of(self.document.lines[place])
            # A line that is being wrapped in a new block is deeper on purpose.
            wrapped = b > 0 and b - 1 not in carried and new[b - 1].endswith((":", "{"))
            if quoted != real and quoted in map(indent_of, self.new[b - wrapped : b + 1]):
                return False
            as_real = as_real or quoted != real == indent_of(self.new[b])
        return as_real

    def _merge_line(self, index: int, new: str) -> None:
        old, place = self.old[index], self.places[index]
        kept = old.rstrip() == new.rstrip()
        if place is None:
            if not kept:
                raise self._misquoted(index)
            return
        self._keep_until(place)
        real = self.document.lines[place]
        line = real if kept else self._written(new)
        if line.rstrip() == real.rstrip():
            line = real
        elif normalize(old) != normalize(real):
            raise self._misquoted(index)
        elif line.strip():
            words = merge_words(old.strip(), real.strip(), line.strip())
            line = line.replace(line.strip(), words, 1)
        self.merged.append((line, place))
        self.done = place + 1

    def _replace(self, removed: range, added: list[str], following: int | None) -> None:
        """Swap quoted lines that have no counterpart for new ones. `following` is the next real line kept."""
        for index in removed:
            place = self.places[index]
            if normalize(self.old[index]) != ("" if place is None else self.document.normalized[place]):
                raise self._misquoted(index)
        places = [place for index in removed if (place := self.places[index]) is not None]
        if places:
            if any(any(self.document.normalized[above + 1 : below]) for above, below in pairwise(places)):
                raise self._refuse("The lines to be replaced have others between them that were not quoted.")
            self._keep_until(places[0])
            added = self._without_known_blanks(added, places[0], places[-1])
            self.done = places[-1] + 1
        elif added:
            added = self._place_insertion(added, removed.start, following)
        origin = max(self.done - 1, self.span.start)
        self.merged += [(self._written(line), origin) for line in added]

    def _without_known_blanks(self, added: list[str], first: int, last: int) -> list[str]:
        """Drop blank lines at the edges of `added` that the text has there already, unquoted."""

        def unquoted_blank(place: int) -> bool:
            return place in self.span and place not in self.places and not self.document.normalized[place]

        while added and not added[0].strip() and unquoted_blank(first := first - 1):
            added = added[1:]
        while added and not added[-1].strip() and unquoted_blank(last := last + 1):
            added = added[:-1]
        return added

    def _place_insertion(self, added: list[str], index: int, following: int | None) -> list[str]:
        """Decide where an insertion before quoted line `index` goes among lines that were not quoted."""
        neighbours = range(max(index - 1, 0), min(index + 1, len(self.old)))
        if any(self.places[near] is None and self.old[near].strip() for near in neighbours):
            raise self._refuse("The new lines go next to a quoted line that is not there.")
        if following is None:
            following = next((place for place in self.places[index:] if place is not None), self.done)
        gap = range(self.done, following)
        nonblank = [line for line in added if line.strip()]
        if not gap:
            return added
        if not any(self.document.normalized[gap.start : gap.stop]):
            if not nonblank:
                return added[len(gap) :]
            if not (added[0].strip() and added[-1].strip()):
                self.done = following
                return added
            first, last = self._written(nonblank[0]), nonblank[-1].strip()
            above, below = self.document.lines[self.done - 1], self.document.lines[following]
            deeper = len(indent_of(first)) > len(indent_of(below))
            if not deeper and (last.startswith("@") or last.endswith((":", "{"))):
                self._keep_until(following)
                return added
            imports = [line.startswith(("import ", "from ")) for line in (above, first, below)]
            if deeper or imports == [True, True, False]:
                return added
        raise self._refuse(f"Line {gap.start + 1} was not quoted: do the new lines go before it or after it?")

    def _keep_until(self, stop: int) -> None:
        self.merged += [(self.document.lines[place], place) for place in range(self.done, stop)]
        self.done = max(self.done, stop)

    def _written(self, line: str) -> str:
        shifted = self.reindent(line.rstrip() if self.padded else line)
        if shifted is None:
            raise self._refuse("The replacement is indented less than the real lines allow.")
        return shifted

    def _misquoted(self, index: int) -> EditError:
        place = self.places[index]
        if place is None:
            return self._refuse(f"Line {index + 1} of the search text is to be changed, but is not there.")
        return self._refuse(f"Line {place + 1} is to be changed, but differs from how it was quoted.")

    def _refuse(self, message: str) -> EditError:
        return refusals.mismatch(message, self.document, self.span)


def _counterparts(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """Pair each quoted line with what it became, if it was kept or reworded."""
    pairs = common_items(old, new)
    for removed, added in differences(old, new):
        pairs += _reworded(old, new, removed, added)
    return sorted(pairs)


def _reworded(old: list[str], new: list[str], removed: range, added: range) -> list[tuple[int, int]]:
    """Within one difference, pair the lines that are versions of each other, most alike first."""
    olds, news = [a for a in removed if old[a]], [b for b in added if new[b]]
    if len(olds) * len(news) > _MOST_PAIRINGS:
        return list(zip(olds, news, strict=True)) if len(olds) == len(news) else []
    scored = [(similarity(old[a].strip(), new[b].strip()), a, b) for a in olds for b in news]
    pairs: list[tuple[int, int]] = []
    for score, a, b in sorted(scored, key=lambda entry: -entry[0]):
        if score >= _REWORDED and all((a - c) * (b - d) > 0 for c, d in pairs):
            pairs.append((a, b))
    in_order = list(zip(olds, news, strict=False))
    return in_order if len(olds) == len(news) and set(pairs) <= set(in_order) else pairs
