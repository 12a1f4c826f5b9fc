"""The gate shows what a plan did on a copy of the kernel."""

import pytest
from playwright.sync_api import expect

from tests.browser.jupyter import Jupyter
from tests.support.agent import done, plan, step

LOAD = "import pandas as pd\ndf = pd.read_csv('penguins.csv')"
STEPS = [
    step("clean", "df = df.dropna()\nprint(len(df), 'complete rows')", "len(df) == 333"),
    step("plot", "df.species.value_counts().plot.barh(figsize=(5, 1.5));", {"kind": "figure"}),
    step("save", "df.to_csv('clean.csv')"),
]


@pytest.fixture
def jupyter(tmp_path, model_server):
    with Jupyter(tmp_path, model_server.env() | {"HDSP_AGENT_REHEARSE_SECONDS": "120"}) as server:
        yield server


def test_the_gate_of_a_blocked_magic_shows_the_rehearsal(open_tab, model):
    model.script(plan(step("clean", "df = df.dropna(subset='mass')")), plan(*STEPS), done())
    tab = open_tab("%load_ext hdsp_agent", LOAD, "%agent --plan clean the table")
    tab.run_all()
    for place in (tab.run, tab.output(2)):
        expect(place).to_contain_text("2 of 3 steps passed. Step 3 was not rehearsed")
        expect(place).to_contain_text("333 complete rows")
        expect(place).to_contain_text("344 → 333")
        expect(place.get_by_alt_text("A figure")).to_be_visible()
    assert not (tab.folder / "clean.csv").exists()
    tab.approve()
    assert (tab.folder / "clean.csv").exists()
