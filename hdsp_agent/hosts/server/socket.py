"""The WebSocket of one browser page."""

import contextlib
from typing import TYPE_CHECKING, Any

from jupyter_server.auth.decorator import ws_authenticated
from jupyter_server.base.handlers import JupyterHandler
from jupyter_server.base.websocket import WebSocketMixin
from tornado.websocket import WebSocketClosedError, WebSocketHandler

from hdsp_agent.hosts.server.handlers import RESOURCE, WRITE_CONTENTS, require

if TYPE_CHECKING:
    from hdsp_agent.hosts.server.tabs import Tab, Tabs

MAX_MESSAGE = 128 * 2**20


class TabSocket(WebSocketMixin, WebSocketHandler, JupyterHandler):
    auth_resource = RESOURCE
    _tabs: "Tabs"
    _tab: "Tab | None" = None

    @property
    def max_message_size(self) -> int:
        return MAX_MESSAGE

    @ws_authenticated
    async def get(self, *args: Any, **kwargs: Any) -> None:
        # A tab reports its notebooks' content, so it needs the right to write them.
        await require(self, ("write", RESOURCE), WRITE_CONTENTS)
        self._tabs = (await self.settings["hdsp_agent_app"].service()).tabs
        await super().get(*args, **kwargs)

    def open(self, *args: Any, **kwargs: Any) -> None:
        super().open(*args, **kwargs)
        self.set_nodelay(True)
        self._tab = self._tabs.connect(self._send)

    async def on_message(self, message: str | bytes) -> None:
        if self._tab:
            await self._tabs.receive(self._tab, message)

    def on_close(self) -> None:
        if self._tab:
            self._tabs.disconnect(self._tab)

    def _send(self, text: str) -> None:
        with contextlib.suppress(WebSocketClosedError):
            # Not awaited, so a slow page blocks nothing. A failed write shows as a closed socket.
            self.write_message(text).add_done_callback(lambda sent: sent.cancelled() or sent.exception())
