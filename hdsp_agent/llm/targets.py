"""From settings to the model, address and key for a role. Nothing here imports an SDK or blocks."""

import re
from dataclasses import dataclass, field
from typing import TypeVar
from urllib.parse import urlsplit

from hdsp_agent.llm.model import ModelError, Tier
from hdsp_agent.llm.providers import CLOUDS, HOSTED, Provider
from hdsp_agent.protocol.model_settings import ModelSettings

SettingsT = TypeVar("SettingsT", bound=ModelSettings)
OLLAMA_PORT = 11434


@dataclass(frozen=True)
class Target:
    provider: str
    id: str
    base_url: str | None = field(default=None, repr=False)
    key: str | None = field(default=None, repr=False)
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    cloud: str | None = None

    @property
    def name(self) -> str:
        return f"{self.provider}:{self.id}" if self.id else self.provider


def spec_for(tier: Tier, settings: ModelSettings) -> str:
    own = {
        "planner": settings.planner_model,
        "executor": settings.executor_model,
        "light": settings.light_model,
    }
    if spec := own[tier] or settings.model:
        return spec
    if settings.cloud or ((settings.base_url or settings.api_key) and not _owner(settings)):
        message = "`base_url`, `api_key` or `cloud` is set, but `model` is not."
        raise ModelError("setup", message, "Set HDSP_AGENT_MODEL, for example to `compatible:ID`.")
    return _default_provider()


def resolve(spec: str, tier: Tier, settings: ModelSettings) -> Target:
    """A vendor's bare name stands for its default model in that role."""
    provider, model_id = _split(spec)
    if provider == "local" or (provider == "replay" and model_id):
        return Target(provider, model_id)
    if provider not in HOSTED:
        forms = ", ".join(f"`{name}:ID`" for name in [*HOSTED, "local"])
        raise ModelError("setup", f"`{spec}` names no model.", f"Write one of {forms} or `replay:FILE`.")
    cloud = settings.cloud if (provider, settings.cloud) in CLOUDS else None
    source = CLOUDS[provider, cloud] if cloud else HOSTED[provider]
    model_id = model_id or source.tiers.get(tier, "")
    if not model_id:
        raise ModelError("setup", f"`{spec}` has no default model here.", f"Write `{provider}:ID`.")
    owner = _owner(settings)
    base_url, key = _access(provider, source, settings if provider == owner else ModelSettings())
    base_url = _address(provider, cloud, base_url)
    headers = settings.extra_headers if provider == (owner or _default_provider()) else {}
    plain = tuple((name, value.get_secret_value().strip()) for name, value in headers.items())
    return Target(provider, model_id, base_url, key, plain, cloud)


def with_model(settings: SettingsT, spec: str) -> SettingsT:
    """Choose another model for one run. What was set to reach a different provider stays behind."""
    changed = settings.model_copy(update={"model": spec})
    if _owner(settings) in (None, _owner(changed)):
        return changed
    return changed.model_copy(update={"base_url": None, "api_key": None, "extra_headers": {}})


def _split(spec: str) -> tuple[str, str]:
    provider, _, model_id = spec.partition(":")
    return provider.strip().lower(), model_id.strip()


def _default_provider() -> str:
    return next((name for name, provider in HOSTED.items() if provider.environment_key()), "local")


def _owner(settings: ModelSettings) -> str | None:
    """The one provider that `base_url`, `api_key` and `extra_headers` belong to."""
    roles = (settings.planner_model, settings.executor_model, settings.light_model, settings.fallback_model)
    named = [_split(spec)[0] for spec in (settings.model, *roles) if spec]
    hosted = [provider for provider in named if provider in HOSTED]
    if not hosted:
        return named[0] if named else None
    # A compatible server has no other way to be given an address, and a vendor with its own key needs none.
    if settings.base_url and "compatible" in hosted:
        first = HOSTED[hosted[0]]
        if first.environment_key() or not (first.needs_key and settings.api_key):
            return "compatible"
    return hosted[0]


def _access(provider: str, source: Provider, settings: ModelSettings) -> tuple[str | None, str | None]:
    """The address and key. A key from the environment goes only to the address that belongs with it."""
    base_url = settings.base_url
    key = settings.api_key.get_secret_value().strip() if settings.api_key else None
    if not key and (key := source.environment_key()) and base_url:
        if not source.environment_url():
            raise ModelError(
                "setup",
                f"`base_url` is set, but {source.key_variables[0]} is never sent to that address.",
                f"Set `api_key` as well, or use {source.url_variable} instead of `base_url`.",
            )
        base_url = None
    if source.needs_key and not key:
        hint = f"Set {source.key_variables[0]} where Jupyter starts, or enter a key in the sidebar."
        raise ModelError("setup", f"There is no key for {provider}.", hint)
    if key and re.search(r"[^!-~]", key):
        message = f"The key for {provider} holds a space or a character that no key has."
        raise ModelError("setup", message, "Copy it again.")
    return base_url or source.environment_url() or source.url, key


def _address(provider: str, cloud: str | None, base_url: str | None) -> str | None:
    azure_openai = (provider, cloud) == ("openai", "azure")
    if base_url is None:
        if azure_openai:
            raise ModelError("setup", "Azure needs your resource's address.", "Set AZURE_OPENAI_ENDPOINT.")
        if provider == "compatible":
            hint = "Set HDSP_AGENT_BASE_URL to its address, which usually ends in /v1."
            raise ModelError("setup", "A `compatible:` model needs `base_url`.", hint)
        return None
    url = base_url.strip().rstrip("/")
    if provider == "ollama" and "://" not in url:
        url = f"http://{url}" if re.search(r":\d+", url) else f"http://{url}:{OLLAMA_PORT}"
    if not _is_http(url):
        raise ModelError(
            "setup", f"The address of {provider} is not a URL.", "Write it as https://HOST/PATH."
        )
    if not urlsplit(url).path:
        return url + ("/openai/v1" if azure_openai else "/v1" if provider == "ollama" else "")
    # Anthropic's SDK adds the version itself.
    return url.removesuffix("/v1") if provider == "anthropic" and not cloud else url


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
