"""The commands that need no run: help, `inspect`, `export` and `doctor`."""

import subprocess
import sys

import nbformat
import pandas as pd
import pytest

from tests.hosts.cli.support import hdsp
from tests.support.model_server import fail, say


@pytest.mark.parametrize("command", ["run", "resume", "undo", "runs", "replay", "inspect", "new", "export"])
def test_every_command_has_help(command):
    with pytest.raises(SystemExit) as leaving:
        hdsp(command, "--help")
    assert leaving.value.code == 0


def test_no_runs_is_an_empty_list():
    assert hdsp("runs", "--json").result == []
    assert "No runs yet" in hdsp("runs").out


def test_inspect_says_how_to_read_a_file(folder):
    (folder / "it's.csv").write_text("name;price\ntea;1,5\ncake;\nbun;2,25\n")
    profile = hdsp("inspect", "it's.csv", "--json").result
    assert profile["rows"] == 3
    assert [(column["name"], column["nulls"]) for column in profile["columns"]] == [("name", 0), ("price", 1)]
    assert eval(profile["read_with"], {"pd": pd})["price"].sum() == 3.75
    assert "price" in hdsp("inspect", "it's.csv").out

    missing = hdsp("inspect", "absent.csv", "--json")
    assert missing.status == 2
    assert "absent.csv" in missing.result["error"]


def test_export_turns_prompts_into_markdown_in_a_copy(folder):
    cells = [nbformat.v4.new_code_cell(source) for source in ("%agent --done count the rows", "len(rows)")]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), "work.ipynb")
    before = (folder / "work.ipynb").read_bytes()

    assert hdsp("export", "work.ipynb").status == 0

    plain = nbformat.read("work-plain.ipynb", 4)
    assert [cell.cell_type for cell in plain.cells] == ["markdown", "code"]
    assert "count the rows" in plain.cells[0].source
    assert (folder / "work.ipynb").read_bytes() == before
    assert hdsp("export", "absent.ipynb").status == 2


def test_doctor_tries_the_kernel_and_the_model_and_names_what_is_wrong(model, folder, monkeypatch):
    model.script(say("OK"), fail(401, "Bad key"))
    well = hdsp("doctor").out
    assert "✓ Kernel" in well
    assert "`explore` runs on a copy of it, confined" in well
    assert "✓ Model: compatible:scripted answers" in well

    refused = hdsp("doctor")
    assert refused.status != 0
    assert "✗ Model" in refused.out
    assert model.key not in refused.out

    monkeypatch.setenv("HDSP_AGENT_MAX_COST", "lots")
    broken = hdsp("doctor")
    assert broken.status == 2
    assert "✗ Settings: Bad setting max_cost" in broken.out


def test_help_imports_no_library():
    command = [sys.executable, "-X", "importtime", "-m", "hdsp_agent", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip().split(".")[0] for line in shown.stderr.splitlines()}
    assert "usage: hdsp-agent" in shown.stdout
    assert "argparse" in imported
    assert imported.isdisjoint({"pydantic", "rich", "traitlets", "jupyter_core", "asyncio"})
