"""The HTTP side: a thread, an ephemeral loopback port, and a record of what arrived."""

import json
import select
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.model_server import rules, streams
from tests.support.model_server.replies import Events, Failure, fail

BEDROCK = "/invoke-with-response-stream"
FORMATS = {
    "/messages": (rules.check_messages, streams.messages_stream),
    ":streamRawPredict": (rules.check_messages, streams.messages_stream),
    BEDROCK: (rules.check_messages, streams.messages_stream),
    "/responses": (rules.check_responses, streams.responses_stream),
    "/chat/completions": (rules.check_chat, streams.chat_stream),
}
MODELS = {
    "anthropic": "claude-sonnet-5-6",
    "openai": "gpt-6.2-sol",
    "compatible": "scripted",
    "ollama": "scripted",
    "gemini": "gemini-3-flash-preview",
}
ERROR_TYPES = {
    401: "authentication_error",
    429: "rate_limit_error",
    500: "api_error",
    529: "overloaded_error",
}


class ModelServer:
    """`requests`, `sizes`, `headers` and `paths` have one entry for each request, refused or not."""

    key = "sk-scripted-0123456789abcdefghij"

    def __init__(self, tls=None):
        self.requests, self.sizes, self.headers, self.paths, self.violations = [], [], [], [], []
        self.hanging = threading.Event()
        """Set while a `hang()` waits for its client to leave."""
        self.pages = {}
        """What a GET answers, by path."""
        self.closing = threading.Event()
        self._script = deque()
        self._lock = threading.RLock()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    def script(self, *replies):
        """Append replies. A function is given the request's body, and returns a reply."""
        self._script.extend(replies)

    @property
    def remaining(self):
        return len(self._script)

    def reset(self):
        with self._lock:
            for kept in (self._script, self.requests, self.sizes, self.headers, self.paths, self.violations):
                kept.clear()

    def settings(self, provider="compatible"):
        base_url = self.url if provider == "anthropic" else f"{self.url}/v1"
        return {"model": f"{provider}:{MODELS[provider]}", "base_url": base_url, "api_key": self.key}

    def env(self, provider="compatible"):
        """The vendors are reached through their own variables, the others through the product's."""
        settings = self.settings(provider)
        prefix = provider.upper() if provider in ("anthropic", "openai") else "HDSP_AGENT"
        return {
            "HDSP_AGENT_MODEL": settings["model"],
            f"{prefix}_BASE_URL": settings["base_url"],
            f"{prefix}_API_KEY": self.key,
        }

    def answer(self, path, headers, raw, check):
        body = json.loads(raw)
        with self._lock:
            self.requests.append(body)
            self.sizes.append(len(raw))
            self.headers.append(headers)
            self.paths.append(path)
            offered = headers.get("authorization", "").removeprefix("Bearer ")
            if self.key not in (offered, headers.get("api-key"), headers.get("x-api-key")):
                self.violations.append("Wrong key")
                return body, fail(401, f"Incorrect API key provided: {offered}", code="invalid_api_key")
            try:
                rules.require(
                    body.get("stream") is True or path.endswith(BEDROCK), "Only streaming is scripted"
                )
                check(body)
            except (rules.Violation, KeyError, TypeError) as error:
                self.violations.append(repr(error))
                return body, fail(400, str(error))
            reply = self._script.popleft() if self._script else fail(400, "The script has no reply left.")
        return body, reply(body) if callable(reply) else reply


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        page = self.server.owner.pages.get(self.path)
        self.send_json(fail(200, body=page) if page else fail(404, f"No route {self.path}"))

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["content-length"]))
        path = self.path.partition("?")[0]
        known = [FORMATS[ending] for ending in FORMATS if path.endswith(ending)]
        if not known:
            return self.send_json(fail(404, f"No route {path}"))
        check, render = known[0]
        headers = {name.lower(): value for name, value in self.headers.items()}
        body, reply = self.server.owner.answer(path, headers, raw, check)
        try:
            if isinstance(reply, Failure):
                return self.send_json(reply)
            if isinstance(reply, Events):
                return self.stream(reply.payloads, [], None)
            written = len(reply.text) + sum(len(arguments) for _, arguments in reply.calls)
            usage = (*(reply.usage or (len(raw) // 4, written // 4 + 1)), 0)[:3]
            return self.stream(*render(reply, body, usage), reply.drop)
        except ConnectionError:
            return None

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in {**headers, "connection": "close"}.items():
            self.send_header(name, value)
        self.end_headers()

    def send_json(self, failure):
        kind = ERROR_TYPES.get(failure.status, "invalid_request_error")
        error = {"type": kind, "message": failure.message, "code": failure.code}
        error["details"] = {"error_code": failure.code}
        data = json.dumps(failure.body or {"type": "error", "error": error}).encode()
        content = {"content-type": "application/json", "content-length": str(len(data))}
        self.begin(failure.status, content | failure.headers)
        self.wfile.write(data)

    def stream(self, content, ending, drop):
        self.begin(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        if drop == "error":
            ending = [{"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}]
        elif drop:
            ending = []
        for payload in [*content, *ending]:
            name = f"event: {payload['type']}\n" if "type" in payload else ""
            event = f"{name}data: {json.dumps(payload)}\n\n".encode()
            self.send_chunk(streams.bedrock_frame(payload) if self.path.endswith(BEDROCK) else event)
        if drop == "hang":
            self.wait_for_the_client_to_leave()
        elif drop != "cut":
            self.send_chunk(b"")

    def send_chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def wait_for_the_client_to_leave(self):
        owner = self.server.owner
        owner.hanging.set()
        while not owner.closing.is_set() and not select.select([self.connection], [], [], 0.05)[0]:
            pass
        owner.hanging.clear()
