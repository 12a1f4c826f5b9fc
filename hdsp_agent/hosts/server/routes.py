"""Every route, under `{base_url}hdsp-agent/v1/`."""

from typing import Any

from hdsp_agent.hosts.server import handlers
from hdsp_agent.hosts.server.base import NoSuchRoute
from hdsp_agent.hosts.server.kernel_handlers import LinkHandler, OpenLinkHandler
from hdsp_agent.hosts.server.socket import TabSocket

PREFIX = "/hdsp-agent/v1/"
_RUN = r"runs/([^/]+)"

PUBLIC: dict[str, type] = {
    "status": handlers.StatusHandler,
    "runs": handlers.RunsHandler,
    _RUN: handlers.RunHandler,
    f"{_RUN}/events": handlers.EventsHandler,
    f"{_RUN}/commands": handlers.CommandsHandler,
    "edits": handlers.EditsHandler,
}
INTERNAL: dict[str, type] = {
    f"{_RUN}/plan": handlers.PlanHandler,
    f"{_RUN}/sent": handlers.SentHandler,
    "model": handlers.ModelHandler,
    "model/test": handlers.ModelTestHandler,
    "reset": handlers.ResetHandler,
    "mentions": handlers.MentionsHandler,
    "clicks": handlers.ClicksHandler,
    "prompts/markdown": handlers.PromptsHandler,
    "tab": TabSocket,
    "kernel/open": OpenLinkHandler,
    r"kernel/(\w+)/(poll|report|say|interrupted|detach)": LinkHandler,
}


def routes() -> list[tuple[str, Any]]:
    return [(PREFIX + path, handler) for path, handler in (PUBLIC | INTERNAL | {".*": NoSuchRoute}).items()]
