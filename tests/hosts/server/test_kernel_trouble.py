"""A run shares the user's kernel, which may be busy, restarted or killed at any time."""

import pytest

from tests.hosts.server.client import statuses
from tests.support.agent import done, plan, step, until

WAITS = """import os, time
open('began', 'a').write('.')
while not os.path.exists('go'):
    time.sleep(0.05)"""


async def reach_the_waiting_step(client, model, root):
    model.script(plan(step("a", "x = 1", "x == 1"), step("b", f"{WAITS}\ny = x + 1", "y == 2")), done())
    view = await client.ask()
    await client.tell(view, "approve", plan_version=1)
    await until((root / "began").exists)
    return view["run_id"]


@pytest.mark.parametrize("fate", ["restart", "kill", "shutdown"])
async def test_losing_the_kernel_mid_step_pauses_and_offers_to_rebuild(
    client, model, root, jp_serverapp, fate
):
    user = await client.kernel()
    run_id = await reach_the_waiting_step(client, model, root)

    if fate == "restart":
        await user.restart()
    elif fate == "kill":
        jp_serverapp.kernel_manager.get_kernel(user.id).provisioner.process.kill()
    else:
        [session] = await client.jupyter("GET", "api/sessions")
        await client.jupyter("DELETE", f"api/sessions/{session['id']}")

    view = await client.wait_idle(run_id)
    assert view["pause"]["reason"] == "kernel_lost"
    assert "variables are gone" in view["pause"]["title"]
    assert (root / "began").read_text() == "."
    (root / "go").touch()
    view = await client.press(view, "Rebuild")
    assert (view["status"], statuses(view)) == ("completed", ["verified", "verified"])


async def test_stop_interrupts_the_agents_cell_and_keeps_the_variables(client, model, root):
    user = await client.kernel()
    run_id = await reach_the_waiting_step(client, model, root)
    view = await client.tell({"run_id": run_id}, "stop")
    assert (view["status"], "partly run" in view["summary"]) == ("cancelled", True)
    assert await user.run("print(x, 'y' in dir())") == "1 False"


@pytest.mark.parametrize("stopped", [False, True])
async def test_a_run_waits_behind_the_users_cell_and_stop_leaves_that_cell_alone(
    client, model, root, stopped
):
    user = await client.kernel()
    model.script(plan(step("a", "agent = 'mine' in dir()", "agent")), done())
    view = await client.ask()
    user.start(f"{WAITS}\nmine = 1\nprint('finished')")
    await until((root / "began").exists)

    await client.tell(view, "approve", plan_version=1)
    await client.view_when(view["run_id"], lambda view: view["headline"].startswith("Waiting for the kernel"))
    if stopped:
        assert (await client.tell(view, "stop"))["status"] == "cancelled"
    (root / "go").touch()

    assert await user.finish() == "finished"
    assert (await client.wait_idle(view["run_id"]))["status"] == ("cancelled" if stopped else "completed")
    assert await user.run("print('agent' in dir())") == str(not stopped)


@pytest.mark.parametrize("fate", ["restart", "kill"])
async def test_losing_the_kernel_under_a_blocked_magic_frees_the_notebook(
    client, model, root, jp_serverapp, fate
):
    user = await client.kernel()
    tab = await client.tab("work.ipynb", user)
    model.script(plan(step("a", WAITS)), done())
    user.start("%load_ext hdsp_agent\n%agent --plan --yes wait")
    await until((root / "began").exists)

    if fate == "restart":
        await user.restart()
    else:
        jp_serverapp.kernel_manager.get_kernel(user.id).provisioner.process.kill()

    view = await client.wait_idle((await tab.view("running"))["run_id"])
    assert view["status"] in ("cancelled", "paused")
    assert (await client.tell(view, "stop"))["state"] == "reviewing"
