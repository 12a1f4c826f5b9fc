"""Keys, broken settings, and what an administrator pins."""

import json
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from jupyter_core.paths import jupyter_config_dir
from traitlets.config.loader import KVArgParseConfigLoader

from hdsp_agent import AgentError
from hdsp_agent.protocol.settings import Settings
from hdsp_agent.runs.config import load_settings, read_config_files
from hdsp_agent.runs.folders import home
from tests.support.agent import cell, done, plan, step
from tests.support.model_server import call, say

REQUEST = {"prompt": "Go", "notebook": "work.ipynb"}


@pytest.fixture
def no_model(model, monkeypatch):
    for name in model.env():
        monkeypatch.delenv(name)


@pytest.fixture
def pin(jp_environ, jp_system_config_path):
    def write(**pins):
        (jp_system_config_path / "hdsp_agent_pins.json").write_text(json.dumps(pins))

    return write


async def test_a_stored_key_is_owner_only_and_is_never_sent_back(client, model, no_model):
    stored = await client.send("PUT", "model", model.settings())
    assert (stored.json()["has_stored_key"], stored.json()["problem"]) == (True, None)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (home(), home() / "model.json")] == [0o700, 0o600]

    model.script(say("OK"))
    assert (await client.post("model/test"))["model"] == "compatible:scripted"
    bad = await client.send("PUT", "model", model.settings() | {"base_url": "not a url"})
    assert bad.status_code == 400
    assert model.key not in stored.text + bad.text + json.dumps(await client.get("status"))

    elsewhere = {"model": "compatible:scripted", "base_url": f"{model.url}/other"}
    assert not (await client.send("PUT", "model", elsewhere)).json()["has_stored_key"]


async def test_a_key_in_the_environment_serves_sidebar_and_magic_and_shows_nowhere(
    client, model, root, caplog
):
    user = await client.kernel()
    leak = "import os; print(os.environ['HDSP_AGENT_API_KEY'])"
    model.script(plan(step("a", leak)), done(), say("Hello."))
    view = await client.approve(await client.ask())
    events = await client.all_events(view["run_id"])
    await user.run("%load_ext hdsp_agent\n%agent --ask hello")

    runs = await client.get("runs")
    assert [run["status"] for run in runs] == ["completed", "completed"]
    replies = [
        view,
        events,
        runs,
        await client.get("status"),
        await client.get(f"runs/{view['run_id']}/sent"),
    ]
    files = [path.read_text() for top in (home(), root) for path in top.rglob("*") if path.is_file()]
    assert model.key not in json.dumps([replies, files, user.messages, model.requests, caplog.text])


@pytest.mark.parametrize(
    "server_settings, named",
    [
        ({"HdspAgent": {"max_iteration": 5}}, "Did you mean max_iterations?"),
        ({"HdspAgent": {"max_cost": "plenty"}}, "max_cost"),
        ({"HdspAgent": {"model": "gpt"}}, "`gpt` names no model"),
        ({"HdspAgent": {"model": "anthropic:x", "base_url": "http://127.0.0.1:1"}}, "ANTHROPIC_API_KEY"),
    ],
)
async def test_with_bad_settings_the_server_starts_and_names_the_fix(client, no_model, named):
    problem = (await client.get("status"))["problem"]
    assert named in f"{problem['message']} {problem['hint']}"
    assert await client.refused("POST", "runs", REQUEST) == (400, problem)
    assert await client.jupyter("GET", "api/kernels") == []


@pytest.mark.parametrize("server_settings", [{"HdspAgent": {"max_cost": -1}}])
async def test_the_magic_names_the_fix_too(client):
    said = await (await client.kernel()).run("%load_ext hdsp_agent\n%agent hello")
    assert "max_cost" in said
    assert "Correct c.HdspAgent" in said


def jupyter_hdsp_agent(*flags):
    code = "from hdsp_agent.hosts.server.app import HdspAgentApp; HdspAgentApp.launch_instance()"
    return subprocess.run([sys.executable, "-c", code, *flags], capture_output=True, text=True, check=True)


def test_help_all_and_a_generated_config_show_every_setting_and_no_key(monkeypatch, tmp_path):
    folder = Path(jupyter_config_dir())
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "jupyter_config.py").write_text("c.HdspAgent.api_key = 'secret-in-a-file'")
    monkeypatch.setenv("HDSP_AGENT_API_KEY", "secret-in-a-variable")

    helped, wrote = jupyter_hdsp_agent("--help-all"), jupyter_hdsp_agent("--generate-config")
    file = folder / "jupyter_hdsp_agent_config.py"
    generated = file.read_text()

    assert "secret-in-a" not in repr([helped, wrote, generated])
    for name, field in Settings.model_fields.items():
        entry = helped.stdout.partition(f"--HdspAgent.{name}=")[2].partition("\n--")[0]
        assert field.description.split()[0] in entry
        assert f"Default: {field.default!r}" in entry
        assert f"# c.HdspAgent.{name} = {field.default!r}" in generated

    before = load_settings(read_config_files(), {}, tmp_path)
    file.write_text(generated.replace("# c.HdspAgent.", "c.HdspAgent."))
    assert load_settings(read_config_files(), {}, tmp_path) == before
    file.write_text("c.HdspAgent.max_cost = 2; c.HdspAgent.api_key = 'overridden'")
    assert read_config_files() == {"max_cost": 2, "api_key": "secret-in-a-file"}


