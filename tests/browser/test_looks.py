"""Looks in the sidebar and in the widget of a blocked magic."""

import psutil
from playwright.sync_api import expect

from tests.support.agent import look
from tests.support.model_server import hang, say

LOAD = "import pandas as pd\npenguins = pd.read_csv('penguins.csv')"
MEANS = "# Mean mass by species\nmeans = penguins.groupby('species')['body_mass_g'].mean()\nmeans.round()"
PLOT = "means.plot.barh(figsize=(5, 2));"


def test_an_answer_shows_its_looks_folded_and_one_is_kept(open_tab, model):
    model.script(look(MEANS), look("means.to_csv('means.csv')"), look(PLOT), say("Gentoo, at 5076 g."))
    tab = open_tab("%load_ext hdsp_agent", LOAD, "%agent --ask which species is heaviest?")
    tab.run_all()
    tab.expect_status("completed")

    for place in (tab.run, tab.output(2)):
        looks = place.locator("details")
        expect(looks.nth(1)).to_contain_text("refused")
        expect(looks.first.get_by_text("5076.0")).to_be_hidden()
        place.get_by_text("Look 1: Mean mass by species").click()
        expect(looks.first.get_by_text("5076.0")).to_be_visible()
        place.get_by_text("Look 3:").click()
        expect(looks.nth(2).locator("img")).to_be_visible()
    assert (len(tab.cells), tab.value_of("means")) == (3, "NameError")

    tab.button("Keep as a cell").first.click()
    tab.widget_button("Look 3").click()
    tab.until(lambda: tab.sources[3:] == [MEANS, f"{MEANS}\n\n{PLOT}"], "the kept cells")


def test_an_interrupt_of_the_magic_leaves_no_copy(open_tab, model):
    model.script(look("import os; os.getpid()"), hang("Thinking it over"))
    tab = open_tab("%load_ext hdsp_agent", "%agent --ask anything")
    tab.run_all()
    expect(tab.run).to_contain_text("Thinking it over")
    pid = int(tab.run.locator(".hdsp-look .hdsp-output").text_content())
    assert psutil.pid_exists(pid)
    tab.command("notebook:interrupt-kernel")
    tab.until(lambda: not psutil.pid_exists(pid), "the copy to end")
