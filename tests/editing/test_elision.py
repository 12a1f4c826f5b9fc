import pytest

from hdsp_agent.editing import EditError, check_rewrite
from tests.editing.helpers import edit, refused

LINES = [f"value_{number} = {number}\n" for number in range(200)]
BEFORE, HEAD = "".join(LINES), "".join(LINES[:10])


@pytest.mark.parametrize(
    "note",
    [
        "# ... rest unchanged",
        "# ... rest of the code remains the same ...",
        "# Rest of file unchanged",
        "# rest of the file",
        "# (remainder of the module is unchanged)",
        "# The rest of the functions stay as they were",
        "// ... existing code ...",
        "/* other methods unchanged */",
        "<!-- same as before -->",
        "-- remaining lines omitted for brevity",
        "[Previous content remains the same]",
        "... rest unchanged ...",
        "...  # rest unchanged",
        "    pass  # existing implementation here",
        "# keep existing code",
        "# TODO: rest of the code unchanged",
        "# lines 11-200 unchanged",
        "# Everything below is unchanged",
        "# unchanged",
        "# …",
        "...",
        "# 나머지 코드는 동일",
    ],
)
def test_a_placeholder_for_dropped_lines_is_refused_with_their_count(note):
    with pytest.raises(EditError, match="190 lines"):
        check_rewrite(BEFORE, f"{HEAD}{note}\n")
    assert refused(BEFORE, BEFORE, f"{HEAD}{note}\n").code == "elision"


@pytest.mark.parametrize(
    "line",
    [
        "",
        "# Drop the remaining rows",
        "# Fit on the rest of the data",
        'print("rest of the code unchanged")',
        "rest = same",
        "frame = frame.copy()  # other columns unchanged",
        "# Scale the prices and leave the other columns unchanged",
    ],
)
def test_an_honest_shortening_is_allowed(line):
    assert edit(BEFORE, BEFORE, f"{HEAD}{line}\n") == f"{HEAD}{line}\n"


def test_a_note_that_replaces_nothing_is_allowed():
    noted = "# ... rest unchanged\n" + BEFORE
    assert edit(BEFORE, LINES[0], "# ... rest unchanged\n" + LINES[0]) == noted
    assert edit(noted, noted, "# ... rest unchanged\n" + HEAD).endswith(HEAD)


def test_a_short_body_may_become_an_ellipsis():
    assert edit("def f():\n    return 1\n", "    return 1", "    ...") == "def f():\n    ...\n"
