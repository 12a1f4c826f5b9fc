"""The sidebar's model set-up."""

import asyncio

from hdsp_agent import __version__
from hdsp_agent.files.masking import Masker
from hdsp_agent.llm.device import detect_device
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.settings import Settings
from hdsp_agent.protocol.tabs import ModelChoice, ServerStatus
from hdsp_agent.runs.config import check_model, load_settings, store_choice, stored_choice
from hdsp_agent.runs.connection import test_connection
from hdsp_agent.runs.hosted import Host


class ModelSetup:
    def __init__(self, host: Host) -> None:
        self._host = host

    async def status(self) -> ServerStatus:
        return await asyncio.to_thread(self._status)

    async def choose(self, choice: ModelChoice) -> ServerStatus:
        await asyncio.to_thread(store_choice, choice, self._host.configured)
        return await self.status()

    async def test(self) -> str:
        return await test_connection(await asyncio.to_thread(self._settings), lambda _: None)

    def _settings(self) -> Settings:
        return load_settings(self._host.configured, {}, self._host.root)

    def _status(self) -> ServerStatus:
        choice = stored_choice()
        status = ServerStatus(version=__version__, has_stored_key=bool(choice and choice.api_key))
        try:
            settings = self._settings()
            status.model, status.share_data = settings.model or "", settings.share_data
            status.base_url = Masker().mask(settings.base_url or "")
            status.compute_backend = detect_device(settings.device)
            status.model = check_model(settings)
        except AgentError as error:
            status.problem = error.problem
        return status
