"""The server dies under an open page, with and without real-time collaboration."""

import pytest
from playwright.sync_api import expect

from tests.browser import extras
from tests.browser.jupyter import Jupyter
from tests.browser.scenes import WAIT_FOR_GO, done, plan


@pytest.fixture
def jupyter(request, tmp_path, model):
    stack = getattr(request, "param", None)
    config = tmp_path / "jupyter_config_dir/jupyter_server_config.py"
    config.parent.mkdir()
    # So that the crash always comes before collaboration's own save.
    config.write_text("c.YDocExtension.document_save_delay = 600")
    environment = model.env() | {"HDSP_AGENT_REHEARSE_SECONDS": "0"}
    with Jupyter(tmp_path, environment, extras=stack and extras.installed(stack)) as server:
        yield server


def crash_and_restart(tab):
    tab.jupyter.stop(crash=True)
    expect(tab.sidebar).to_contain_text("Reconnecting")
    tab.jupyter.start()
    expect(tab.sidebar).not_to_contain_text("Reconnecting")


@pytest.mark.parametrize("jupyter", [None, "collaboration"], indirect=True)
def test_a_crash_in_mid_run_loses_and_doubles_no_cell(open_tab, model):
    model.script(plan("x = 1", WAIT_FOR_GO, "y = 2"))
    tab = open_tab("mine = 1", "also_mine = 2")
    tab.ask("take your time")
    tab.button("Approve").click()
    expect(tab.output(3)).to_have_text("waiting")
    before = [(cell["id"], cell["source"]) for cell in tab.cells]

    crash_and_restart(tab)

    tab.expect_status("paused")
    if tab.evaluate("panel.model.collaborative"):
        tab.until(lambda: tab.jupyter.log.count("loaded from file") == 2, "the room to be rebuilt")
        tab.page.wait_for_timeout(2000)
    tab.until(lambda: [(cell["id"], cell["source"]) for cell in tab.cells] == before, "the same cells")
    tab.wait_for_cells()
    tab.page.close()
    tab = open_tab()
    tab.until(lambda: [(cell["id"], cell["source"]) for cell in tab.cells] == before, "the same cells")
    tab.wait_for_cells()


def test_a_waiting_plan_outlasts_a_reload_and_a_restart_and_runs_only_when_approved(open_tab, model):
    model.script(plan("x = 1"), done())
    tab = open_tab("pass")
    tab.ask("set x")
    expect(tab.button("Approve")).to_be_visible()
    expect(tab.reload().button("Approve")).to_be_visible()

    crash_and_restart(tab)

    expect(tab.reload().run).to_contain_text("set x")
    assert (tab.sources, tab.value_of("x"), len(model.requests)) == (["pass"], "NameError", 1)
    tab.approve()
    assert (tab.sources, tab.value_of("x")) == (["pass", "x = 1"], "1")
