"""How the magic reaches the server that started its kernel."""

import http.client
import json
import os
import socket
import ssl
from contextlib import closing
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote, urlsplit

from hdsp_agent.protocol.base import AgentError, Data

TIMEOUT_SECONDS = 120


class Channel(Protocol):
    def call(self, route: str, body: Data) -> bytes:
        """`route` is `open` or `LINK/VERB`. Safe to call from any thread."""


def encode(body: Data) -> bytes:
    """A cell may print a lone surrogate, which pydantic would refuse to write."""
    return json.dumps(body.model_dump(), ensure_ascii=False, default=str).encode(errors="replace")


class _UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: str) -> None:
        super().__init__("localhost", timeout=TIMEOUT_SECONDS)
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(TIMEOUT_SECONDS)
        self.sock.connect(self._path)


class ServerChannel:
    """`http.client` ignores proxy variables, so the secret goes to the server and nowhere else."""

    def __init__(self, url: str, secret: str, certfile: str = "") -> None:
        self._url, self._secret, self._certfile = urlsplit(url), secret, certfile

    @classmethod
    def find(cls) -> "ServerChannel | None":
        try:
            return cls(**json.loads(Path(os.environ["HDSP_AGENT_LINK"]).read_bytes()))
        except (KeyError, OSError, ValueError, TypeError):
            return None

    def call(self, route: str, body: Data) -> bytes:
        path = f"{self._url.path.rstrip('/')}/hdsp-agent/v1/kernel/{route}"
        headers = {"X-Hdsp-Link": self._secret, "Content-Type": "application/json"}
        try:
            with closing(self._connect()) as connection:
                connection.request("POST", path, encode(body), headers)
                response = connection.getresponse()
                reply = response.read()
        except (OSError, http.client.HTTPException) as error:
            hint = "If it has been restarted, open the sidebar: the run is waiting there."
            raise AgentError("unreachable", f"Cannot reach the Jupyter server: {error}.", hint) from None
        if response.status != 200:
            raise _error_from(response.status, reply)
        return reply

    def _connect(self) -> http.client.HTTPConnection:
        url = self._url
        if url.scheme == "http+unix":
            return _UnixConnection(unquote(url.netloc))
        if url.scheme != "https":
            return http.client.HTTPConnection(url.netloc, timeout=TIMEOUT_SECONDS)
        # The server's own certificate is pinned, whatever names it holds.
        context = ssl.create_default_context(cafile=self._certfile or None)
        context.check_hostname = not self._certfile
        context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
        return http.client.HTTPSConnection(url.netloc, timeout=TIMEOUT_SECONDS, context=context)


def _error_from(status: int, reply: bytes) -> AgentError:
    try:
        problem = json.loads(reply)
        return AgentError(problem["code"], problem["message"], problem["hint"])
    except (ValueError, KeyError, TypeError):
        return AgentError("unreachable", f"The Jupyter server answered {status}.", "Run `hdsp-agent doctor`.")
