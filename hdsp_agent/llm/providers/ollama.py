"""An Ollama server."""

import re
from urllib.parse import urlsplit

from hdsp_agent.llm.providers.base import Provider


class OllamaProvider(Provider):
    def complete_url(self, url: str) -> str:
        if "://" not in url:
            url = f"http://{url}" if re.search(r":\d+", url) else f"http://{url}:11434"
        return url if urlsplit(url).path else f"{url}/v1"


PROVIDER = OllamaProvider(
    url_variable="OLLAMA_HOST",
    url="localhost",
    window=4096,  # Its smallest default.
    truncation_hint="Raise OLLAMA_CONTEXT_LENGTH on its server, and set `context_window` to match.",
)
