"""Reads the settings: Jupyter's config files, then the sidebar's choice, the environment, flags, and pins."""

import contextlib
import difflib
import os
from collections.abc import Mapping
from functools import reduce
from itertools import product
from pathlib import Path
from typing import Any, get_origin

from jupyter_core.paths import jupyter_config_path
from pydantic import ValidationError
from traitlets.config import Config
from traitlets.config.loader import ConfigFileNotFound, JSONFileConfigLoader, PyFileConfigLoader

from hdsp_agent.llm.local import default_model, missing_requirements
from hdsp_agent.llm.pool import ModelPool
from hdsp_agent.llm.targets import with_model
from hdsp_agent.protocol.base import AgentError, explain
from hdsp_agent.protocol.settings import Settings
from hdsp_agent.protocol.tabs import ModelChoice
from hdsp_agent.runs.folders import home, write_json
from hdsp_agent.runs.pins import pinned, read_pins, refuse_other_model
from hdsp_agent.runs.traits import HdspAgent, resolve
from hdsp_agent.tools.registry import CAN_BE_DISABLED

SECTION, PREFIX = HdspAgent.__name__, "HDSP_AGENT_"
GENERATED_CONFIG = "jupyter_hdsp_agent_config"
CONFIG_NAMES = ("jupyter_config", "jupyter_server_config", "jupyter_notebook_config", "jupyter_lab_config")
_OVERRIDING = (f"{PREFIX}MODEL", f"{PREFIX}BASE_URL")
_WHERE = f"Correct c.{SECTION} in your Jupyter config, or the {PREFIX}* variable."


def read_config_files() -> dict[str, Any]:
    """For hosts other than the server, which has read them already. Blocks."""
    config = Config()
    folders = jupyter_config_path()[::-1]
    # As in the server, any other config file overrides the extension's own.
    for folder, name in [*product(folders, [GENERATED_CONFIG]), *product(folders, CONFIG_NAMES)]:
        for loader, suffix in ((PyFileConfigLoader, "py"), (JSONFileConfigLoader, "json")):
            try:
                config.merge(loader(f"{name}.{suffix}", path=folder).load_config())
            except ConfigFileNotFound:
                continue
            except Exception as error:  # a config file is code, and may raise anything
                message = f"Cannot read {Path(folder, name)}.{suffix}: {type(error).__name__}."
                raise AgentError("bad_settings", message, "Correct that file.") from None
    return dict(config.get(SECTION, {}))


def _from_environment() -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, field in Settings.model_fields.items():
        if text := os.environ.get(PREFIX + name.upper()):
            is_list = get_origin(field.annotation) is list
            values[name] = [item.strip() for item in text.split(",") if item.strip()] if is_list else text
    return values


def stored_choice() -> ModelChoice | None:
    with contextlib.suppress(OSError, ValueError):
        return ModelChoice.model_validate_json((home() / "model.json").read_bytes())
    return None


def store_choice(choice: ModelChoice, configured: Mapping[str, Any]) -> None:
    all_pins = read_pins()
    refuse_other_model(all_pins, choice.model, choice.base_url)
    if overriding := [name for name in _OVERRIDING if os.environ.get(name)]:
        message = f"{overriding[0]} is set for the server, and overrules a model chosen here."
        raise AgentError("bad_settings", message, "Unset it and restart JupyterLab, or change it there.")
    old, file = stored_choice(), home() / "model.json"
    if not choice.model.strip():
        return file.unlink(missing_ok=True)
    is_same_provider = old and old.model.split(":")[0] == choice.model.split(":")[0]
    if choice.api_key is None and old and is_same_provider and old.base_url == choice.base_url:
        choice = choice.model_copy(update={"api_key": old.api_key})
    chosen = reduce(pinned, all_pins, _with_choice(_validated(configured), choice))
    ModelPool(chosen, headless=False).name("planner")
    return write_json(file, {"version": 1, **choice.model_dump()})


def _validated(values: Mapping[str, Any]) -> Settings:
    for name in values.keys() - Settings.model_fields.keys():
        near = difflib.get_close_matches(name, Settings.model_fields, n=1)
        raise AgentError(
            "bad_settings", f"There is no setting {name}.", f"Did you mean {near[0]}?" if near else _WHERE
        )
    try:
        return Settings.model_validate({name: resolve(name, value) for name, value in values.items()})
    except ValidationError as error:
        raise AgentError("bad_settings", f"Bad setting {explain(error)}.", _WHERE) from None


def _choose(settings: Settings, model: str) -> Settings:
    return settings.model_copy(update=dict(with_model(settings, model)))


def _with_choice(settings: Settings, choice: ModelChoice) -> Settings:
    """A configured key goes to no address but its own."""
    values = dict(_choose(settings, choice.model.strip()))
    if choice.base_url or choice.api_key:
        values |= {
            "base_url": choice.base_url or None,
            "api_key": choice.api_key or None,
            "extra_headers": {},
        }
    return _validated(values)


def load_settings(configured: Mapping[str, Any], flags: Mapping[str, Any], cwd: Path) -> Settings:
    """Blocks. Flags that are None were not given."""
    settings = _validated(configured)
    if (choice := stored_choice()) and not any(map(os.environ.get, _OVERRIDING)):
        settings = _with_choice(settings, choice)
    given = {name: value for name, value in flags.items() if value is not None}
    model = given.pop("model", None)
    settings = _validated({**dict(settings), **_from_environment(), **given})
    settings = _choose(settings, model) if model else settings
    all_pins = read_pins()
    refuse_other_model(all_pins, model)
    settings = reduce(pinned, all_pins, settings)
    if settings.record:
        settings.record = str(cwd / os.path.expanduser(settings.record))
    if settings.model and settings.model.startswith("replay:") and settings.model != "replay:":
        settings.model = f"replay:{cwd / os.path.expanduser(settings.model.removeprefix('replay:'))}"
    return settings


def misspelt_tools(settings: Settings) -> list[str]:
    """A warning for each name that looks like a protection, and is none."""
    return [
        f"disabled_tools names {name}, which turns nothing off. The tools are: {', '.join(CAN_BE_DISABLED)}."
        for name in settings.disabled_tools
        if name not in CAN_BE_DISABLED
    ]


def check_model(settings: Settings) -> str:
    """The planner's name. Raises if the settings alone show that no run can work. Blocks."""
    pool = ModelPool(settings, headless=False)
    names = [pool.name(tier) for tier in ("planner", "executor", "light")]
    if any(name.partition(":")[0] == "local" for name in names) and (missing := missing_requirements()):
        raise AgentError(
            "model_setup",
            f"No hosted model is set up, and the embedded one needs {' and '.join(missing)}.",
            "Set ANTHROPIC_API_KEY or OPENAI_API_KEY, choose a model in the sidebar, "
            'or run `pip install ".[local]"` in the HDSP Agent checkout.',
        )
    return f"local:{default_model(settings.device)}" if names[0] == "local" else names[0]
