import contextlib

from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.edits.cases import generate
from hdsp_agent.editing import EditError, apply_edits, unified_diff
from tests.editing.helpers import block, edit

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=400)

MARKERS = [
    *["<<<<<<< SEARCH", "=======", ">>>>>>> REPLACE", "<<<<<<< HEAD", ">>>>>>> main", "```"],
    *["@@", "@@ a", "@@ -1,2 +1,2 @@", "@@ -0,0 +1 @@", "--- a", "+++ b", "\\ No newline at end of file"],
    *["*** Begin Patch", "*** Update File: a", "*** Add File: a", "*** End of File", "*** End Patch"],
]
WORDS = [
    "",
    " ",
    "a",
    "  a",
    "\ta ",
    "b:",
    "    b:",
    "total = 1",
    "total = 2",
    "1: a",
    "2: b:",
    "“a”",
    "\u200b",
    "...",
]
ENDS = st.sampled_from(["\n", "\r\n", "\r"])


def texts(lines):
    ended = st.lists(st.tuples(lines, ENDS).map("".join), max_size=7)
    return st.tuples(ended.map("".join), lines).map("".join)


plain = texts(st.sampled_from(WORDS) | st.text(max_size=3))
rows = st.tuples(st.sampled_from(" +-"), st.sampled_from(WORDS)).map("".join)


@seeded
@given(plain, st.sampled_from(MARKERS), texts(st.sampled_from(MARKERS) | rows | st.text(max_size=5)))
def test_the_parsers_give_a_text_or_a_refusal(text, opening, rest):
    with contextlib.suppress(EditError):
        assert isinstance(apply_edits(text, f"{opening}\n{rest}"), str)


@seeded
@given(plain, plain, plain, st.booleans(), st.none() | st.integers(-1, 9))
def test_any_edit_gives_a_text_or_a_refusal(text, search, replace, every, line):
    with contextlib.suppress(EditError):
        assert isinstance(edit(text, search, replace, all=every, line=line), str)
    with contextlib.suppress(EditError):
        assert isinstance(apply_edits(text, block(f"{search}\n", f"{replace}\n")), str)


SLIPS = [
    str,
    lambda text: text.replace("\n", " \n"),
    lambda text: text.replace("    ", "\t"),
    lambda text: text.replace("    ", ""),
    lambda text: text.replace('"', "”"),
    lambda text: text.replace("opening", "openign"),
]


@seeded
@given(plain, plain, st.tuples(ENDS, ENDS, ENDS), st.sampled_from(SLIPS))
def test_bytes_outside_an_edit_never_change(head, tail, ends, slip):
    def passage(value):
        return ['    opening_line("kept")', f"    changed_line = {value}", "    closing_line()"]

    def text(value):
        return f"{head}\n" + "".join(map(str.__add__, passage(value), ends)) + f"#{tail}"

    search, replace = (slip("\n".join(passage(value)) + "\n") for value in (1, 2))
    assert edit(text(1), search, replace) == text(2)


@seeded
@given(st.lists(st.sampled_from("kkkkkrdi"), min_size=1, max_size=40), st.booleans(), st.booleans())
def test_a_diff_turns_before_into_after(fates, ended_before, ended_after):
    before = (
        "\n".join(["top", *(f"line {n}" for n, fate in enumerate(fates) if fate != "i")])
        + "\n" * ended_before
    )
    kept = (f"line {n}" if fate == "k" else f"new {n}" for n, fate in enumerate(fates) if fate != "d")
    after = "\n".join(["top", *kept]) + "\n" * ended_after
    assert before == after or apply_edits(before, unified_diff(before, after, "a")) == after


def test_generated_edits_over_real_code_are_nearly_always_applied_and_never_misplaced():
    cases = [case for case in generate(seed=1, per_kind=20) if case.expected]
    applied = 0
    for case in cases:
        with contextlib.suppress(EditError):
            assert apply_edits(case.text, case.edits) == case.expected, case.kind
            applied += 1
    assert applied > 0.95 * len(cases)
