"""Sidebar and magic under a URL prefix, with a login cookie and no token of the user's."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from jupyter_server.auth import passwd
from playwright.sync_api import expect

from tests.browser.scenes import done, plan
from tests.browser.tab import Tab, write_notebook
from tests.server.client import PATIENCE_S
from tests.server.hub import LAB, PASSWORD, running_hub
from tests.server.processes import free_ports, private_environment, running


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
    env = private_environment(folder, **model.env())
    stack.enter_context(running("jupyterlab", options, port=port, cwd=folder / "hub/owner", env=env))
    return f"http://127.0.0.1:{port}/user/a%40b/"


@pytest.fixture(params=[behind_a_hub, behind_a_password])
def tab(request, context, model, tmp_path):
    root = tmp_path / "hub/owner"
    write_notebook(root / "a.ipynb", "%load_ext hdsp_agent", "%agent --plan go on")
    with ExitStack() as stack:
        url = request.param(stack, tmp_path, model)
        visit = stack.enter_context(context.browser.new_context(viewport={"width": 1400, "height": 1000}))
        tab = Tab(visit, SimpleNamespace(root=root), "a.ipynb")
        tab.page.goto(f"{url}lab/tree/a.ipynb")
        if request.param is behind_a_hub:
            tab.page.fill("input[name=username]", "owner")
        tab.page.fill("input[name=password]", PASSWORD)
        tab.page.keyboard.press("Enter")
        if request.param is behind_a_hub:
            tab.page.wait_for_url(lambda address: "/hub/login" not in address)
            tab.page.goto(f"{url.replace('user/owner/', 'hub/user-redirect/')}lab/tree/a.ipynb")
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
