"""Read a text file of any size a page at a time, in bounded memory."""

import io
from collections.abc import Iterator

from hdsp_agent.files.encoding import SAMPLE_BYTES, is_binary
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.text import count

PAGE_CHARACTERS = 6000
_CHUNK = 1 << 20


def is_binary_file(file: io.TextIOWrapper) -> bool:
    """Judges by the start of the file, and leaves the position there."""
    start = file.read(SAMPLE_BYTES)
    file.seek(0)
    return is_binary(start)


def bounded_lines(file: io.TextIOWrapper, limit: int) -> Iterator[tuple[str, int]]:
    """The first `limit` characters of each line, and how many more it has."""
    while piece := file.readline(limit):
        line, more = piece.removesuffix("\n"), 0
        while piece and not piece.endswith("\n"):
            piece = file.readline(_CHUNK)
            more += len(piece.removesuffix("\n"))
        yield line, more


def read_page(file: io.TextIOWrapper, name: str, start_line: int) -> str:
    """The lines as they are, with no numbers, so that they can be quoted in an edit."""
    shown: list[str] = []
    room = PAGE_CHARACTERS
    number = 0
    for number, (line, more) in enumerate(bounded_lines(file, PAGE_CHARACTERS), 1):
        if number < start_line:
            continue
        if shown and len(line) >= room:
            shown.append(
                f"[Lines {start_line}-{number - 1} of {name}. For more, read with start_line={number}.]"
            )
            return "\n".join(shown)
        shown.append(f"{line} [... this line has {more:,} more characters]" if more else line)
        room -= len(line) + 1
    if number == 0:
        return f"[{name} is empty.]"
    if not shown:
        raise AgentError("bad_line", f"{name} has only {count(number, 'line')}.", "Give a lower start_line.")
    if start_line > 1:
        shown.append(f"[Lines {start_line}-{number} of {name}. That is the end of the file.]")
    return "\n".join(shown)
