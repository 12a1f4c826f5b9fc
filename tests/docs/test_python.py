"""The manual's Python that needs no server."""

import nbformat
from nbclient import NotebookClient

from tests.docs.manual import takes
from tests.hosts.cli.support import sources
from tests.support.agent import done, plan, step

SUM = step("sum", "total = sum(range(11))", "total == 55")


@takes(in_api=("api.md", "hdsp_agent.run"), in_headless=("headless.md", "hdsp_agent.run"))
def test_run(in_api, in_headless, model, penguins, capsys):
    model.script(*[plan(SUM), done("Added.")] * 2)
    exec(in_api.text, {})
    exec(in_headless.text, {})
    assert capsys.readouterr().out == "['verified']\ncompleted Added.\n"
    assert sources("sum.ipynb") == sources("count.ipynb") == [SUM["code"]]


@takes(in_api=("api.md", "apply_edits"), in_editing=("editing.md", "apply_edits"))
def test_apply_edits(in_api, in_editing, capsys):
    exec(in_api.text, {})
    exec(in_editing.text, {})
    assert capsys.readouterr().out.startswith("x = 2\n\nRefused:")


@takes(prompt=("headless.md", "%agent"))
def test_the_magic_under_nbclient(prompt, model, penguins):
    model.script(plan(SUM), done())
    cells = [nbformat.v4.new_code_cell(code) for code in (prompt.text, "print(total)")]
    ran = NotebookClient(nbformat.v4.new_notebook(cells=cells), timeout=200).execute()
    assert ran.cells[1].outputs[0].text == "55\n"
