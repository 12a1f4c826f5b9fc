"""OpenAI, directly or through Azure."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from hdsp_agent.llm.model import Model, ModelError
from hdsp_agent.llm.providers.base import Provider, Target
from hdsp_agent.protocol.model_settings import ModelSettings


@dataclass(frozen=True, eq=False)
class OpenAIProvider(Provider):
    needs_key: bool = True
    price_list: str | None = "openai"
    window: int = 128_000
    supports_images: bool = True

    def build(self, target: Target, settings: ModelSettings) -> Model:
        from hdsp_agent.llm.hosted.responses import ResponsesAdapter

        return ResponsesAdapter(target, settings)

    def sdk_client(self, target: Target, options: dict[str, Any]) -> tuple[Any, Any]:
        import openai

        return openai.AsyncOpenAI(api_key=target.key, **options), openai.AsyncStream[object]


class AzureOpenAIProvider(OpenAIProvider):
    def complete_url(self, url: str) -> str:
        if not url:
            raise ModelError("setup", "Azure needs your resource's address.", "Set AZURE_OPENAI_ENDPOINT.")
        return url if urlsplit(url).path else f"{url}/openai/v1"


PROVIDER = OpenAIProvider(
    key_variables=("OPENAI_API_KEY",),
    url_variable="OPENAI_BASE_URL",
    tiers={"planner": "gpt-6.3-astra", "executor": "gpt-6.2-sol", "light": "gpt-6-luna"},
    clouds={"azure": AzureOpenAIProvider(("AZURE_OPENAI_API_KEY",), "AZURE_OPENAI_ENDPOINT")},
)
