"""What all handlers share: the service, JSON bodies within limits, and errors as JSON."""

import json
from http.client import responses
from typing import TYPE_CHECKING, Any, TypeVar

from jupyter_server.base.handlers import APIHandler
from tornado import web

if TYPE_CHECKING:
    from pydantic import BaseModel

    from hdsp_agent.hosts.server.service import Service

M = TypeVar("M", bound="BaseModel")

RESOURCE = "hdsp_agent"
MAX_BODY = 8 * 2**20
MAX_NOTEBOOK = 128 * 2**20
STATUS_OF_CODE = {
    "forbidden": 403,
    "pinned": 403,
    "not_found": 404,
    "stale": 409,
    "stale_file": 409,
    "busy": 409,
    "blocked": 409,
    "in_use": 409,
    "undo_conflict": 409,
    "nothing_to_undo": 409,
    "newer_log": 409,
    "too_large": 413,
    "too_many_runs": 429,
    "storage": 507,
}
_HINTS = {
    403: "Log in, and send your token or the XSRF header.",
    404: "See docs/api.md for the routes.",
    405: "See docs/api.md for each route's methods.",
}


def _expected(error: BaseException | None) -> Any:
    from hdsp_agent.protocol.base import AgentError

    return error if isinstance(error, AgentError) else None


class Handler(APIHandler):
    auth_resource = RESOURCE

    async def service(self) -> "Service":
        service: Service = await self.settings["hdsp_agent_app"].service()
        return service

    @property
    def username(self) -> str:
        return str(self.current_user.username)

    def body(self, model: type[M], limit: int = MAX_BODY) -> M:
        from pydantic import ValidationError

        from hdsp_agent.protocol.base import AgentError, explain

        if len(self.request.body) > limit:
            raise AgentError("too_large", f"The request is over {limit // 2**20} MiB.", "Send less.")
        try:
            return model.model_validate_json(self.request.body or b"{}")
        except ValidationError as error:
            raise AgentError("bad_request", f"Bad request: {explain(error)}.", "See docs/api.md.") from None

    def reply(self, data: "BaseModel | list[Any] | dict[str, Any]") -> None:
        from pydantic_core import to_json

        self.finish(to_json(data))

    async def require(self, action: str, resource: str) -> None:
        """A run acts on contents and kernels, so leave to use this extension is not enough."""
        from jupyter_core.utils import ensure_async

        if not await ensure_async(self.authorizer.is_authorized(self, self.current_user, action, resource)):
            raise web.HTTPError(403, f"You may not {action} {resource} on this server.")

    def log_exception(self, typ: Any, value: Any, tb: Any) -> None:
        if not _expected(value):
            super().log_exception(typ, value, tb)

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        error = kwargs.get("exc_info", (None, None))[1]
        if expected := _expected(error):
            self.set_status(STATUS_OF_CODE.get(expected.code, 400))
            problem = expected.problem.model_dump()
        else:
            name = responses.get(status_code, "Error")
            said = (
                error.log_message % error.args
                if isinstance(error, web.HTTPError) and error.log_message
                else ""
            )
            hint = _HINTS.get(status_code, "The server's log has more." if status_code >= 500 else "")
            problem = {"code": name.lower().replace(" ", "_"), "message": said or name, "hint": hint}
        self.finish(json.dumps(problem))


class NoSuchRoute(Handler):
    @web.authenticated
    def get(self) -> None:
        raise web.HTTPError(404, "There is no such route.")

    post = put = patch = delete = get
