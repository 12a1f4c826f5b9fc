"""Has a release store one of everything, for the tests that later code can go on from it.

    python -m scripts.generate_stored_fixtures SOURCE_OF_THE_RELEASE tests/fixtures/release-VERSION

The model's replies are scripted. Only the workspace's path and the model's address are changed afterwards.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat
from playwright.sync_api import expect

from tests.browser.jupyter import Jupyter, chromium
from tests.browser.tab import Tab, write_notebook
from tests.support.agent import cell, done, plan, step
from tests.support.model_server import ModelServer, call, fail, say
from tests.support.stored import MODEL_URL, WORKSPACE, move_conversations

SALES = "region,price\nNorth,2\nSouth,4\n"
LOAD = step("load", "import csv\nrows = list(csv.DictReader(open('sales.csv')))", "len(rows) == 2")
TOTAL = step(
    "total",
    "total = sum(int(row['price']) for row in rows)\nprint(total, file=open('total.txt', 'w'), flush=True)",
    "total == 6",
    {"kind": "file_created", "path": "total.txt"},
    files=["total.txt"],
    depends_on=["load"],
    expected="The total is written.",
)
NO_TOOLS = fail(400, "This model does not support tools")
FORMAT = "What is the mean price in sales.csv? Use this format: Mean: <price>"


class Scene:
    def __init__(self, release, home, model):
        self.model, self.root, self.data = model, home / "work", home / "jupyter_data_dir"
        self.home, self.release = home, {"PYTHONPATH": str(release)}
        self.root.mkdir()
        (self.root / "sales.csv").write_text(SALES)

    def hdsp(self, *words):
        folders = {"JUPYTER_DATA_DIR": str(self.data), "JUPYTER_CONFIG_DIR": str(self.home / "config")}
        env = os.environ | self.model.env() | self.release | folders
        command = [sys.executable, "-m", "hdsp_agent", *words]
        return subprocess.run(
            command, cwd=self.root, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
        ).stdout

    def run(self, text, status, *words):
        result = json.loads(self.hdsp("run", text, "--notebook", "work.ipynb", "--json", *words))
        assert result["status"] == status, result
        return result["run_id"]

    def store(self, target):
        shutil.copytree(self.root, target / "workspace", ignore=shutil.ignore_patterns(".ipynb_checkpoints"))
        shutil.copytree(
            self.data / "hdsp-agent", target / "hdsp-agent", ignore=shutil.ignore_patterns("lock")
        )
        (target / "results.json").write_text(self.hdsp("runs", "--json"))
        for file in (path for path in target.rglob("*") if path.is_file()):
            text = file.read_bytes().replace(os.fsencode(self.root), WORKSPACE.encode())
            file.write_bytes(text.replace(self.model.url.encode(), MODEL_URL.encode()))
        move_conversations(target / "hdsp-agent")


def waiting(scene):
    count = step("count", command="wc -l < sales.csv", depends_on=[], type="analysis")
    scene.model.script(plan(LOAD, TOTAL, count, assumptions=["Prices are whole."], risks=["None known."]))
    scene.run("Add up the prices", "awaiting_approval")


def asking(scene):
    scene.model.script(call("ask_user", questions=[{"question": "Which unit?", "options": ["EUR", "USD"]}]))
    scene.run("Add up the prices", "awaiting_answer")


def paused_risky(scene):
    (scene.root / "old.csv").write_text("a\n1\n")
    delete = step("delete", "import os\nos.remove('old.csv')", {"kind": "file_deleted", "path": "old.csv"})
    scene.model.script(plan(LOAD, delete, TOTAL))
    scene.run("Add up the prices, and delete old.csv", "paused", "--yes")


def paused_in_a_step(scene):
    scene.model.script(
        plan(LOAD, {**TOTAL, "code": None}), call("read_file", path="sales.csv"), fail(402, "No credit left.")
    )
    scene.run("Add up the prices", "failed", "--yes")  # with no terminal, though the run is only paused


def finished(scene):
    # Cells have no ids in this format, so the agent pins one in the metadata of the cell that it edits.
    cells = [nbformat.v4.new_code_cell("unit = 'unknown'", metadata={"tags": ["mine"]})]
    del cells[0]["id"]
    notebook = {"cells": cells, "metadata": {"author": "Me"}, "nbformat": 4, "nbformat_minor": 4}
    (scene.root / "work.ipynb").write_text(json.dumps(notebook))
    (scene.root / "notes.md").write_bytes(b"# Notes\r\nUnit: unknown\r\n")
    (scene.root / "log.txt").write_text("first\n")
    mine = hashlib.sha256(b"unit = 'unknown'").hexdigest()[:8]
    scene.model.script(
        plan(
            step("unit", "unit = 'EUR'", "unit == 'EUR'", cell_id=mine),
            LOAD,
            TOTAL,
            step("log", None, {"kind": "file_modified", "path": "log.txt"}, command="echo second >> log.txt"),
            step("notes", None, {"kind": "file_modified", "path": "notes.md"}),
        ),
        call("edit_file", path="notes.md", edits=[{"search": "Unit: unknown", "replace": "Unit: EUR"}]),
        done("The total is 6 EUR."),
    )
    scene.run("Add up the prices, in euros", "completed", "--yes")


def recorded(scene):
    scene.model.script(
        call("read_file", path="sales.csv"),
        plan(LOAD, {**TOTAL, "code": TOTAL["code"].replace("int(", "(", 1)}),
        cell(TOTAL["code"]),
        done("The total is 6."),
        say("North is the cheaper one."),
    )
    run_id = scene.run("Add up the prices", "completed", "--yes", "--record", "replies.jsonl")
    scene.run("Which region is cheaper?", "completed", "--record", "replies.jsonl")
    (scene.root / "PLAN.md").write_text(scene.hdsp("plan", run_id, "--final"))


def text_waiting(scene):
    scene.model.script(NO_TOOLS, say("```python\nmean = df['price'].mean()\n```"))
    scene.run(FORMAT, "awaiting_approval")


def text_paused(scene):
    scene.model.script(
        NO_TOOLS, say("```python\nmean = df['price'].mean() + None\n```"), fail(402, "No credit.")
    )
    scene.run(FORMAT, "failed", "--yes")


def sidebar(scene):
    scene.model.script(say("OK"), plan(LOAD), done("There are two rows."), plan({**TOTAL, "depends_on": []}))
    write_notebook(scene.root / "work.ipynb", "%load_ext hdsp_agent", "%agent --plan load sales.csv")
    with Jupyter(scene.home, scene.release) as jupyter, chromium() as browser:
        choice = scene.model.settings()
        jupyter.request("PUT", "hdsp-agent/v1/model", choice)
        jupyter.request("POST", "hdsp-agent/v1/model/test", {})
        tab = Tab(browser.new_context(viewport={"width": 1400, "height": 1000}), jupyter, "work.ipynb").open()
        tab.run_all()
        tab.approve()
        tab.wait_for_cells()
        tab.until(lambda: "--done" in tab.sources[1])
        tab.ask("Add up the prices")
        expect(tab.button("Approve")).to_be_visible()
        tab.save()
        tab.page.wait_for_timeout(1000)


SCENES = [
    waiting,
    asking,
    paused_risky,
    paused_in_a_step,
    finished,
    recorded,
    text_waiting,
    text_paused,
    sidebar,
]

if __name__ == "__main__":
    release, fixtures, *names = sys.argv[1:]
    for play in (each for each in SCENES if not names or each.__name__ in names):
        with tempfile.TemporaryDirectory() as home, ModelServer() as model:
            scene = Scene(Path(release).resolve(), Path(home).resolve(), model)
            play(scene)
            assert not model.violations and not model.remaining
            scene.store(Path(fixtures, play.__name__))
