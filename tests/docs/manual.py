"""The manual's fenced blocks, and which of them a test has taken on."""

import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.hosts.cli.support import hdsp

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
TAKEN = []


def tokens(text):
    return MarkdownIt().enable("table").parse(text)


def blocks(page):
    found = tokens(PAGES[page].read_text(encoding="utf-8"))
    return [token.content for token in found if token.type in ("fence", "code_block")]


@dataclass(frozen=True)
class Example:
    """The one block of a page that holds these words."""

    page: str
    words: str

    @property
    def text(self):
        found = [block for block in blocks(self.page) if self.words in block]
        assert len(found) == 1, f"{len(found)} blocks of {self.page} hold {self.words!r}."
        return found[0]

    @property
    def commands(self):
        return [shlex.split(line, comments=True) for line in self.text.splitlines()]


def takes(**examples):
    """Gives a test each `name=(page, words)` as an `Example`, and counts those blocks as covered."""
    taken = [Example(*each) for each in examples.values()]
    TAKEN.extend(taken)
    return pytest.mark.parametrize(list(examples), [taken], ids=[taken[0].page])


def typed(command, run_id=""):
    """Runs one `hdsp-agent` line with no terminal, in this process, which is quick."""
    program, *words = [run_id if word == "RUN_ID" else word for word in command]
    assert program == "hdsp-agent"
    if ">" not in words:
        return hdsp(*words)
    ran = hdsp(*words[:-2])
    Path(words[-1]).write_text(ran.out, encoding="utf-8")
    return ran
