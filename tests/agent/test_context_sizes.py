"""What a model is told grows with its window, and it can fetch the rest."""

import nbformat
import pytest

from hdsp_agent.agent.model.sizes import fitted
from tests.support.agent import cell, done, last_words, plan, step
from tests.support.model_server import call, say

LARGE, SMALL = {"context_window": 128_000}, {"context_window": 8000}


def test_only_the_longest_texts_are_cut():
    short, long, longer = fitted(["a" * 300, "b" * 5000, "c" * 9000], 2300)
    assert (short, long.count("b"), longer.count("ccccc")) == ("a" * 300, 1000, 200)
    assert fitted(["a" * 300, "b" * 5000], 5300) == ["a" * 300, "b" * 5000]


async def test_an_open_step_gets_whole_tables_and_the_assumptions(agent, model):
    tables = [step(f"t{n}", f"for row in range(100): print({n}, 'row', row, 'x' * 12)") for n in range(4)]
    model.script(plan(*tables, step("open"), assumptions=["Dates are day first"]), cell("x = 1"), done())
    await agent.ask(yes=True, settings=LARGE)
    told = last_words(model.requests[1])
    assert all(f"{n} row {row} " in told for n in range(4) for row in range(100))
    assert "Assumed: Dates are day first" in told


async def test_a_follow_up_remembers_by_the_window_and_can_read_a_turn_in_full(agent, model):
    answer = f"{'start ' * 300}THE-MIDDLE{' end' * 300}"
    model.script(cell("print('AN-OUTPUT')"), done(answer), *(say(f"Answer {n}.") for n in range(6)))
    await agent.ask("FIRST", mode="fast")
    for _ in range(6):
        await agent.ask("More", mode="ask", settings=LARGE)
    assert answer in last_words(model.requests[-1])

    model.script(call("read_turn", turn=1), say("Yes."))
    await agent.ask("More", mode="ask", settings=SMALL)
    assert "THE-MIDDLE" not in last_words(model.requests[-2])
    assert all(words in last_words(model.requests[-1]) for words in (answer, "\nAN-OUTPUT"))


async def test_an_earlier_turn_shares_no_values_once_only_schemas_are_shared(agent, model):
    model.script(cell("print(6 * 1234)"), done("It is 7404."), call("read_turn", turn=1), say("Yes."))
    await agent.ask(mode="fast")
    await agent.ask(mode="ask", settings={"share_data": "schema"})
    assert ("6 * 1234" in str(model.requests[-1]), "7404" in str(model.requests[-1])) == (True, False)


@pytest.mark.parametrize(
    ("code", "sides"),
    [
        ("assert len(rows) == wanted", "len(rows) is 2; wanted is 3"),
        ("assert rows.pop() == wanted", "rows.pop() is 7; wanted is 3"),
        ("for row in rows:\n    assert row < 6", "AssertionError: row is 7"),
        ("import math\nassert math.isclose(rows[0], wanted)", "rows[0] is 5; wanted is 3"),
        ("assert wanted == 4, 'my own words'", "AssertionError: my own words"),
    ],
)
async def test_a_failed_assert_shows_both_sides(agent, model, code, sides):
    await agent.user_runs("rows, wanted = [5, 7], 3")
    model.script(cell(code), done())
    await agent.ask(mode="fast")
    assert sides in last_words(model.requests[1])


async def test_asserts_leave_nothing_behind(agent, model):
    model.script(cell("def check(x):\n    assert x == 1\nassert check(1) is None"), done())
    await agent.ask(mode="fast")
    left = "check(1), get_ipython().ast_transformers, hasattr(__import__('builtins'), '__compared__')"
    assert await agent.user_runs(left) == "(None, [], False)"


async def test_the_overview_and_the_outline_favour_what_the_notebook_uses_now(agent, model, folder):
    scratch = "for n in range(40): globals()[f'tmp{n}'] = pd.DataFrame({'junk': [n]})"
    await agent.user_runs(f"import pandas as pd\nsales = pd.DataFrame({{'amount': [1]}})\n{scratch}")
    cells = [nbformat.v4.new_code_cell(f"sales.amount * {n}", execution_count=n) for n in range(1, 201)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), folder / "work.ipynb")
    model.script(say("Hello."))
    await agent.ask("What next?", mode="ask")
    told = last_words(model.requests[0])
    assert "<data>\nsales: " in told
    assert ("[200]: sales.amount * 200" in told, "[1]: " in told) == (True, False)


async def test_a_search_shows_the_lines_around_a_match(agent, model, folder):
    (folder / "a.py").write_text("".join(f"line {n}\n" for n in range(1, 10)))
    model.script(call("search_files", pattern="line [45]"), say("Found."))
    await agent.ask(mode="ask")
    rows = ["a.py-2- line 2", "a.py-3- line 3", "a.py:4: line 4", "a.py:5: line 5", "a.py-6- line 6"]
    assert "\n".join(["<data>", *rows, "a.py-7- line 7", "</data>"]) == last_words(model.requests[1])


@pytest.mark.parametrize("codes", [["print(1)"], ["print(1)", "print(2)"]])
async def test_cells_that_keep_giving_the_same_result_are_a_loop(agent, model, codes):
    model.script(*map(cell, codes * 9))
    result = await agent.ask(mode="fast")
    assert (result.status, result.iterations) == ("paused", 5 + len(codes))
    assert "same result" in result.summary


async def test_the_same_cell_with_new_results_is_no_loop(agent, model):
    await agent.user_runs("numbers = iter(range(99))")
    model.script(*[cell("next(numbers)")] * 8, done())
    assert (await agent.ask(mode="fast")).status == "completed"
