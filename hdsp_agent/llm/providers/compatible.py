"""Any server with the Chat Completions API, at `base_url`."""

from hdsp_agent.llm.model import ModelError
from hdsp_agent.llm.providers.base import Provider


class CompatibleProvider(Provider):
    def complete_url(self, url: str) -> str:
        if not url:
            hint = "Set HDSP_AGENT_BASE_URL to its address, which usually ends in /v1."
            raise ModelError("setup", "A `compatible:` model needs `base_url`.", hint)
        return url


PROVIDER = CompatibleProvider(other_secrets=("HDSP_AGENT_API_KEY",))
