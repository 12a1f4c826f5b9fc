"""The cell graph: what a change makes stale, and what must run again."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hdsp_agent.analysis.graph import CellGraph
from hdsp_agent.protocol.cells import Cell


def graph(*sources):
    return CellGraph([Cell(id=str(position), source=source) for position, source in enumerate(sources)])


@pytest.mark.parametrize(
    "change",
    [
        "df['z'] = 1",
        "df.loc[0, 'z'] += 1",
        "del df['z']",
        "df.columns = ['a']",
        "df.dropna(inplace=True)",
        "df['z'].fillna(0, inplace=True)",
        "df.append(1)",
        "df.fit(x, y)",
        "np.random.shuffle(df)",
        "%time df['z'] = 1",
        "other = df\nother['z'] = 1",
        "clean(df)",
        "clean(frame=df)",
        "clean_global()",
        "outer(df)",
    ],
)
def test_a_change_in_place_makes_later_readers_stale(change):
    helpers = "def clean(frame): frame['z'] = 1\ndef clean_global(): df['z'] = 1\ndef outer(f): clean(f)"
    assert graph(f"import numpy as np\ndf = load()\n{helpers}", change, "df.sum()").dependents([1]) == {2}


@pytest.mark.parametrize(
    "harmless",
    [
        "df.head()",
        "df.dropna()",
        "np.append(df, 1)",
        "df.copy().sort()",
        "copied(df)",
        "def f(): df['z'] = 1",
    ],
)
def test_reading_makes_nothing_stale(harmless):
    first = "import numpy as np\ndf = load()\ndef copied(df):\n    df = df.copy()\n    df['z'] = 1"
    assert graph(first, harmless, "np.sum(df)").dependents([1]) == set()


def test_a_function_reads_its_globals_where_it_is_called():
    cells = graph("def total(): return rate * 2", "rate = 1", "unrelated = 1", "total()")
    assert (cells.dependents([1]), cells.dependents([0])) == ({3}, {3})


def test_files_and_the_random_state_link_cells_and_imports_do_not():
    cells = graph(
        "import numpy as np\nnp.random.seed(0)", "open('./a.txt', 'w').write('1')", "open('a.txt').read()",
        "np.random.rand()", "np.pi",
    )  # fmt: skip
    assert (cells.dependents([1]), cells.dependents([0])) == ({2}, {3})


def test_a_new_definition_ends_a_dependency():
    assert graph("a = 1", "b = a", "a = 2", "c = a").dependents([0]) == {1}


def test_a_change_in_place_is_rerun_from_the_cell_that_loaded_the_value():
    cells = graph("df = load()", "other = 1", "df['rate'] /= 1000", "df.mean()", "other + 1")
    assert cells.to_rerun([2]) == [0, 2, 3]
    assert cells.to_rerun([3]) == [3]


NAMES = st.sampled_from("abc")
STATEMENTS = st.builds(
    str.format,
    st.sampled_from(
        ["{0} = [{2}]", "{0} = {1} + [{2}]", "{0}.append({2})", "{0} += {1}", "{0}[0] += {2}", "{2}"]
    ),
    NAMES,
    NAMES,
    st.integers(0, 9),
).flatmap(lambda statement: NAMES.map(lambda name: f"{statement}\nprint({name})"))


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(STATEMENTS, min_size=2, max_size=7), st.data())
def test_a_rerun_ends_as_a_fresh_run_does(sources, data):
    def run(cells):
        shown, names = {}, {}
        for position, source in cells:
            names["print"] = lambda value, position=position: shown.update({position: repr(value)})
            exec(source, names)
        return shown, [names[name] for name in "abc"]

    old = ["a, b, c = [1], [2], [3]", *sources]
    at = data.draw(st.integers(1, len(sources)))
    new = [*old[:at], data.draw(STATEMENTS), *old[at + 1 :]]
    rerun = graph(*new).to_rerun([at], replaced=graph(*old))
    assert run([*enumerate(old), *((position, new[position]) for position in rerun)]) == run(enumerate(new))
