import copy
import json
import warnings

import nbformat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hdsp_agent.notebook.document import apply_change, cells_of
from hdsp_agent.notebook.outline import outline
from hdsp_agent.notebook.storage import load_notebook, new_notebook, save_notebook
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.cells import METADATA_KEY, CellChange, CellMark

both_formats = pytest.mark.parametrize("minor", [4, 5])


def notebook(sources, minor=5):
    cells = [
        {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": [], "source": source}
        | ({"id": f"user-{index}"} if minor >= 5 else {})
        for index, source in enumerate(sources)
    ]
    return {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": minor}


def assert_valid(document):
    with warnings.catch_warnings(action="error"):
        nbformat.validate(copy.deepcopy(document))


def change(document, op, cell_id, **fields):
    return apply_change(document, CellChange(op=op, cell_id=cell_id, **fields))


def ids(document):
    return [cell.id for cell in cells_of(document)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "analysis.ipynb"


def reopened(path, document):
    save_notebook(path, document)
    assert_valid(json.loads(path.read_bytes()))
    return load_notebook(path)


def test_a_new_notebook_is_saved_as_jupyter_would_save_it(path):
    document = new_notebook()
    shown = {"output_type": "display_data", "data": {"text/plain": "a\nb", "image/png": "AAAA"}}
    mark = CellMark(run_id="r", step_id="s")
    change(document, "insert", "a", source="x = 'é'\nx", outputs=[shown], mark=mark)
    save_notebook(path, document)
    assert path.read_text("utf-8") == nbformat.writes(nbformat.read(path, 4)) + "\n"
    assert CellMark(**load_notebook(path)["cells"][0]["metadata"][METADATA_KEY]) == mark


@both_formats
def test_cells_follow_their_anchor_while_the_user_adds_one_at_the_top(minor, path):
    document = notebook([f"x = {n}" for n in range(17)] + ["", "", ""], minor)
    after = ids(document)[18]
    for name in "ABC":
        assert change(document, "insert", name, after=after, source=name)
        if name == "A":
            document["cells"].insert(
                0, notebook(["mine"], 4)["cells"][0] | ({"id": "new"} if minor > 4 else {})
            )
        document, after = reopened(path, document), name
    assert [cell.source for cell in cells_of(document)][-7:] == ["x = 16", "", "", "A", "B", "C", ""]
    assert document["nbformat_minor"] == minor


@both_formats
def test_changes_that_no_longer_fit_are_skipped(minor):
    document = notebook(["a", "b"], minor)
    first = ids(document)[0]
    assert change(document, "insert", "new", after="gone", source="c")
    before = copy.deepcopy(document)
    assert not change(document, "insert", "new", source="again")
    assert not change(document, "source", first, expected="stale", source="x")
    assert not change(document, "remove", first, expected="stale")
    assert not any(change(document, op, "gone") for op in ("source", "outputs", "remove"))
    assert document == before
    assert ids(document)[-1] == "new"


def test_an_id_that_would_spoil_the_notebook_is_refused():
    with pytest.raises(AgentError, match="letters, digits"):
        change(new_notebook(), "insert", "step 1!")


def test_a_markdown_cell_takes_no_outputs():
    document = notebook([])
    document["cells"].append({"cell_type": "markdown", "id": "m", "metadata": {}, "source": "# Title"})
    assert not change(document, "outputs", "m", execution_count=1)


def test_undoing_an_edit_to_a_cell_without_an_id_leaves_no_trace():
    document = notebook(["a", "a"], 4)
    before, target = copy.deepcopy(document), ids(document)[0]
    assert change(document, "source", target, expected="a", source="b")
    assert METADATA_KEY not in document["cells"][0]["metadata"]
    assert change(document, "source", target, expected="b", source="a")
    assert document == before


TEXTS = st.sampled_from(["", "a", "b"])
STEPS = st.tuples(st.sampled_from(["insert", "source", "remove"]), st.integers(0, 9), TEXTS)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(TEXTS, max_size=6), st.lists(STEPS, max_size=10))
def test_addresses_survive_any_changes_of_ours_even_among_identical_cells(sources, steps):
    document = notebook(sources, 4)
    expected = [(cell.id, cell.source) for cell in cells_of(document)]
    for number, (op, position, text) in enumerate(steps):
        index = position % len(expected) if expected else -1
        target, old = expected[index] if expected else ("gone", "")
        if op == "insert":
            asked = CellChange(op=op, cell_id=f"new-{number}", after=target, source=text)
            expected.insert(index + 1, (asked.cell_id, text))
        else:
            asked = CellChange(op=op, cell_id=target, expected=old, source=text)
            expected[index : index + 1] = [(target, text)] if op == "source" and expected else []
        for _ in range(2):
            apply_change(document, asked)
            assert [(cell.id, cell.source) for cell in cells_of(document)] == expected
    assert_valid(document)


@both_formats
def test_outputs_are_stored_once_without_the_fields_of_the_wire_protocol(minor, path):
    runs = {
        "print": [{"output_type": "stream", "name": "stdout", "text": "a\nb\n"}],
        "plot": [
            {"output_type": "display_data", "data": {"image/png": "AAAA"}, "transient": {"display_id": "1"}}
        ],
        "value": [{"output_type": "execute_result", "data": {"application/json": ["x"], "text/plain": 5}}],
        "error": [
            {"output_type": "error", "ename": "KeyError", "evalue": "x", "traceback": ["t"], "status": 1}
        ],
        "silent": [{"output_type": "clear_output", "wait": False}],
    }
    document = notebook([], minor)
    for number, (name, outputs) in enumerate([*runs.items()] * 2, 1):
        change(document, "insert", name)
        assert change(document, "outputs", name, outputs=outputs, execution_count=number)
    cells = cells_of(reopened(path, document))
    kinds = [[output["output_type"] for output in cell.outputs] for cell in cells]
    assert kinds == [["stream"], ["display_data"], ["execute_result"], ["error"], []]
    assert [cell.execution_count for cell in cells] == [6, 7, 8, 9, 10]
    assert cells[0].outputs == runs["print"]
    assert cells[2].outputs[0]["data"]["application/json"] == ["x"]


@pytest.mark.parametrize(
    "write",
    [
        lambda d: json.dumps(d, indent=1, ensure_ascii=False) + "\n",
        lambda d: json.dumps(d, indent=2),
        lambda d: "\ufeff" + json.dumps(d, indent="\t", ensure_ascii=False).replace("\n", "\r\n"),
        lambda d: json.dumps(d, separators=(",", ":")),
        json.dumps,
    ],
    ids=["jupyter", "escaped", "windows", "compact", "one line"],
)
def test_adding_a_cell_leaves_every_other_byte_as_it_was(path, write):
    document = notebook(["print('데이터')"], 2)
    attachments = {"a.png": {"image/png": "AAAA"}}
    document["cells"].append({"source": ["![](a)"], "metadata": {}, "cell_type": "markdown"})
    document["cells"][-1]["attachments"] = attachments
    document["metadata"] = {"widgets": {"state": {"z": 1.5, "a": None}}, "colab": {}}
    path.write_bytes(write(document).encode())
    loaded = load_notebook(path)
    change(loaded, "insert", "new", source="1")
    save_notebook(path, loaded)
    document["cells"].append(loaded["cells"][-1])
    assert path.read_bytes() == write(document).encode()


def test_half_a_surrogate_pair_can_be_saved(path):
    document = notebook(["'\ud83d'"])
    assert reopened(path, document) == document


@pytest.mark.parametrize("version", [2, 3])
def test_old_formats_are_read_with_the_same_addresses_each_time(path, version):
    cell = {"cell_type": "code", "collapsed": False, "input": "1 + 1", "language": "python", "outputs": []}
    old = {"metadata": {"name": ""}, "nbformat": version, "worksheets": [{"cells": [cell]}]}
    path.write_text(json.dumps(old | ({"nbformat_minor": 0} if version == 3 else {})))
    document = load_notebook(path)
    assert [cell.source for cell in cells_of(document)] == ["1 + 1"]
    assert load_notebook(path) == document
    assert_valid(document)


@both_formats
def test_missing_repeated_and_misplaced_ids_are_mended(path, minor):
    document = notebook(["a", "b", "c"]) | {"nbformat_minor": minor}
    document["cells"][1]["id"] = "user-0"
    del document["cells"][2]["id"]
    path.write_text(json.dumps(document))
    mended = load_notebook(path)
    assert_valid(mended)
    assert ids(mended)[0] == "user-0"
    assert ids(mended) == ids(load_notebook(path))


def test_an_empty_file_is_a_new_notebook(path):
    path.touch()
    assert load_notebook(path) == new_notebook()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"cells": [\n', "broken at line 2"),
        (b'{\n<<<<<<< HEAD\n"a": 1', "merge conflict"),
        (b'{"a": "\xe9"}', "not UTF-8"),
        (b"[]", "no `nbformat`"),
        (b"[" * 100_000, "recursion|Stack overflow"),
        ({"nbformat": 5}, "format is 5"),
        ({"nbformat": 2, "worksheets": 3}, "cannot be upgraded"),
        (notebook([]) | {"nbformat_minor": "5"}, "whole number"),
        (notebook([]) | {"cells": "private"}, "at cells, the value is not of type 'array'"),
        (notebook([]) | {"cells": [None]}, "at cells/0"),
        (notebook([7]), "at cells/0/source"),
    ],
    ids=range(11),
)
def test_an_invalid_notebook_is_refused_with_the_cause(path, content, cause):
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    with pytest.raises(AgentError, match=cause) as raised:
        load_notebook(path)
    assert raised.value.code == "notebook_invalid"


def test_a_missing_notebook_or_folder_is_named(tmp_path):
    with pytest.raises(AgentError, match=r"a\.ipynb does not exist"):
        load_notebook(tmp_path / "a.ipynb")
    with pytest.raises(AgentError, match="cannot be saved"):
        save_notebook(tmp_path / "absent" / "a.ipynb", new_notebook())


def test_a_20_mb_notebook_is_outlined_in_bounded_pages_that_cover_every_cell(path):
    document = notebook([f"plot({n})\nshow()" for n in range(300)])
    for cell in document["cells"]:
        cell["outputs"] = [
            {"output_type": "display_data", "metadata": {}, "data": {"image/png": "iVBO" * 17_500}}
        ]
    cells = cells_of(reopened(path, document))
    assert path.stat().st_size > 20_000_000
    listed = []
    while len(listed) < 300:
        page = outline(cells, start=len(listed))
        *lines, footer = page.splitlines()
        listed += lines
        assert len(page) <= 1200
        assert f"start={len(listed) % 300} " in footer
    assert listed == [f"user-{n}: plot({n}) (+1 line) -> image" for n in range(300)]


def test_an_outline_centres_on_a_cell():
    lines = outline(cells_of(notebook(["x"] * 200)), around="user-100", budget=140).splitlines()
    assert lines[:-1] == ["user-98: x", "user-99: x", "user-100: x", "user-101: x"]
    assert lines[-1].startswith("(cells 98-101 of 200;")


def test_an_outline_names_errors_but_shows_no_value_and_no_base64():
    document = notebook(["df['x']", f"![](data:image/png;base64,{'iVBO' * 99})"])
    error = {"output_type": "error", "ename": "KeyError", "evalue": "Alice"}
    change(document, "outputs", "user-0", outputs=[{"output_type": "stream", "text": "Alice"}, error])
    text = outline(cells_of(document))
    assert "user-0: df['x'] -> text, error KeyError" in text
    assert "Alice" not in text
    assert "iVBO" not in text


def test_an_outline_says_when_there_is_nothing_to_list():
    assert "no cells" in outline([])
    assert "start must be under 1" in outline(cells_of(notebook(["x"])), start=5)
