"""What is known about each provider before any request: its variables, address and default models."""

import os
from dataclasses import dataclass, field

from hdsp_agent.llm.model import Tier


@dataclass(frozen=True)
class Provider:
    key_variables: tuple[str, ...] = ()
    url_variable: str = ""
    url: str | None = None
    """None leaves the address to the SDK."""
    needs_key: bool = False
    tiers: dict[Tier, str] = field(default_factory=dict)
    window: int = 32_768
    """For a model that the price data does not list."""
    sees_images: bool = False

    def environment_key(self) -> str | None:
        return next(filter(None, (os.environ.get(name, "").strip() for name in self.key_variables)), None)

    def environment_url(self) -> str | None:
        return os.environ.get(self.url_variable, "").strip() or None


# With no model set, the first vendor here that has a key is used.
HOSTED = {
    "anthropic": Provider(
        key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        url_variable="ANTHROPIC_BASE_URL",
        needs_key=True,
        # Opus 5.6 costs the same, but refuses organisations that have turned data retention off.
        tiers={"planner": "claude-opus-5-5", "executor": "claude-sonnet-5-6", "light": "claude-haiku-5-5"},
        window=200_000,
        sees_images=True,
    ),
    "openai": Provider(
        key_variables=("OPENAI_API_KEY",),
        url_variable="OPENAI_BASE_URL",
        needs_key=True,
        tiers={"planner": "gpt-6.3-astra", "executor": "gpt-6.2-sol", "light": "gpt-6-luna"},
        window=128_000,
        sees_images=True,
    ),
    "gemini": Provider(
        key_variables=("GEMINI_API_KEY",),
        url_variable="GEMINI_BASE_URL",
        url="https://generativelanguage.googleapis.com/v1beta/openai/",
        needs_key=True,
        tiers={
            "planner": "gemini-3.8-flash",
            "executor": "gemini-3.8-flash",
            "light": "gemini-3.5-flash-lite",
        },
        window=1_000_000,
        sees_images=True,
    ),
    # Ollama cuts a longer prompt without an error, so assume its smallest default window.
    "ollama": Provider(url_variable="OLLAMA_HOST", url="localhost", window=4096),
    "compatible": Provider(),
}

# Bedrock and Vertex need no key: their SDK clients then use the cloud's usual credentials.
CLOUDS = {
    ("anthropic", "bedrock"): Provider(("AWS_BEARER_TOKEN_BEDROCK",), "ANTHROPIC_BEDROCK_BASE_URL"),
    ("anthropic", "vertex"): Provider((), "ANTHROPIC_VERTEX_BASE_URL"),
    ("anthropic", "azure"): Provider(
        ("ANTHROPIC_FOUNDRY_API_KEY",), "ANTHROPIC_FOUNDRY_BASE_URL", needs_key=True
    ),
    ("openai", "azure"): Provider(("AZURE_OPENAI_API_KEY",), "AZURE_OPENAI_ENDPOINT", needs_key=True),
}
