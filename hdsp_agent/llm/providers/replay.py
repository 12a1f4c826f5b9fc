"""Recorded replies."""

from hdsp_agent.llm.model import Model
from hdsp_agent.llm.providers.base import Provider, Target
from hdsp_agent.llm.recording import ReplayModel
from hdsp_agent.protocol.model_settings import ModelSettings


class ReplayProvider(Provider):
    def build(self, target: Target, settings: ModelSettings) -> Model:
        return ReplayModel(target.id)


PROVIDER = ReplayProvider(is_hosted=False)
