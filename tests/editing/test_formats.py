import pytest

from hdsp_agent.editing import apply_edits, unified_diff
from tests.editing.helpers import block, refusal

CONFLICT = "<<<<<<< HEAD\nrate = 1\n=======\nrate = 2\n>>>>>>> feature\n"
TWINS = "def first():\n    return 1\n\n\ndef second():\n    return 1\n"


def patch(body):
    return f"*** Begin Patch\n*** Update File: a.py\n{body}*** End Patch\n"


@pytest.mark.parametrize(
    "edits",
    [
        block("b\n", "B\n"),
        "Here you are:\n```python\na.py\n<<<<<<< ORIGINAL\nb\n=======\nB\n>>>>>>> UPDATED\n```\nDone.",
        block("b\n", "B\n").replace("\n", "\r\n"),
        block("b\n", "x\n") + block("x\n", "B\n"),
        "--- a/a.py\n+++ b/a.py\n@@ -70,9 +70,1 @@ def f():\n a\n-b\n+B\n c\n",
        "```diff\n@@ ... @@\na\n-b\n+B\n```\n- I changed b.\n",
        patch("@@\n a\n-b\n+B\n"),
        patch("-b\n+B\n"),
    ],
)
def test_every_format_gives_the_same_result(edits):
    assert apply_edits("a\nb\nc\n", edits) == "a\nB\nc\n"


def test_a_merge_conflict_can_be_resolved():
    assert apply_edits(f"a\n{CONFLICT}b\n", block(CONFLICT, "rate = 2\n")) == "a\nrate = 2\nb\n"


@pytest.mark.parametrize(
    ("search", "replace", "expected"),
    [
        ("Install\n=======\n", "Upgrade\n=======\n", "Upgrade\n=======\n\nRun it.\n"),
        ("Install\n=======\n", "Installing\n==========\n", "Installing\n==========\n\nRun it.\n"),
        ("Install\n", "Upgrade\n", "Upgrade\n=======\n\nRun it.\n"),
        ("Run it.\n", "Run it.\n\nLicence\n=======\n", "Install\n=======\n\nRun it.\n\nLicence\n=======\n"),
    ],
)
def test_a_heading_underlined_like_a_divider_can_be_edited(search, replace, expected):
    assert apply_edits("Install\n=======\n\nRun it.\n", block(search, replace)) == expected


def test_a_text_that_holds_blocks_or_diffs_can_be_edited():
    old, new = block("a\n", "b\n"), block("a\n", "c\n")
    assert apply_edits(old, block(old, new)) == new
    assert apply_edits(old, unified_diff(old, new, "doc.md")) == new
    assert apply_edits("@@ -1 +1 @@\n-a\n", block("@@ -1 +1 @@\n-a\n", "gone\n")) == "gone\n"


@pytest.mark.parametrize(
    "edits",
    [
        "<<<<<<< SEARCH\nb\n=======\nB\n",
        "<<<<<<< SEARCH\nb\n>>>>>>> REPLACE\n",
        "<<<<<<< SEARCH\nb\n=======\nB\n=======\n>>>>>>> REPLACE\n",
        "<<<<<<< SEARCH\nb\n=======\n=======\nB\n>>>>>>> REPLACE\n",
        "<<<<<<< SEARCH\nb\n=======\nB\n>>>>>>>\n>>>>>>> REPLACE\n",
        "<<<<<<< SEARCH\nb\n=======\nB\n" + block("c\n", "C\n"),
        block("a\n", "A\n") + "b\n=======\nB\n>>>>>>> REPLACE\n",
        "b\n=======\nB\n>>>>>>> REPLACE\n" + block("a\n", "A\n"),
        "*** Begin Patch\n*** Update File: a.py\n-b\n+B\n",
        patch("-b\n+B\n*** Update File: other.py\n-c\n+C\n"),
        "*** Begin Patch\n*** Delete File: a.py\n*** End Patch",
        "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+A\n--- a/y\n+++ b/y\n@@ -1 +1 @@\n-b\n+B\n",
        "@@ -1,0 +2 @@\n+no context\n",
        "just some prose",
        "",
        [],
        None,
        7,
        b"bytes",
        {"search": "a", "replace": "b"},
        ["a"],
        [{"search": "a"}],
        [{"search": "a", "replace": None}],
        [{"search": b"a", "replace": "b"}],
        [{"search": "a", "replace": "b", "regex": True}],
    ],
)
def test_malformed_edits_are_refused(edits):
    assert refusal("a\nb\nc\n", edits).code == "bad_edit"


def test_text_that_is_no_string_is_refused():
    assert "not bytes" in refusal(b"a", [{"search": "a", "replace": "b"}]).message


def test_a_diff_changes_whole_lines_only():
    assert refusal("self.rate = 1\n", "@@ -1 +1 @@\n-rate = 1\n+rate = 2\n").code == "edit_mismatch"


def test_line_numbers_follow_the_earlier_hunks():
    diff = "@@ -1 +1,3 @@\n a\n+1\n+2\n@@ -4 +6 @@\n-x\n+y\n"
    assert apply_edits("a\nx\nb\nx\n", diff) == "a\n1\n2\nx\nb\ny\n"


def test_an_anchor_chooses_among_matches():
    change = "-    return 1\n+    return 2\n"
    assert apply_edits(TWINS, patch(f"@@ def first():\n{change}")) == TWINS.replace("1", "2", 1)
    assert apply_edits(TWINS, patch(f"@@ def second\n{change}")) == TWINS[:-2] + "2\n"
    assert apply_edits(TWINS, patch(f"@@\n{change}*** End of File\n")) == TWINS[:-2] + "2\n"
    assert refusal(TWINS, patch(f"@@ def third():\n{change}")).code == "ambiguous_edit"


def test_a_match_outside_its_anchor_is_refused():
    text = TWINS.replace("1", "0", 1)
    assert refusal(text, patch("@@ def first():\n-    return 1\n+    return 2\n")).code == "edit_mismatch"


def test_the_end_of_a_blank_text_can_be_patched():
    assert apply_edits(" \n", patch("- \n+a\n*** End of File\n")) == "a\n"


def test_a_patch_can_fill_an_empty_text():
    assert apply_edits("", "*** Begin Patch\n*** Add File: a.py\n+a\n+b\n*** End Patch") == "a\nb\n"


@pytest.mark.parametrize(
    ("before", "after"), [("a\nb", "a\nb\n"), ("a\nb\n", "a\nc"), ("", "a"), ("-- a\n", "++ b\n")]
)
def test_a_diff_that_was_shown_can_be_applied(before, after):
    assert apply_edits(before, unified_diff(before, after, "a.sql")) == after


def test_a_diff_shows_three_lines_of_context():
    before = "".join(f"{number}\n" for number in range(1, 21))
    assert unified_diff(before, before, "a") == ""
    assert unified_diff(before, before.replace("10\n", "ten\n"), "a") == (
        "--- a/a\n+++ b/a\n@@ -7,7 +7,7 @@\n 7\n 8\n 9\n-10\n+ten\n 11\n 12\n 13\n"
    )


def test_a_diff_of_very_many_lines_stays_small():
    before = "".join(f"{number}\n" for number in range(100_000))
    after = f"first\n{before}last\n"
    assert len(unified_diff(before, after, "a").splitlines()) == 12
