"""The SDK clients, set up for a company's proxy, certificates and cloud. Building one blocks."""

import os
import ssl
from collections.abc import AsyncGenerator
from importlib.util import find_spec
from typing import Any

import httpx2

from hdsp_agent.llm.keys import hide_keys
from hdsp_agent.llm.model import ModelError
from hdsp_agent.llm.targets import Target
from hdsp_agent.protocol.model_settings import ModelSettings

# A model may think, or a CPU may read the prompt, for minutes before the first byte.
TIMEOUT = httpx2.Timeout(600, connect=10)


class Client:
    """Posts a body and yields its events as plain data: the SDKs' helpers hide cut and fused calls."""

    def __init__(self, target: Target, settings: ModelSettings) -> None:
        build = _anthropic if target.provider == "anthropic" else _openai
        # Reuse saves only a TLS handshake, and llama.cpp hangs up after a stream without saying so.
        plain = (target.base_url or "").startswith("http:")
        limits = httpx2.Limits(max_keepalive_connections=0 if plain else None)
        try:
            http = httpx2.AsyncClient(verify=_trust(settings), proxy=settings.proxy or None, limits=limits)
            options = {"base_url": target.base_url, "http_client": http, "timeout": TIMEOUT, "max_retries": 0}
            self._sdk, self._stream_class = build(target, options)
        except ModelError:
            raise
        except Exception as error:
            message = hide_keys(f"{target.name} cannot be set up: {error}", settings)
            raise ModelError("setup", message, "Check `proxy`, `cloud` and the server's address.") from None
        self._name = target.name

    async def events(self, path: str, body: dict[str, Any]) -> AsyncGenerator[dict[str, Any], None]:
        stream = await self._sdk.post(
            path, body=body, cast_to=object, stream=True, stream_cls=self._stream_class
        )
        async with stream:
            kind = stream.response.headers.get("content-type", "").partition(";")[0]
            if kind == "text/html":
                message = f"{self._name} answered with a web page."
                raise ModelError("setup", message, "Check the server's address, and any proxy's login.")
            async for event in stream:
                if isinstance(event, dict):
                    yield event

    async def fetch(self, url: str) -> dict[str, Any]:
        """A JSON object from the same server, or an empty one if it has none to give."""
        try:
            found = await self._sdk.get(url, cast_to=object, options={"timeout": 10})
        except Exception:
            return {}
        return found if isinstance(found, dict) else {}

    async def close(self) -> None:
        await self._sdk.close()


def _trust(settings: ModelSettings) -> ssl.SSLContext:
    context = httpx2.create_ssl_context()
    if settings.ca_bundle:
        try:
            context.load_verify_locations(os.path.expanduser(settings.ca_bundle))
        except OSError as error:
            message = f"`ca_bundle` cannot be read from {settings.ca_bundle}: {error.strerror}."
            raise ModelError("setup", message, "Point it at a PEM file of certificates.") from None
    return context


def _anthropic(target: Target, options: dict[str, Any]) -> tuple[Any, Any]:
    import anthropic

    options["default_headers"] = dict(target.headers)
    client: Any
    if target.cloud == "bedrock":
        _require("botocore", "bedrock")
        client = anthropic.AsyncAnthropicBedrock(api_key=target.key, **options)
    elif target.cloud == "vertex":
        if not target.key:
            _require("google.auth", "vertex")
        client = anthropic.AsyncAnthropicVertex(access_token=target.key, **options)
    elif target.cloud == "azure":
        client = anthropic.AsyncAnthropicFoundry(api_key=target.key, **options)
    else:
        client = anthropic.AsyncAnthropic(api_key=target.key, **options)
    return client, anthropic.AsyncStream[object]


def _openai(target: Target, options: dict[str, Any]) -> tuple[Any, Any]:
    import openai

    # The SDK refuses an empty key, and would take OPENAI_API_KEY in place of a missing one.
    key = target.key or "none"
    headers: dict[str, Any] = {}
    if target.provider != "openai":
        # It also sends what the environment holds for OpenAI to whichever server it talks to.
        custom = [
            line.partition(":")[0].strip()
            for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
        ]
        for name in filter(None, [*custom, "OpenAI-Organization", "OpenAI-Project"]):
            headers[name] = f"Bearer {key}" if name.lower() == "authorization" else openai.omit
    client = openai.AsyncOpenAI(api_key=key, default_headers=headers | dict(target.headers), **options)
    return client, openai.AsyncStream[object]


def _require(module: str, extra: str) -> None:
    if not (find_spec(module.partition(".")[0]) and find_spec(module)):
        message = f"The libraries for {extra.title()} are not installed."
        raise ModelError("setup", message, f"Run `pip install 'anthropic[{extra}]'`.")
