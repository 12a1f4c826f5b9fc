"""Translate the indentation that an edit was written in to the one that the text uses."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from hdsp_agent.editing.lines import indent_of

_TAB_WIDTHS = (4, 8, 2, 3)


@dataclass(frozen=True)
class Reindenter:
    """Real width = quoted width * scale + shift."""

    known: dict[str, str]
    tab_width: int = 4
    scale: float = 1
    shift: float = 0
    tabs: bool | None = None

    def __call__(self, line: str) -> str | None:
        """The line as the text would indent it, or None if its indent would be negative."""
        indent = indent_of(line)
        body = line[len(indent) :]
        if self.tabs is None:
            return line
        if not body:
            return ""
        if indent in self.known:
            return self.known[indent] + body
        width = int(len(indent.expandtabs(self.tab_width)) * self.scale + self.shift)
        if width < 0:
            return None
        levels, spaces = divmod(width, self.tab_width) if self.tabs else (0, width)
        return "\t" * levels + " " * spaces + body


UNCHANGED = Reindenter({})


def fit_indentation(pairs: list[tuple[str, str]], written: list[str], nearby: list[str]) -> Reindenter | None:
    """Find the one rule that takes each quoted indent to its real one, or None if their nesting differs.

    `written` is every line of the edit and `nearby` the text around it. Their usual indentation decides
    between rules that fit equally.
    """
    if all(quoted == real for quoted, real in pairs):
        return UNCHANGED
    indents = [real for _, real in pairs if real] or [indent_of(line) for line in nearby if line.strip()]
    tabs = sum(indent.startswith("\t") for indent in indents) > sum(
        indent.startswith(" ") for indent in indents
    )
    written_step, real_step = _step(written), _step(nearby)
    rules = [(width, 1.0) for width in _TAB_WIDTHS]
    if not tabs and not any("\t" in quoted for quoted, _ in pairs):
        rules = [(real_step or 4, scale) for scale in (1.0, 2.0, 0.5)]
    fits = []
    for width, scale in rules:
        shifts = {
            len(real.expandtabs(width)) - len(quoted.expandtabs(width)) * scale for quoted, real in pairs
        }
        if len(shifts) == 1 and (scale == 1 or shifts == {0} or written_step * scale == real_step):
            fits.append(Reindenter(dict(pairs), width, scale, shifts.pop(), tabs))

    def preference(fit: Reindenter) -> tuple[bool, ...]:
        rescaled = {written_step, real_step} == {2, 4} and written_step * fit.scale == real_step
        usual_tab = fit.tab_width == (written_step if tabs else real_step)
        plain = fit.scale == 1
        return (
            rescaled and not fit.shift,
            plain,
            not fit.shift and fit.tab_width == 4,
            usual_tab,
            not fit.shift,
        )

    return max(fits, key=preference, default=None)


def _step(lines: list[str]) -> int:
    """How many spaces a block is usually indented by; 0 if nothing shows it."""
    nonblank = [line for line in lines if line.strip()]
    steps: Counter[int] = Counter()
    for above, below in pairwise(nonblank):
        step = len(indent_of(below)) - len(indent_of(above))
        if step in _TAB_WIDTHS and "\t" not in indent_of(below):
            steps[step] += 5 if above.rstrip().endswith((":", "{")) else 1
    return steps.most_common(1)[0][0] if steps else 0
