"""The secrets that reach a model's server, so that they can be kept out of everything else."""

import os
import re

from hdsp_agent.llm.providers import CLOUDS, HOSTED
from hdsp_agent.protocol.model_settings import ModelSettings

OTHER_VARIABLES = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "GOOGLE_API_KEY", "HDSP_AGENT_API_KEY")
SECRET_HEADER = re.compile(r"auth|key|token|secret|cookie|password", re.IGNORECASE)
URL_PASSWORD = re.compile(r"://[^/:@]*:([^/]+)@")
# A shorter one is a placeholder such as `ollama` or `none`, and masking it would mangle ordinary text.
SHORTEST_KEY = 8


def provider_keys(settings: ModelSettings) -> list[str]:
    """Longest first, since one key may contain another."""
    variables = [name for each in [*HOSTED.values(), *CLOUDS.values()] for name in each.key_variables]
    values = [os.environ.get(name, "") for name in [*variables, *OTHER_VARIABLES]]
    if settings.api_key:
        values.append(settings.api_key.get_secret_value())
    for name, value in settings.extra_headers.items():
        if SECRET_HEADER.search(name):
            values.append(re.sub(r"^(Bearer|Basic) ", "", value.get_secret_value()))
    values += URL_PASSWORD.findall(settings.base_url or "") + URL_PASSWORD.findall(settings.proxy or "")
    keys = {value.strip() for value in values if len(value.strip()) >= SHORTEST_KEY}
    return sorted(keys, key=lambda key: (-len(key), key))


def hide_keys(text: str, settings: ModelSettings) -> str:
    for key in provider_keys(settings):
        text = text.replace(key, "[key]")
    return text
