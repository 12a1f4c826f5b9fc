import pytest

from hdsp_agent.editing import Edit, apply_edits
from tests.editing.helpers import edit, refusal, refused

LOADER = '''\
def load_orders(path):
    """Read the orders."""
    frame = pd.read_csv(path, sep=";")

    # Refunds have negative amounts.
    frame = frame[frame.amount > 0]
    return frame.reset_index(drop=True)
'''

APPLIED = {
    "part of a line": ("total = price * 2\n", "price", "cost", "total = cost * 2\n"),
    "part of a word": ("abc", "b", "x", "axc"),
    "a word before part of one": ("pdf = df\n", "df", "data", "pdf = data\n"),
    "LF quoted in CRLF": (
        "1\r\n2\r\n3\r\n4\r\n5\r\n",
        "2\n3\n",
        "b\nc\nd\n",
        "1\r\nb\r\nc\r\nd\r\n4\r\n5\r\n",
    ),
    "CRLF quoted in LF": ("a\nb\nc\n", "a\r\nb", "a\r\nB", "a\nB\nc\n"),
    "mixed line ends": ("a\r\nb\nc\rd\r\n", "a\nb\nc\nd", "a\nB\nc\nd", "a\r\nB\nc\rd\r\n"),
    "no final newline": ("a\nb", "b\n", "b\nc\n", "a\nb\nc"),
    "last line deleted": ("a\nb", "b\n", "", "a"),
    "forgotten newline": ("a\nb\nc\n", "b\n", "B", "a\nB\nc\n"),
    "lines joined on purpose": ("f(a,\nb)\n", ",\n", ", ", "f(a, b)\n"),
    "byte order mark": ("\ufeffa = 1\n", "a = 1\n", "a = 2\n", "\ufeffa = 2\n"),
    "form feed is no line end": ("a\fb\u2028c\nd\n", "d", "e", "a\fb\u2028c\ne\n"),
    "empty text": ("", "", "a = 1\n", "a = 1\n"),
    "trailing spaces in the text": ("a = 1  \nb = 2\n", "a = 1\nb = 2", "a = 1\nb = 3", "a = 1  \nb = 3\n"),
    "trailing spaces in the edit": ("a = 1\nb = 2\n", "a = 1 \nb = 2 ", "a = 1 \nb = 3 ", "a = 1\nb = 3\n"),
    "trailing spaces removed": ("a = 1  \nb\n", "a = 1  \n", "a = 1\n", "a = 1\nb\n"),
    "dedented": (
        "if a:\n    b\n    c\n",
        "b\nc\n",
        "b\nif d:\n    c\n",
        "if a:\n    b\n    if d:\n        c\n",
    ),
    "one dedented line": ("if a:\n    b()\n", "b()", "b()\nc()", "if a:\n    b()\n    c()\n"),
    "one dedented line deleted": ("if a:\n    b()\n    c()\n", "b()\n", "", "if a:\n    c()\n"),
    "first indent left out": ("if a:\n    b()\n", "b()", "b()\n    c()", "if a:\n    b()\n    c()\n"),
    "first indent left out, loosely": (
        "if a:\n    b \n    c\n",
        "b\n    c",
        "B\n    c",
        "if a:\n    B\n    c\n",
    ),
    "half an indent quoted": ("a:\n    b\n\nc\n", "  b\n\nc", "  b\n  d\n\nc", "a:\n    b\n    d\n\nc\n"),
    "unindented first line deleted": ("a:\n    b\n    c\n", "b\n    c", "    c", "a:\n    c\n"),
    "only the search dedented": (
        "if a:\n    b\n    c\n",
        "b\nc\n",
        "    b\n    d\n",
        "if a:\n    b\n    d\n",
    ),
    "spaces against a Makefile": (
        "all:\n\tcc main.c\n",
        "all:\n    cc main.c\n",
        "all:\n    cc -O2 main.c\n    strip a.out\n",
        "all:\n\tcc -O2 main.c\n\tstrip a.out\n",
    ),
    "tabs against spaces": ("a:\n  b: 1\n", "\tb: 1\n", "\tb:\n\t\tc: 1\n", "a:\n  b:\n    c: 1\n"),
    "blank lines dropped": ("a = 1\n\n\nb = 2\n", "a = 1\nb = 2", "a = 5\nb = 6", "a = 5\n\n\nb = 6\n"),
    "blank lines invented": ("a = 1\nb = 2\n", "a = 1\n\nb = 2", "a = 1\n\nb = 6", "a = 1\nb = 6\n"),
    "blank line dropped in the search only": ("a\n\nb = 2\n", "a\nb = 2", "a\n\nb = 6", "a\n\nb = 6\n"),
    "curly quotes in the edit": ('f("a", 1)\n', "f(“a”, 1)", "f(“a”, ‘b’)", "f(\"a\", 'b')\n"),
    "curly quotes in the text": ("# “a” — 1\n", '# "a" - 1', '# "a" - 2', "# “a” — 2\n"),
    "aligned comment": ("a = 1    # one\n", "a = 1 # one", "a = 2 # one", "a = 2    # one\n"),
    "pasted numbers": (
        "if a:\n    b\n",
        "1: if a:\n2:     b",
        "1: if a:\n2:     c\n    d",
        "if a:\n    c\n    d\n",
    ),
    "numbers that are data": ("1: one\n2: two\n", "1: one\n2: two", "1: one\n2: deux", "1: one\n2: deux\n"),
    "a line that starts a longer one": (
        "a\nimport os.path\n",
        "a\n",
        "a\nimport os\n",
        "a\nimport os\nimport os.path\n",
    ),
}


