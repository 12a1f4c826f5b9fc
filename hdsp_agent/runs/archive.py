"""Stored runs: reading them back, and deleting old ones. Every function blocks."""

import contextlib
import shutil
import time

from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.events import MessageAdded, RequestMade, RunStarted, ThreadCompacted, ThreadOpened
from hdsp_agent.protocol.messages import AssistantMessage, Message
from hdsp_agent.runs.log import Reader, run_ids
from hdsp_agent.state.apply import apply_events, initial_state
from hdsp_agent.state.run_state import RunState

DAY = 86_400


def read_state(reader: Reader) -> RunState:
    events = reader.read()
    if not events or not isinstance(events[0], RunStarted):
        raise AgentError("damaged_log", f"The log {reader.path} holds no run.", "Start a new run.")
    try:
        return apply_events(initial_state(events[0]), events[1:])
    except (AgentError, AssertionError, LookupError, ValueError):
        message = f"The log {reader.path} is damaged: its events do not follow from each other."
        raise AgentError("damaged_log", message, "It is untouched. Start a new run.") from None


def prune(keep_days: float) -> None:
    """A run that still waits for a person is kept, however old."""
    for reader in map(Reader, run_ids() if keep_days else []):
        with contextlib.suppress(OSError, AgentError):
            if reader.path.stat().st_mtime < time.time() - keep_days * DAY and read_state(reader).end:
                reader.path.unlink()
                shutil.rmtree(reader.folder)


def _message(message: Message) -> str:
    if isinstance(message, AssistantMessage):
        calls = [f"{call.name} {call.arguments}" for call in message.calls]
        return "\n".join(["--- from the model", *filter(None, [message.text]), *calls])
    images = "".join(f"\n[an image, {image.media_type}, if the model can see]" for image in message.images)
    return f"--- to the model\n{message.text}{images}"


def transcript(run_id: str) -> str:
    """All that models were sent in a run, and their replies."""
    parts = []
    for event in Reader(run_id).read():
        if isinstance(event, ThreadOpened):
            parts.append(f"===== {event.thread}\nTools: {', '.join(event.tools) or 'none'}\n{event.system}")
        elif isinstance(event, MessageAdded):
            parts.append(_message(event.message))
        elif isinstance(event, ThreadCompacted):
            parts += [f"===== {event.thread}, compacted", *map(_message, event.messages)]
        elif isinstance(event, RequestMade):
            parts.append(f"[sent to {event.model}: {event.usage.input_tokens:,} tokens]")
    return "\n\n".join(parts) or "Nothing has been sent to a model."
