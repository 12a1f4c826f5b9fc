"""The manual's config files and variables, through the real loader. No address in them is contacted."""

from pathlib import Path

import pytest
from jupyter_core import paths
from traitlets.config.loader import PyFileConfigLoader

from hdsp_agent.llm.targets import resolve
from hdsp_agent.protocol.model_settings import Price
from hdsp_agent.runs.config import check_model, load_settings, read_config_files
from tests.docs.manual import takes


@pytest.fixture
def config():
    folder = Path(paths.jupyter_config_dir())
    folder.mkdir(exist_ok=True)
    return folder


def settings():
    return load_settings(read_config_files(), {}, Path.cwd())


@takes(basics=("settings.md", "c.HdspAgent"), prices=("models.md", "c.HdspAgent.prices"))
def test_a_config_file(basics, prices, config):
    (config / "jupyter_server_config.py").write_text(basics.text + prices.text)
    loaded = settings()
    assert (loaded.model, loaded.max_cost, loaded.deny_actions) == ("anthropic", 2, ["send_data"])
    assert loaded.prices == {"compatible:my-model": Price(input=0.5, output=2, cached=0.05)}


@takes(exports=("models.md", "export HDSP_AGENT"))
def test_variables_for_ones_own_server(exports, monkeypatch):
    for export, assignment in exports.commands:
        assert export == "export"
        monkeypatch.setenv(*assignment.split("=", 1))
    loaded = settings()
    assert (check_model(loaded), loaded.context_window) == ("compatible:my-model", 65536)
    assert resolve(loaded.model, "planner", loaded).base_url == "http://127.0.0.1:8000/v1"


@takes(spawner=("deployment.md", "c.Spawner"))
def test_a_hubs_variables(spawner, config, monkeypatch):
    (config / "jupyterhub_config.py").write_text(spawner.text)
    hub = PyFileConfigLoader("jupyterhub_config.py", path=str(config)).load_config()
    for name, value in hub.Spawner.environment.items():
        monkeypatch.setenv(name, value)
    assert check_model(settings()) == "compatible:ID"


@takes(pins=("deployment.md", '"deny_actions"'))
def test_pins_overrule_a_user(pins, config, monkeypatch):
    (config / "hdsp_agent_pins.json").write_text(pins.text)
    monkeypatch.setattr(paths, "SYSTEM_CONFIG_PATH", [str(config)])
    for name, value in {"MODEL": "openai", "MAX_ITERATIONS": "99", "ALLOW_ACTIONS": "install"}.items():
        monkeypatch.setenv(f"HDSP_AGENT_{name}", value)
    loaded = settings()
    assert check_model(loaded) == "compatible:ID"
    assert (loaded.max_iterations, loaded.share_data, loaded.allow_actions) == (30, "schema", [])
