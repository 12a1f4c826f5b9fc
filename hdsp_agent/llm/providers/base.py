"""What a provider declares. The defaults describe a server with OpenAI's Chat Completions API."""

import os
from dataclasses import dataclass, field
from typing import Any

from hdsp_agent.llm.model import Model, Tier
from hdsp_agent.protocol.model_settings import ModelSettings


@dataclass(frozen=True)
class Target:
    """One model, with the address and the key that reach it."""

    provider: "Provider" = field(repr=False)
    name: str
    """As `provider:id`."""
    id: str
    base_url: str | None = field(default=None, repr=False)
    key: str | None = field(default=None, repr=False)
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)


@dataclass(frozen=True, eq=False)
class Provider:
    key_variables: tuple[str, ...] = ()
    url_variable: str = ""
    url: str | None = None
    """None leaves the address to the SDK."""
    other_secrets: tuple[str, ...] = ()
    """Further variables whose values are masked."""
    needs_key: bool = False
    tiers: dict[Tier, str] = field(default_factory=dict)
    price_list: str | None = None
    """Its id in genai-prices."""
    window: int = 32_768
    """For a model that the price data does not list."""
    supports_images: bool = False
    truncation_hint: str = ""
    """What to do, if its server cuts a long prompt without an error."""
    clouds: dict[str, "Provider"] = field(default_factory=dict)
    is_hosted: bool = True
    """If false, it has no key, address or cost."""

    def environment_key(self) -> str | None:
        return next(filter(None, (os.environ.get(name, "").strip() for name in self.key_variables)), None)

    def environment_url(self) -> str | None:
        return os.environ.get(self.url_variable, "").strip() or None

    def complete_url(self, url: str) -> str:
        """The address as the SDK needs it. `url` is "" if none is set. May raise `ModelError`."""
        return url

    def build(self, target: Target, settings: ModelSettings) -> Model:
        """Blocks while the SDK is imported. The model opens no connection until its first request."""
        from hdsp_agent.llm.hosted.chat import ChatAdapter

        return ChatAdapter(target, settings)

    def sdk_client(self, target: Target, options: dict[str, Any]) -> tuple[Any, Any]:
        """The SDK's client, and its class for a stream of plain objects."""
        import openai

        # The SDK refuses an empty key, and would take OPENAI_API_KEY in place of a missing one.
        key = target.key or "none"
        # It also sends the headers that the environment sets for OpenAI to every server.
        custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
        names = [
            *(line.partition(":")[0].strip() for line in custom),
            "OpenAI-Organization",
            "OpenAI-Project",
        ]
        omitted = {n: f"Bearer {key}" if n.lower() == "authorization" else openai.omit for n in names if n}
        options = options | {"default_headers": omitted | options["default_headers"]}
        return openai.AsyncOpenAI(api_key=key, **options), openai.AsyncStream[object]