@pytest.mark.parametrize(("text", "search", "replace", "expected"), APPLIED.values(), ids=APPLIED)
def test_an_edit_changes_only_what_was_meant(text, search, replace, expected):
    assert edit(text, search, replace) == expected


@pytest.mark.parametrize(
    ("real", "misquoted"),
    [
        ("read_csv", "raed_csv"),
        ("load_orders", "load_ordres"),
        ('sep=";"', "sep=';'"),
        ("Refunds have negative amounts", "Refunds are negative"),
        ("    # Refunds have negative amounts.\n", ""),
    ],
)
def test_a_misquoted_context_line_stays_as_the_text_has_it(real, misquoted):
    search = LOADER.replace(real, misquoted)
    assert edit(LOADER, search, search.replace("True", "False")) == LOADER.replace("True", "False")


def test_a_line_to_be_changed_must_be_quoted_truly():
    search = LOADER.replace("> 0", "> 1")
    error = refused(LOADER, search, search.replace("> 1", ">= 1"))
    assert "Line 6" in error.message
    assert "6|     frame = frame[frame.amount > 0]" in error.hint


def test_lines_that_were_not_quoted_are_never_deleted():
    assert refused(LOADER, LOADER.replace("    # Refunds have negative amounts.\n", ""), "pass\n")


@pytest.mark.parametrize("name", ["load_returns", "load_orders2"])
def test_a_function_with_another_name_is_not_edited(name):
    search = LOADER.replace("load_orders", name)
    assert refused(LOADER, search, search.replace("True", "False")).code == "edit_mismatch"


def test_a_typo_does_not_send_the_edit_to_a_twin_function():
    twin = LOADER.replace("load_orders", "load_returns")
    search = twin.replace("read_csv", "raed_csv")
    assert edit(LOADER + twin, search, search.replace("True", "False")) == LOADER + twin.replace(
        "True", "False"
    )


def test_two_places_that_are_equally_similar_are_refused():
    search = LOADER.replace("read_csv", "raed_csv")
    assert "lines 1, 8" in refused(LOADER * 2, search, search.replace("True", "False")).message


@pytest.mark.parametrize(
    ("text", "search", "replace"),
    [
        ("max = 10\n", "x = 1", "x = 2"),
        ("rate = 1.5\n", "rate = 1", "rate = 2"),
        ("for a in b:\n    c()\nd()\n", "for a in b:\n    c()\n    d()", "for a in b:\n    c()\n    e()"),
        ("a = 1\n\nb = 2\n", "a = 1\nb = 2", "a = 1\nc = 3\nb = 2"),
        ("def f():\n    return 1\n", "return 1", "return 1\n\ndef g():\n    pass"),
        ("a = 1\n", "", "b = 2\n"),
    ],
    ids=[
        "inside a word",
        "inside a number",
        "other nesting",
        "either side of a blank",
        "either depth",
        "no place",
    ],
)
def test_a_doubtful_edit_is_refused(text, search, replace):
    assert refused(text, search, replace).hint


def test_several_matches_are_refused_with_their_line_numbers():
    error = refused("x = 1\ny = 2\nx = 1\n", "x = 1", "x = 5")
    assert (error.code, "lines 1, 3" in error.message) == ("ambiguous_edit", True)


def test_matches_that_overlap_or_differ_in_line_ends_are_several():
    assert refused("a\na\na\n", "a\na\n", "b\n").code == "ambiguous_edit"
    assert refused("a\nb\na\r\nb\r\n", "a\nb\n", "c\n").code == "ambiguous_edit"


def test_every_match_is_changed_when_that_is_asked_for():
    assert edit("df = df + 1\r\nb\ndf\n", "df", "data", all=True) == "data = data + 1\r\nb\ndata\n"
    assert edit("  a\n  b\n\ta\n\tb\n", "a\nb\n", "a\nc\n", all=True) == "  a\n  c\n\ta\n\tc\n"


def test_a_hint_chooses_only_when_it_is_clear():
    text = "x = 1\n" + "y\n" * 30 + "x = 1\n"
    assert edit(text, "x = 1", "x = 2", line=31).endswith("y\nx = 2\n")
    assert refused(text, "x = 1", "x = 2", line=20).code == "ambiguous_edit"


def test_a_miss_quotes_the_nearest_lines_in_the_hint_alone():
    error = refused(LOADER, "frame = pd.read_excel(path, sheet_name=0)", "frame = None")
    assert '3|     frame = pd.read_csv(path, sep=";")' in error.hint
    assert "read_csv" not in error.message


@pytest.mark.parametrize(
    ("search", "replace"),
    [
        ("    frame = frame[frame.amount > 0]\n", "    frame = frame[frame.amount > 9]\n"),
        ("drop=True", "drop=False"),
        ('    """Read the orders."""\n', '    """Read the orders."""\n    check(path)\n'),
        ("load_orders(path", "load_orders(path, limit"),
        (LOADER, LOADER.replace("    frame = frame[frame.amount > 0]\n", "")),
    ],
)
def test_an_edit_sent_twice_is_reported_as_already_there(search, replace):
    assert "already there" in refused(edit(LOADER, search, replace), search, replace).message


def test_a_batch_applies_in_order():
    assert apply_edits("a\n", [Edit(search="a", replace="b"), {"search": "b", "replace": "c"}]) == "c\n"


def test_a_failed_batch_names_the_edit_at_fault():
    error = refusal("a\n", [{"search": "a", "replace": "b"}, {"search": "z", "replace": "c"}])
    assert error.message.startswith("Edit 2 of 2 failed, so none was applied.")
