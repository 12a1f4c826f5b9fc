"""One module for each provider in `protocol.model_settings.PROVIDERS`. Each defines `PROVIDER`.

They are imported on the event loop, so each imports its SDK and adapter inside the methods that use them.
"""

import importlib

from hdsp_agent.llm.providers.base import Provider
from hdsp_agent.protocol.model_settings import PROVIDERS


def find_provider(name: str, cloud: str | None = None) -> Provider:
    """The provider's variant for `cloud`, if it has one."""
    provider: Provider = importlib.import_module(f"{__name__}.{name}").PROVIDER
    return provider.clouds.get(cloud or "", provider)


def hosted_providers() -> dict[str, Provider]:
    return {name: provider for name in PROVIDERS if (provider := find_provider(name)).is_hosted}
