"""The routes that a blocked magic calls. It has no login, only the link secret, which approves nothing."""

import secrets

from jupyter_server.auth.decorator import allow_unauthenticated
from tornado import web

from hdsp_agent.hosts.server.base import Handler

SECRET_HEADER = "X-Hdsp-Link"


class KernelHandler(Handler):
    def check_xsrf_cookie(self) -> None:
        """A page from another site cannot know the secret, so the secret does this job."""

    def require_secret(self) -> None:
        given = self.request.headers.get(SECRET_HEADER, "").encode(errors="replace")
        if not secrets.compare_digest(given, self.settings["hdsp_agent_app"].link_secret.encode()):
            raise web.HTTPError(403, "This route is for kernels that this server started.")


class OpenLinkHandler(KernelHandler):
    @allow_unauthenticated
    async def post(self) -> None:
        self.require_secret()
        service = await self.service()
        from hdsp_agent.protocol.link import Open

        self.reply(await service.open_link(self.body(Open)))


class LinkHandler(KernelHandler):
    @allow_unauthenticated
    async def post(self, link_id: str, verb: str) -> None:
        self.require_secret()
        link = (await self.service()).links.get(link_id)
        self.reply(await link.handle(verb, self.request.body))