def test_settings_are_given_as_any_traitlet_is(tmp_path):
    flags = ["max_cost=2.5", "deny_actions=sql", "send_images=False", "api_key=123", "extra_headers=X-Team=a"]
    config = KVArgParseConfigLoader([f"--HdspAgent.{flag}" for flag in flags]).load_config()
    config.HdspAgent.disabled_tools.append("inspect")

    settings = load_settings(config.HdspAgent, {}, tmp_path)

    assert (settings.max_cost, settings.deny_actions, settings.send_images) == (2.5, ["sql"], False)
    assert (settings.api_key.get_secret_value(), settings.disabled_tools) == ("123", ["inspect"])
    assert settings.extra_headers["X-Team"].get_secret_value() == "a"


def test_no_source_of_settings_loosens_a_pin_and_any_may_tighten_it(pin, monkeypatch, tmp_path):
    pin(max_cost=1, max_iterations=9, max_tokens=5000, share_data="schema", allow_actions=["git"],
        deny_actions=["sql"], disabled_tools=["run_command"])  # fmt: skip
    (tmp_path / "mine.json").write_text(json.dumps({"max_cost": 50, "allow_actions": ["git", "sql"]}))
    monkeypatch.setenv("HDSP_AGENT_PINS", str(tmp_path / "mine.json"))
    monkeypatch.setenv("HDSP_AGENT_SHARE_DATA", "samples")
    monkeypatch.setenv("HDSP_AGENT_MAX_TOKENS", "100")
    free = {"compatible:x": {"input": 0, "output": 0}}
    theirs = {"max_cost": 99, "allow_actions": ["git", "sql"], "disabled_tools": ["inspect"], "prices": free}

    settings = load_settings(theirs, {"max_iterations": 99}, tmp_path)

    assert (settings.max_cost, settings.max_iterations, settings.max_tokens) == (1, 9, 100)
    assert (settings.share_data, settings.prices, settings.ceilings["max_cost"]) == ("schema", {}, 1)
    assert (settings.allow_actions, settings.deny_actions) == (["git"], ["sql"])
    assert settings.disabled_tools == ["run_command", "inspect"]


def test_a_vendors_own_variable_cannot_redirect_a_pinned_model(pin, model, monkeypatch, tmp_path):
    pin(**model.settings("anthropic"))
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{model.url}/elsewhere")
    with pytest.raises(AgentError, match="ANTHROPIC_BASE_URL"):
        load_settings({}, {}, tmp_path)


@pytest.mark.parametrize("text", ["{", '{"max_costs": 1}', '{"light_model": "local"}', "[]"])
def test_pins_that_cannot_be_read_stop_every_run(pin, jp_system_config_path, tmp_path, text):
    (jp_system_config_path / "hdsp_agent_pins.json").write_text(text)
    with pytest.raises(AgentError, match=r"hdsp_agent_pins\.json"):
        load_settings({}, {}, tmp_path)


@pytest.mark.parametrize("server_settings", [{"HdspAgent": {"planner_model": "compatible:big"}}])
async def test_a_pinned_model_holds_against_config_environment_sidebar_and_request(
    client, model, pin, monkeypatch
):
    pin(**model.settings())
    monkeypatch.setenv("HDSP_AGENT_MODEL", "compatible:mine")
    monkeypatch.setenv("HDSP_AGENT_BASE_URL", f"{model.url}/elsewhere")
    other = {"model": "compatible:mine"}
    for method, route, body in (("POST", "runs", REQUEST | other), ("PUT", "model", other)):
        status, problem = await client.refused(method, route, body)
        assert (status, problem["code"]) == (403, "pinned")

    model.script(say("Hello."))
    await client.ask(mode="ask")
    assert (model.requests[0]["model"], model.paths) == ("scripted", ["/v1/chat/completions"])


async def test_five_more_iterations_stop_at_a_pinned_budget(client, model, pin, root):
    pin(max_iterations=3)
    model.script(*(cell(f"x = {number}") for number in range(9)))
    view = await client.press(await client.ask(mode="fast", max_iterations=1), "5 more")
    assert (view["status"], len(model.requests)) == ("limit_reached", 3)
    assert [offer["label"] for offer in view["offers"]] == ["Abort"]
    more = view["offers"][0]["command"] | {"choice": "continue"}
    assert (await client.refused("POST", f"runs/{view['run_id']}/commands", more))[0] == 400


def test_pins_hold_on_the_command_line_and_for_a_magic_with_no_server(cli, model, folder, monkeypatch):
    import nbclient
    import nbformat

    (folder / "pins.json").write_text(json.dumps({"max_iterations": 1}))
    monkeypatch.setenv("HDSP_AGENT_PINS", str(folder / "pins.json"))
    monkeypatch.setenv("HDSP_AGENT_MAX_ITERATIONS", "9")
    model.script(*[call("list_directory", path=".")] * 9)

    assert cli("run", "Look", "--max-iterations", 9, "--json").result["status"] == "limit_reached"
    notebook = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell("%load_ext hdsp_agent\n%agent look")]
    )
    with pytest.raises(nbclient.exceptions.CellExecutionError, match="administrator has pinned"):
        nbclient.execute(notebook)
    assert len(model.requests) == 2


def test_a_recording_may_be_named_from_the_home_folder(tmp_path):
    settings = load_settings({}, {"record": "~/new.jsonl", "model": "replay:~/old.jsonl"}, tmp_path)
    assert settings.record == str(Path.home() / "new.jsonl")
    assert settings.model == f"replay:{Path.home() / 'old.jsonl'}"
