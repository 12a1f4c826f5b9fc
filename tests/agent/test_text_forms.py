"""Answer formats and hints, for models without tools. The requests are model-written."""

import pytest

from hdsp_agent.agent.model.text_protocol.autofix import mended
from hdsp_agent.agent.model.text_protocol.forms import new_form
from hdsp_agent.agent.model.text_protocol.idioms import idioms_for


def printed(capsys, request, code):
    exec(mended(code, set(), [], new_form(request, set())), {})
    return capsys.readouterr().out.rstrip("\n")


@pytest.mark.parametrize(
    ("pattern", "code", "output"),
    [
        ("Mean mass: <kg>, SD: <kg>", "mean_mass, sd = 1, 2", "Mean mass: 1, SD: 2"),
        ("There are {row count} rows.", "row_count = 3", "There are 3 rows"),
        ("total = [number]", "total = 4", "total = 4"),
        ("#total[n] where n is in [0, 9], e.g. #total[five]", "total = 5", "#total[5]"),
        ("\nlow: <x>\nhigh: <y>\nBoth are whole.", "low, high = 1, 9", "low: 1\nhigh: 9"),
        ("max: <x>; class: <y>", "max_value, class_value = 1, 'a'", "max: 1; class: a"),
        ("<n> of <n>", "n, n_value = 1, 2", "1 of 2"),
        ("2024: <n>", "answer_2024 = 7", "2024: 7"),
        ('"Größe: <cm>"', "größe = 7", '"Größe: 7"'),
        ("""it's "\\n" {1} ''' <x>""", "x = 1", """it's "\\n" {1} ''' 1"""),
        ('{"mean": <x>, "city": "<y>"}', "mean, city = 1, 'Oslo'", '{"mean": 1, "city": "Oslo"}'),
        ("'); import os; (' <x>", "x = 1", "'); import os; (' 1"),
    ],
)
def test_the_format_is_printed_as_the_user_wrote_it(capsys, pattern, code, output):
    assert printed(capsys, f"What is it? Use this format: {pattern}", code) == output


@pytest.mark.parametrize(
    ("request_", "output"),
    [
        ("Which? Round to 1 decimal. Answer format: a=<x> b=<y> c=<z>", "a=0.1 b=0.7 c=Oslo"),
        ("Which? Format: a=<x> b=<y> where x has two decimals and y has 3 decimals", "a=0.12 b=0.654"),
        ("Which? Format: a=<r, one decimal> b=<p, four decimals>", "a=0.1 b=0.6543"),
        ("Report kg to 1 decimal and m to 2 decimals. Which? Format: a=<x>", "a=0.12345"),
        ("Round prices to 0 decimals first. What is their mean? Format: a=<x>", "a=0.12345"),
    ],
)
def test_numbers_are_rounded_only_where_the_precision_is_clear(capsys, request_, output):
    assert printed(capsys, request_, "a, b, c = 0.12345, 0.65432, 'Oslo'") == output


def test_a_print_of_anything_else_stays(capsys):
    code = "n, other = 1, 2\nprint(f'n is {n}')\nprint(other)\nprint('Careful')"
    assert printed(capsys, "How many? Format: n=<n>", code) == "2\nCareful\nn=1"


@pytest.mark.parametrize(
    ("pattern", "kept", "output"),
    [
        ("mean=<x> and exclude refunds", "and exclude refunds", "mean=1"),
        ("Mean: <x> (without refunds)", "(without refunds)", "Mean: 1"),
        ("mean=<x>\nIgnore species in [Adelie]", "Ignore species in [Adelie]", "mean=1"),
        ("mean=<x>\nIgnore: [Adelie, Gentoo]", "Ignore: [Adelie, Gentoo]", "mean=1"),
        ("Without refunds it comes to <mean>", "Without refunds", "Without refunds it comes to 1"),
    ],
)
def test_what_a_format_says_about_the_task_reaches_the_model(capsys, pattern, kept, output):
    request = f"How many tests have no result, answer in this format: {pattern}"
    assert new_form(request, set()).request.startswith("How many tests have no result\n")
    assert kept in new_form(request, set()).request
    assert printed(capsys, request, "mean = 1") == output


def test_a_replaced_print_leaves_no_empty_line():
    form = new_form("How many? Format: n=<n>", set())
    assert mended("n = 1\nprint(n)\nn += 1", set(), [], form) == "n = 1\nn += 1\nprint(f'n={n}')"


def test_the_task_outlives_the_words_that_bring_in_the_format():
    form = new_form("Load a.csv. Count the rows, and print the result in this format: n=<n>", set())
    assert form.request == "Load a.csv. Count the rows\nPut the answer in n."


@pytest.mark.parametrize(
    "request_",
    [
        "Rewrite the dates in this format: <year>-<month>",
        "Print the table. Then rename the files. Use this format: {name}_{date}.csv",
        "Save each result to a file named in this format: {region}_{year}.csv",
        "Why do the dates look odd? Convert them to this format: <year>-<month>",
        "Which orders were late? The ids have this format: <region>-<number>",
        "What is the mean mass of each species? Use this format: <species>: <mass>",
        "What are the top 5 products? Use this format: <name>: <sales>",
        "Why does this fail?\nFormat: see df['date']",
        "What is this? Format: " + "ACGT" * 1000 + " <n>",
        "How many rows? Use this format: rows=N",
        "What is the format of <this> file?",
    ],
)
def test_other_formats_are_left_to_the_model(request_):
    assert new_form(request_, set()) is None


@pytest.mark.parametrize(
    ("request_", "hint"),
    [
        ("Does mass correlate with age?", "Hint: birds['age'].corr(birds['mass'])"),
        ("Does mass correlate with anything?", "Hint: birds[a].corr(birds[b])"),
        ("Which bird has the lowest mass?", "Hint: birds.loc[birds[number].idxmin(), name]"),
        ("Show the correlation matrix", ""),
        ("What is the Spearman correlation of age and mass?", ""),
        ("Run a paired t-test", ""),
        ("Which name has the highest average mass?", ""),
        ("What is the mean mass?", ""),
    ],
)
def test_a_hint_fits_the_task_and_the_table(request_, hint):
    assert idioms_for(request_, "birds", ["age", "mass", "name"]) == hint
