"""The manual stays true to the product."""

import re
import runpy
from pathlib import Path

import pytest

from hdsp_agent.cli.arguments import parser
from hdsp_agent.runs.config import load_settings, read_config_files

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_settings_reference_is_current():
    generator = runpy.run_path(ROOT / "scripts" / "generate_settings.py")
    assert generator["PAGE"].read_text(encoding="utf-8") == generator["page"](), "Run `make generate`."


def test_the_settings_example_loads(tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "settings.md").read_text(), re.DOTALL)[1]
    (tmp_path / "jupyter_server_config.py").write_text(example)
    settings = load_settings(read_config_files([str(tmp_path)]), {}, tmp_path)
    assert (settings.model, settings.max_cost, settings.deny_actions) == ("anthropic", 2, ["send_data"])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_commands_and_flags_exist(page):
    text = page.read_text(encoding="utf-8")
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []

    commands = next(action for action in parser()._actions if action.dest == "command").choices
    for name, rest in re.findall(r"(?:^|`)hdsp-agent (\w+)([^`\n]*)", text, re.MULTILINE):
        assert set(re.findall(r"(?<!\S)--[\w-]+", rest)) <= set(commands[name]._option_string_actions)
