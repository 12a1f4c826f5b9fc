"""Models behind an HTTP API: one adapter for each wire format, over the vendors' SDKs.

Imports the rest of `llm` and `protocol`. Import it off the event loop.
"""

from hdsp_agent.llm.hosted.adapter import Adapter
from hdsp_agent.llm.hosted.chat import Chat
from hdsp_agent.llm.hosted.messages import Messages
from hdsp_agent.llm.hosted.responses import Responses
from hdsp_agent.llm.targets import Target
from hdsp_agent.protocol.model_settings import ModelSettings

ADAPTERS: dict[str, type[Adapter]] = {"anthropic": Messages, "openai": Responses}


def hosted_model(target: Target, settings: ModelSettings) -> Adapter:
    """Blocks for seconds while the SDK is imported."""
    return ADAPTERS.get(target.provider, Chat)(target, settings)
