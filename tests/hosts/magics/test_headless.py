"""`%agent` under nbclient and papermill, where there is no server, no tab and no person."""

import json

import nbformat
import papermill
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbconvert import HTMLExporter

from tests.support.agent import cell, done, last_words, look, plan, step
from tests.support.model_server import call, say

LOAD = "%load_ext hdsp_agent"


def notebook(*sources):
    kernelspec = {"name": "python3", "display_name": "Python", "language": "python"}
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    return nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernelspec})


def execute(*sources, **options):
    return NotebookClient(notebook(*sources), timeout=200, **options).execute()


def shown(cell):
    return json.dumps(cell.outputs, ensure_ascii=False)


def test_with_yes_the_plan_runs_in_this_kernel_and_shows_in_the_magics_cell(model, folder):
    steps = [step("a", "y = x * 2", "y == 42"), step("b", "print('y is', y)")]
    model.script(plan(*steps), done("It is <b>42</b> ![x](picture.png)"))
    ran = execute(
        LOAD, "x = 21", "%agent --plan --yes double x", "print(y + 1)", "%agent --undo", "'y' in dir()"
    )

    assert len(ran.cells) == 6
    assert "y = x * 2" in shown(ran.cells[2])
    assert "y is 42" in shown(ran.cells[2])
    assert ran.cells[3].outputs[0].text == "43\n"
    assert ran.cells[5].outputs[0].data["text/plain"] == "False"
    static = ran.cells[2].outputs[0].data
    assert set(static) == {"text/html", "text/markdown", "text/plain"}
    assert "It is &lt;b&gt;42" in static["text/html"]
    assert "<img" not in static["text/html"]
    assert "<b>" not in static["text/markdown"]
    assert "![" not in static["text/markdown"]
    assert "It is &lt;b&gt;42" in HTMLExporter().from_notebook_node(ran)[0]


def test_an_answer_shows_its_looks_and_leaves_no_name_and_no_process(model, folder):
    model.script(look("y = x * 2\nprint(f'<i>{y}</i>')"), say("It is 42."))
    left = "import psutil; 'y' in dir(), psutil.Process().children()"
    ran = execute(LOAD, "x = 21", "%agent --ask double x", left)
    assert "&lt;i&gt;42&lt;/i&gt;" in ran.cells[2].outputs[0].data["text/html"]
    assert ran.cells[3].outputs[0].data["text/plain"] == "(False, [])"


def test_without_yes_the_cell_fails_clearly(model, folder):
    model.script(plan(step("a", "open('ran.txt', 'w')")))
    with pytest.raises(CellExecutionError, match="Add --yes"):
        execute(LOAD, "%agent --plan do it")
    assert not (folder / "ran.txt").exists()


@pytest.mark.usefixtures("no_rehearsal")
def test_papermill_passes_a_run_whose_step_was_repaired(model, folder):
    model.script(plan(step("a", "z = 1 / 0", "z == 1")), cell("z = 1"), done())
    nbformat.write(notebook(LOAD, "%%agent --yes\nmake z", "print(z)"), folder / "in.ipynb")
    ran = papermill.execute_notebook(folder / "in.ipynb", folder / "out.ipynb", progress_bar=False)
    assert "ZeroDivisionError" in shown(ran.cells[1])
    assert ran.cells[2].outputs[0].text == "1\n"


def test_a_prompt_reaches_the_model_as_typed(model, folder):
    lines = [
        "what is in x?",
        "what's {'a': 1} and {x} and a lone { for $x or $HOME?",
        'say "hi" --twice # really',
        "which df.* exist??",
    ]
    body = ">>> why does {x} cost $5?\n    it's indented?"
    model.script(*[say("Fine.")] * 6)
    prompts = [f"%agent --reset\n%agent --ask {line}" for line in lines]
    execute(f"x = 1\n{LOAD}\n%agent is this the same cell as x?", *prompts, f"%%agent --ask\n{body}")

    sent = [last_words(request).rpartition("Request: ")[2] for request in model.requests]
    assert sent == ["is this the same cell as x?", *lines, body]


def test_an_answered_prompt_asks_no_model(model, folder):
    ran = execute(LOAD, "%agent --done --plan do it?", "%%agent --done\nand this")
    assert "Delete --done" in shown(ran.cells[1])
    assert model.requests == []


def test_mistakes_name_their_fix(model, folder):
    model.script(call("ask_user", questions=[{"question": "Which file?"}]))
    cases = {
        "%agent --fats do it": "no flag --fats",
        "%agent --fast --plan do it": "Choose one",
        "%agent --model": "needs a value",
        "%agent --model nonsense:x do it": "anthropic",
        "%agent --undo": "left to undo",
        "%agent --load missing.md": "Cannot read the plan",
        "%agent analyse": "Which file?",
    }
    ran = execute(LOAD, *cases, allow_errors=True)
    for failed, words in zip(ran.cells[1:], cases.values(), strict=True):
        assert words in "\n".join(failed.outputs[-1].traceback)
        assert "Traceback" not in shown(failed)


def test_loading_the_extension_imports_nothing_heavy(folder):
    names = ("pydantic", "anthropic", "openai", "ipywidgets", "duckdb", "sqlglot", "pyflakes", "chardet")
    heavy = f"[name for name in {names} if name in sys.modules]"
    ran = execute(LOAD, f"import sys\n{heavy}")
    assert ran.cells[1].outputs[0].data["text/plain"] == "[]"
