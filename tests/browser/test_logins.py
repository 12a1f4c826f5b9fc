"""Sidebar and magic under a URL prefix, with a login cookie and no token of the user's."""

import time
from contextlib import ExitStack

import pytest
from jupyter_server.auth import passwd
from playwright.sync_api import expect

from tests.browser.jupyter import Jupyter
from tests.browser.scenes import done, plan
from tests.browser.tab import Tab, write_notebook
from tests.hosts.server.client import PATIENCE_S
from tests.hosts.server.hub import LAB, PASSWORD, running_hub
from tests.hosts.server.processes import free_ports, private_environment, running


def behind_a_hub(stack, folder, model):
    return stack.enter_context(running_hub(folder, model)) + "user/owner/"


def behind_a_password(stack, folder, model):
    [port] = free_ports(1)
    options = LAB | {
        "ServerApp.ip": "127.0.0.1",
        "ServerApp.port": port,
        "ServerApp.port_retries": 0,
        "ServerApp.base_url": "/user/a%40b/",
        "LabApp.open_browser": False,
        "PasswordIdentityProvider.hashed_password": passwd(PASSWORD, "sha256"),
    }
    env = private_environment(folder / "hub", **model.env())
    stack.enter_context(running("jupyterlab", options, port=port, cwd=folder / "hub/owner", env=env))
    return f"http://127.0.0.1:{port}/user/a%40b/"


def start_the_server(page, url):
    """The hub's own progress page gives up on a slow machine, so the server is asked instead."""
    page.wait_for_url(lambda address: "/hub/login" not in address)
    page.goto("about:blank")
    page.request.get(url.replace("user/owner/", "hub/spawn"))
    deadline = time.monotonic() + PATIENCE_S
    while page.request.get(f"{url}api", max_redirects=0).status != 200:
        assert time.monotonic() < deadline, "The user's server did not start."
        page.wait_for_timeout(300)
    page.goto(f"{url}lab/tree/a.ipynb")


@pytest.fixture(params=[behind_a_hub, behind_a_password])
def tab(request, context, model, tmp_path):
    site = Jupyter(tmp_path / "hub", {})  # never started: it writes JupyterLab's settings
    site.root = site.home / "owner"
    write_notebook(site.root / "a.ipynb", "%load_ext hdsp_agent", "%agent --plan go on")
    with ExitStack() as stack:
        url = request.param(stack, tmp_path, model)
        visit = stack.enter_context(context.browser.new_context(viewport={"width": 1400, "height": 1000}))
        tab = Tab(visit, site, "a.ipynb")
        tab.page.goto(f"{url}lab/tree/a.ipynb")
        if request.param is behind_a_hub:
            tab.page.fill("input[name=username]", "owner")
        tab.page.fill("input[name=password]", PASSWORD)
        tab.page.keyboard.press("Enter")
        if request.param is behind_a_hub:
            start_the_server(tab.page, url)
        tab.page.wait_for_function("window.jupyterapp", timeout=PATIENCE_S * 1000)
        yield tab.ready()


def test_sidebar_and_magic_each_complete_a_run(tab, model):
    model.script(plan("x = 1"), done(), plan("y = x + 1"), done())
    tab.ask("begin")
    tab.approve()

    tab.run_cell(0)
    tab.run_cell(1)
    tab.widget_button("Approve").click()

    expect(tab.notebook.locator(".hdsp-agentCell")).to_have_count(2)
    assert tab.value_of("y") == "2"
