"""Thin handlers for a logged-in user. Their imports are deferred, to keep the server's start quick."""

import asyncio
from contextlib import aclosing, suppress

from jupyter_server.auth.decorator import authorized
from tornado import web
from tornado.iostream import StreamClosedError

from hdsp_agent.hosts.server.base import MAX_NOTEBOOK, Handler


class ActingHandler(Handler):
    async def require_rights_to_act(self) -> None:
        await self.require("execute", "kernels")
        await self.require("write", "contents")


class StatusHandler(ActingHandler):
    @web.authenticated
    @authorized
    async def get(self) -> None:
        status = await (await self.service()).setup.status()
        try:
            await self.require("write", self.auth_resource)
            await self.require_rights_to_act()
        except web.HTTPError:
            from hdsp_agent.protocol.base import Problem

            message = "You may only read on this server, so the agent cannot work for you."
            status.problem = Problem(code="read_only", message=message, hint="Ask its administrator.")
        self.reply(status)


class RunsHandler(ActingHandler):
    @web.authenticated
    @authorized
    async def get(self) -> None:
        await self.require("read", "contents")
        self.reply(await (await self.service()).results())

    @web.authenticated
    @authorized
    async def post(self) -> None:
        await self.require_rights_to_act()
        service = await self.service()
        from hdsp_agent.protocol.commands import RunRequest
        from hdsp_agent.protocol.requests import RunCreated

        self.reply(RunCreated(run_id=await service.start_run(self.body(RunRequest), self.username)))


class RunHandler(Handler):
    @web.authenticated
    @authorized
    async def get(self, run_id: str) -> None:
        await self.require("read", "contents")
        self.reply((await (await self.service()).find(run_id)).view())


class CommandsHandler(ActingHandler):
    @web.authenticated
    @authorized
    async def post(self, run_id: str) -> None:
        await self.require_rights_to_act()
        service = await self.service()
        from hdsp_agent.protocol.commands import Command

        hosted = await service.find(run_id)
        await service.command(hosted, self.body(Command), self.username)
        self.reply(hosted.view())


class EventsHandler(Handler):
    @web.authenticated
    @authorized
    async def get(self, run_id: str) -> None:
        await self.require("read", "contents")
        service = await self.service()
        stream = await service.events(run_id, self.request.headers.get("Last-Event-ID", "0"))
        self.set_header("Content-Type", "text/event-stream")
        self.set_header("Cache-Control", "no-cache")
        self.set_header("X-Accel-Buffering", "no")
        with suppress(StreamClosedError):
            async with aclosing(stream):
                async for chunk in stream:
                    self.write(chunk)
                    await self.flush()
            self.finish(set_content_type="text/event-stream")


class EditsHandler(Handler):
    @web.authenticated
    @authorized
    async def post(self) -> None:
        await self.require("write", "contents")
        service = await self.service()
        from hdsp_agent.protocol.requests import EditRequest

        self.reply(await service.edit(self.body(EditRequest)))


class PlanHandler(Handler):
    @web.authenticated
    @authorized
    async def get(self, run_id: str) -> None:
        await self.require("read", "contents")
        self.reply({"markdown": await (await self.service()).plan_markdown(run_id)})


class SentHandler(Handler):
    @web.authenticated
    @authorized
    async def get(self, run_id: str) -> None:
        await self.require("read", "contents")
        self.reply({"text": await (await self.service()).transcript(run_id)})


class ModelHandler(ActingHandler):
    @web.authenticated
    @authorized
    async def put(self) -> None:
        await self.require_rights_to_act()
        service = await self.service()
        from hdsp_agent.protocol.tabs import ModelChoice

        self.reply(await service.setup.choose(self.body(ModelChoice)))


class ModelTestHandler(ActingHandler):
    @web.authenticated
    @authorized
    async def post(self) -> None:
        await self.require_rights_to_act()
        self.reply({"ok": True, "model": await (await self.service()).setup.test()})


class ResetHandler(ActingHandler):
    @web.authenticated
    @authorized
    async def post(self) -> None:
        await self.require_rights_to_act()
        service = await self.service()
        from hdsp_agent.protocol.requests import ResetRequest

        await service.reset(self.body(ResetRequest).notebook)
        self.reply({})


class MentionsHandler(Handler):
    @web.authenticated
    @authorized
    async def get(self) -> None:
        await self.require("execute", "kernels")
        await self.require("read", "contents")
        self.reply(await (await self.service()).mentions(self.get_query_argument("notebook")))


class ClicksHandler(ActingHandler):
    @web.authenticated
    @authorized
    async def post(self) -> None:
        await self.require_rights_to_act()
        service = await self.service()
        from hdsp_agent.protocol.tabs import Click

        await service.click(self.body(Click), self.username)
        self.reply({})


class PromptsHandler(Handler):
    @web.authenticated
    @authorized
    async def post(self) -> None:
        await self.service()  # which does the slow imports off the event loop
        from hdsp_agent.hosts.server.documents import without_prompts
        from hdsp_agent.protocol.requests import RawCells

        cells = await asyncio.to_thread(lambda: without_prompts(self.body(RawCells, MAX_NOTEBOOK)))
        self.reply({"cells": cells})
