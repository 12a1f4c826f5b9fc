"""An edit is refused only when it breaks what parsed before."""

import nbformat

from tests.support.agent import cell, done, last_words
from tests.support.model_server import call


def edit(tool, search, replace, **arguments):
    return call(tool, edits=[{"search": search, "replace": replace}], **arguments)


async def test_a_file_that_did_not_parse_can_be_edited_until_it_does(agent, model, folder):
    chart, script = folder / "chart.yaml", folder / "job.py"
    chart.write_text("name: {{ .Values.x }}-a\nsize: 1\n")
    script.write_text("a = = 1\nb = = 2\n")
    model.script(
        edit("edit_file", "size: 1", "size: 2", path="chart.yaml"),
        cell("with open('chart.yaml', 'a') as file:\n    file.write('port: 80\\n')"),
        edit("edit_file", "a = = 1", "a = 1", path="job.py"),
        edit("edit_file", "b = = 2", "b = 2", path="job.py"),
        edit("edit_file", "b = 2", "b = (", path="job.py"),
        edit("edit_file", "b = 2", "b = 3", path="job.py"),
        done(),
    )
    assert (await agent.ask(mode="fast")).status == "completed"
    assert chart.read_text() == "name: {{ .Values.x }}-a\nsize: 2\nport: 80\n"
    assert script.read_text() == "a = 1\nb = 3\n"
    reports = [last_words(request) for request in model.requests[1:]]
    assert all("chart.yaml did not parse before, and still does not parse: line 1" in r for r in reports[:2])
    assert "job.py did not parse before, and still does not parse: line 2" in reports[2]
    assert "parse" not in reports[3]
    assert "Check failed: job.py parses" in reports[4]


async def test_a_cell_that_did_not_parse_can_be_edited_until_it_does(agent, model, folder):
    broken = nbformat.v4.new_code_cell("a = = 1\nb = = 2", id="u0")
    nbformat.write(nbformat.v4.new_notebook(cells=[broken]), folder / "work.ipynb")
    model.script(
        edit("edit_cell", "a = = 1", "a = 1", cell_id="u0", run=True),
        edit("edit_cell", "b = = 2", "b = 2", cell_id="u0", run=True),
        edit("edit_cell", "b = 2", "b = (", cell_id="u0", run=True),
        edit("edit_cell", "b = 2", "b = 3", cell_id="u0", run=True),
        done(),
    )
    assert (await agent.ask(mode="fast")).status == "completed"
    assert (agent.sources, await agent.user_runs("a + b")) == (["a = 1\nb = 3"], "4")
    assert "edited but not run, and does not parse: line 2" in last_words(model.requests[1])
    assert "rolled back" in last_words(model.requests[3])
