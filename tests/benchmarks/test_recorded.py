"""The comparison with nbclient, on notebooks of our own."""

import json

import pytest

from benchmarks.common import read_results
from benchmarks.recorded.__main__ import main
from benchmarks.recorded.comparison import Comparison, judge
from benchmarks.recorded.sides import Shown, Side

ONE, TWO = Shown("1"), Shown("2")
FAILED = Shown("KeyError: 'a'", error="KeyError")


def write_recordings(folder, *notebooks):
    (folder / "tables").mkdir()
    (folder / "tables" / "pets.csv").write_text("name,age\nAda,3\nBo,\nCy,\n")
    lines = [{"file_name": "pets.csv", "cells": [{"code": code} for code in codes]} for codes in notebooks]
    (folder / "runs.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


def test_a_pass_reports_failures_warnings_and_pauses_and_resumes(tmp_path, capsys):
    load = "pets = pd.read_csv('input/pets.csv')\npets.plot()\npets"
    write_recordings(
        tmp_path,
        [load, "pets = pets.dropna()", "print('so far')\nimport no_such_library", "print('never')"],
        ["import sqlite3\nsqlite3.connect('pets.db').execute('DROP TABLE pets')"],
    )
    out = tmp_path / "results.jsonl"
    main([str(tmp_path), "0", "--out", str(out)])
    first_line = out.read_text()
    out.write_text(first_line + '{"torn')
    capsys.readouterr()

    assert main([str(tmp_path), "--out", str(out), "--show"]) == 1
    assert out.read_text().startswith(first_line)
    failing, paused = read_results(out, Comparison)
    assert (failing.outcome, failing.cells_run) == ("same", 2)
    assert failing.agent_failure == failing.nbclient_failure
    assert (failing.agent_failure.cell, failing.agent_failure.name) == (3, "ModuleNotFoundError")
    assert paused.outcome == "different"
    assert "permission" in paused.difference
    printed = " ".join(capsys.readouterr().out.split())
    assert "missing modules: no_such_library 1" in printed
    assert "Notebook 0, cell 2: pets lost 2 of 3 rows" in printed
    assert "a large loss of rows 1 1 1" in printed


@pytest.mark.parametrize(
    ("ours", "theirs", "again", "outcome"),
    [
        ([ONE, FAILED], [ONE, FAILED], None, "same"),
        ([ONE], [ONE, FAILED], [ONE, FAILED], "different"),
        ([FAILED._replace(text="KeyError: 'b'")], [FAILED], [FAILED], "different"),
        ([ONE._replace(rich="another picture")], [ONE], [ONE], "different"),
        ([Shown("0.1"), ONE], [Shown("0.2"), ONE], [Shown("0.3"), ONE], "differs from itself"),
        ([Shown("0.1"), TWO], [Shown("0.2"), ONE], [Shown("0.3"), ONE], "different"),
    ],
)
def test_only_a_cell_that_differs_from_itself_is_excused(ours, theirs, again, outcome):
    assert judge(Side(ours), Side(theirs), lambda: Side(again))[0] == outcome


def test_an_unknown_notebook_is_refused(tmp_path, capsys):
    write_recordings(tmp_path, ["1"])
    assert main([str(tmp_path), "1"]) == 2
    assert "counting from 0" in capsys.readouterr().err
