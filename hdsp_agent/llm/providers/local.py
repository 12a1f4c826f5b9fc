"""The embedded model."""

from hdsp_agent.llm.model import Model
from hdsp_agent.llm.providers.base import Provider, Target
from hdsp_agent.protocol.model_settings import ModelSettings


class LocalProvider(Provider):
    def build(self, target: Target, settings: ModelSettings) -> Model:
        from hdsp_agent.llm.local import local_model

        return local_model(target.id or None, device=settings.device, context_window=settings.context_window)


PROVIDER = LocalProvider(is_hosted=False)
