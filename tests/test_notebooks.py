"""The example notebooks run from top to bottom, with no model."""

import json
import shutil

import nbformat
import pytest
from nbclient import NotebookClient

from scripts.generate_notebooks import NOTEBOOKS, SAVED_WITH_OUTPUTS
from tests.support.agent import done, last_words, plan, step
from tests.support.model_server import say

SHOWS = {
    "tour": ["Delete --done", "4050.0"],
    "messy-data": ["2 dropped; 9 of unknown sex", "344 → 342", "5076.0"],
    "repaired-model": ["rolled back", "baseline 44.2%", "simpleimputer"],
    "replayed-report": ["2009 {", "Check failed"],
}


def outputs(notebook):
    return json.dumps([cell.get("outputs") for cell in notebook.cells], ensure_ascii=False)


def execute(name, folder, change=lambda source: source):
    shutil.copytree(NOTEBOOKS, folder, dirs_exist_ok=True)
    notebook = nbformat.read(folder / f"{name}.ipynb", 4)
    nbformat.validate(notebook)
    for cell in notebook.cells:
        cell.source = change(cell.source)
    NotebookClient(notebook, timeout=200).execute()
    return outputs(notebook)


def test_every_notebook_is_covered():
    assert {path.stem for path in NOTEBOOKS.glob("*.ipynb")} == set(SHOWS)


@pytest.mark.parametrize("name", SHOWS)
def test_a_notebook_runs_as_it_is(name, model, folder):
    shown = execute(name, folder)
    assert [words for words in SHOWS[name] if words not in shown] == []
    assert model.requests == []


@pytest.mark.parametrize("name", SAVED_WITH_OUTPUTS)
def test_the_saved_outputs_show_what_a_run_does(name):
    saved = outputs(nbformat.read(NOTEBOOKS / f"{name}.ipynb", 4))
    assert [words for words in SHOWS[name] if words not in saved] == [], "Run scripts/generate_notebooks.py."


def test_the_tours_prompts_work_once_their_mark_is_deleted(model, folder):
    model.script(plan(step("a", "x = 1", "x == 1")), done("Compared."), say("Five columns."))
    shown = execute("tour", folder, lambda source: source.replace("--done", "--yes"))
    assert "Compared." in shown
    assert "Five columns." in shown
    assert all("body_mass_g" in last_words(model.requests[index]) for index in (0, 2))
