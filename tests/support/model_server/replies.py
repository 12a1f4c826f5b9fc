"""What a script can hold, in no vendor's format."""

import json
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Turn:
    text: str = ""
    calls: tuple[tuple[str, str], ...] = ()
    thinking: str | None = None
    """Streamed as signed reasoning, which must come back unchanged."""
    stop: str = "done"
    """Or `truncated`, or `refused`."""
    usage: tuple[int, ...] | None = ()
    """(input, output) or (input, output, cached). Empty: worked out from sizes. None: Chat sends none."""
    drop: str | None = None
    """End before the last events: `close` cleanly, `cut` the connection, send an `error`, or `hang`."""

    def but(self, **options):
        return replace(self, **options)


@dataclass(frozen=True)
class Failure:
    status: int
    message: str
    code: str | None = None
    headers: dict = field(default_factory=dict)
    body: object = None


@dataclass(frozen=True)
class Events:
    payloads: tuple[dict, ...]


def say(text, **options):
    return Turn(text=text, **options)


def call(tool, /, **arguments):
    """One tool call. For options, write `call(...).but(stop="truncated")`."""
    return raw_call(tool, json.dumps(arguments))


def raw_call(tool, arguments, **options):
    """A call whose arguments are this exact text, JSON or not."""
    return Turn(calls=((tool, arguments),), **options)


def calls(*turns, text="", **options):
    return Turn(text=text, calls=tuple(each for turn in turns for each in turn.calls), **options)


def hang(text="Let me think"):
    """Stream a little, then wait until the client leaves."""
    return Turn(text=text, drop="hang")


def fail(status, message="Scripted failure.", *, code=None, retry_after=None, body=None):
    """An HTTP error. `retry_after=0` keeps a test from waiting for the retry."""
    headers = {} if retry_after is None else {"retry-after": str(retry_after)}
    return Failure(status, message, code, headers, body)


def events(*payloads):
    """These exact stream events, for a server that deviates from its format."""
    return Events(payloads)
