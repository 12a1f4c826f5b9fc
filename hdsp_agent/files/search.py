"""Find a regular expression in text files, within limits of time and output."""

import json
import math
import time
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

# Unlike `re`, it can be given a timeout, and it lets other threads run while it matches.
import regex

from hdsp_agent.files.encoding import open_text
from hdsp_agent.files.pages import PAGE_CHARACTERS, bounded_lines, is_binary_file
from hdsp_agent.protocol.base import AgentError

_SECONDS_IN_ALL = 10.0
_SECONDS_FOR_A_LINE = 1.0
_MOST_PER_FILE = 20
_SEARCHED_OF_A_LINE = 100_000
_SHOWN_OF_A_LINE = 200
_LARGEST_NOTEBOOK = 30_000_000
_LONGEST_PATTERN = 1000
_MOST_REPEATS = 100_000


def search_files(pattern: str, files: Iterable[tuple[str, Path]], *, show_text: bool, around: int = 0) -> str:
    """`files` gives each file's name as it is to be shown, and its location.

    As in grep, the `around` lines on each side of a match have `-` in place of `:`.
    """
    compiled = _compile(pattern)
    deadline = time.monotonic() + _SECONDS_IN_ALL
    rows: list[str] = []
    room = PAGE_CHARACTERS
    for name, path in files:
        found = 0
        for place, excerpt, is_match in _matches(compiled, path, deadline, around if show_text else 0):
            found += is_match
            if found > _MOST_PER_FILE:
                rows.append(f"[{name} has more matches.]")
                break
            mark = ":" if is_match else "-"
            rows.append(f"{name}{mark}{place}{mark} {excerpt}" if show_text else f"{name}:{place}")
            room -= len(rows[-1]) + 1
            if room < 0:
                return "\n".join([*rows[:-1], "[There are more matches. Narrow the pattern or the path.]"])
        if time.monotonic() > deadline:
            return "\n".join([*rows, f"[The search ran out of time at {name}. Narrow the path.]"])
    return "\n".join(rows) or "No matches."


def is_found(pattern: str, text: str) -> bool:
    """Whether a stranger's pattern matches anywhere; `^` and `$` match at each line."""
    try:
        return bool(_compile(f"(?m){pattern}").search(text, timeout=_SECONDS_IN_ALL, concurrent=True))
    except (TimeoutError, MemoryError):
        raise AgentError("bad_pattern", "The pattern takes too long to match.") from None


def _compile(pattern: str) -> "regex.Pattern[str]":
    advice = (
        "Give a Python regular expression, with a backslash before any ( [ { * + ? that is meant literally."
    )
    if not pattern or len(pattern) > _LONGEST_PATTERN:
        raise AgentError(
            "bad_pattern", f"The pattern must have 1 to {_LONGEST_PATTERN:,} characters.", advice
        )
    # Counted repeats are unrolled when compiled, so nested ones could take all memory.
    if math.prod(int(times) or 1 for times in regex.findall(r"\{(\d+)", pattern)) > _MOST_REPEATS:
        raise AgentError("bad_pattern", "The pattern's repeat counts are too large.", "Use + or * for some.")
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError, ValueError, KeyError) as error:
        raise AgentError("bad_pattern", f"The pattern is not valid: {error}.", advice) from None


def _matches(
    pattern: "regex.Pattern[str]", path: Path, deadline: float, around: int
) -> Iterator[tuple[str, str, bool]]:
    before: deque[tuple[str, str, bool]] = deque(maxlen=around)
    after = 0
    try:
        for place, line in _cell_lines(path) if path.suffix.lower() == ".ipynb" else _file_lines(path):
            if found := pattern.search(line, timeout=_SECONDS_FOR_A_LINE, concurrent=True):
                yield from before
                yield str(place), _excerpt(line, found.start()), True
                before.clear()
                after = around
            elif after:
                yield str(place), _excerpt(line, 0), False
                after -= 1
            elif around:
                before.append((str(place), _excerpt(line, 0), False))
            if time.monotonic() > deadline:
                return
    except (TimeoutError, MemoryError):
        raise AgentError(
            "bad_pattern",
            "The pattern takes too long to match.",
            "Simplify it: avoid a repeat inside a repeat.",
        ) from None
    except OSError:
        return


def _file_lines(path: Path) -> Iterator[tuple[int | str, str]]:
    with open_text(path) as file:
        if not is_binary_file(file):
            yield from enumerate((line for line, _ in bounded_lines(file, _SEARCHED_OF_A_LINE)), 1)


def _cell_lines(path: Path) -> Iterator[tuple[int | str, str]]:
    """Sources only: outputs hold data and images, and a line of the JSON is no place to edit."""
    if path.stat().st_size > _LARGEST_NOTEBOOK:
        return
    try:
        sources = ["".join(cell["source"]) for cell in json.loads(path.read_bytes())["cells"]]
    except (ValueError, LookupError, TypeError, RecursionError):
        return
    for cell, source in enumerate(sources, 1):
        for number, line in enumerate(source.split("\n"), 1):
            yield f"cell {cell}:{number}", line


def _excerpt(line: str, position: int) -> str:
    start = max(position - _SHOWN_OF_A_LINE // 4, 0) if len(line) > _SHOWN_OF_A_LINE else 0
    stop = start + _SHOWN_OF_A_LINE
    return "…" * (start > 0) + line[start:stop] + "…" * (stop < len(line))
