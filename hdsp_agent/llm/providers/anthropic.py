"""Anthropic, directly or through Bedrock, Vertex or Azure."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from hdsp_agent.llm.model import Model, ModelError
from hdsp_agent.llm.providers.base import Provider, Target
from hdsp_agent.protocol.model_settings import ModelSettings


@dataclass(frozen=True, eq=False)
class AnthropicProvider(Provider):
    price_list: str | None = "anthropic"
    window: int = 200_000
    supports_images: bool = True
    cloud: str = ""

    def complete_url(self, url: str) -> str:
        return url if self.cloud else url.removesuffix("/v1")  # The SDK adds the version itself.

    def build(self, target: Target, settings: ModelSettings) -> Model:
        from hdsp_agent.llm.hosted.messages import MessagesAdapter

        return MessagesAdapter(target, settings)

    def sdk_client(self, target: Target, options: dict[str, Any]) -> tuple[Any, Any]:
        import anthropic

        client: Any
        if self.cloud == "bedrock":
            self._require("botocore")
            client = anthropic.AsyncAnthropicBedrock(api_key=target.key, **options)
        elif self.cloud == "vertex":
            if not target.key:
                self._require("google.auth")
            client = anthropic.AsyncAnthropicVertex(access_token=target.key, **options)
        elif self.cloud == "azure":
            client = anthropic.AsyncAnthropicFoundry(api_key=target.key, **options)
        else:
            client = anthropic.AsyncAnthropic(api_key=target.key, **options)
        return client, anthropic.AsyncStream[object]

    def _require(self, module: str) -> None:
        if not (find_spec(module.partition(".")[0]) and find_spec(module)):
            message = f"The libraries for {self.cloud.title()} are not installed."
            raise ModelError("setup", message, f"Run `pip install 'anthropic[{self.cloud}]'`.")


PROVIDER = AnthropicProvider(
    key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    url_variable="ANTHROPIC_BASE_URL",
    other_secrets=("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    needs_key=True,
    # Opus 5.6 costs the same, but refuses organisations that have turned data retention off.
    tiers={"planner": "claude-opus-5-5", "executor": "claude-sonnet-5-6", "light": "claude-haiku-5-5"},
    # Bedrock and Vertex need no key: their SDK clients then use the cloud's usual credentials.
    clouds={
        "bedrock": AnthropicProvider(
            ("AWS_BEARER_TOKEN_BEDROCK",), "ANTHROPIC_BEDROCK_BASE_URL", price_list="aws", cloud="bedrock"
        ),
        "vertex": AnthropicProvider((), "ANTHROPIC_VERTEX_BASE_URL", price_list="google", cloud="vertex"),
        "azure": AnthropicProvider(
            ("ANTHROPIC_FOUNDRY_API_KEY",), "ANTHROPIC_FOUNDRY_BASE_URL", needs_key=True, cloud="azure"
        ),
    },
)
