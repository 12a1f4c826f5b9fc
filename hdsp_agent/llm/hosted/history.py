"""Repairs a message history so that every provider accepts it.

Stops, crashes, compaction and changes of model all leave histories that a vendor would always refuse.
Each repair depends only on the turns up to the next reply, so a growing history keeps its cached prefix.
"""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from hdsp_agent.protocol.messages import AssistantMessage, Image, Message, ToolCall, ToolResult, UserMessage

PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
UNANSWERED = "This call was interrupted. It may or may not have run."


@dataclass
class Round:
    """The input of one model turn, and its reply. Only the last round has no reply."""

    results: list[ToolResult] = field(default_factory=list)
    prompts: list[UserMessage] = field(default_factory=list)
    reply: AssistantMessage | None = None
    native: Any = None
    """The reply in this provider's own form, if this model wrote it and nobody has changed it since."""


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def parse_arguments(text: str) -> dict[str, Any] | None:
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def attach_native(message: AssistantMessage, native: Any) -> AssistantMessage:
    """Attach a turn's native form, with a fingerprint that detects a later edit of its text or calls."""
    return message.model_copy(update={"native": {"turn": _fingerprint(message), "data": native}})


def rounds(messages: Sequence[Message], *, model: str, tools: bool, images: bool) -> list[Round]:
    """Without `tools`, calls and results are sent as text, since servers refuse them then."""
    built: list[Round] = []
    inputs: list[UserMessage | ToolResult] = []
    asked: list[tuple[str, str]] = []
    used_ids: set[str] = set()
    for message in messages:
        if not isinstance(message, AssistantMessage):
            inputs.append(
                message if images and _all_viewable(message.images) else _without_images(message, images)
            )
        elif message.text.strip() or message.calls:
            current = _pair(asked, inputs)
            current.reply = _portable(message, used_ids) if tools else _calls_as_text(message)
            current.native = _native(message, current.reply, model)
            built.append(current)
            asked = [(old.id, new.id) for old, new in zip(message.calls, current.reply.calls, strict=False)]
            inputs = []
    return [*built, _pair(asked, inputs)]


def _pair(asked: list[tuple[str, str]], inputs: list[UserMessage | ToolResult]) -> Round:
    """Give each call exactly one result. A result that no call asked for is kept as text."""
    current, left = Round(), list(inputs)
    for stored_id, sent_id in asked:
        result = next((m for m in left if isinstance(m, ToolResult) and m.call_id == stored_id), None)
        if result is None:
            result = ToolResult(call_id=stored_id, text=UNANSWERED, is_error=True)
        else:
            left.remove(result)
        text = result.text if result.text.strip() else "(no output)"
        current.results.append(result.model_copy(update={"call_id": sent_id, "text": text}))
    for message in left:
        if isinstance(message, ToolResult):
            current.prompts.append(UserMessage(text=f"Result:\n{message.text}", images=message.images))
        elif message.text.strip():
            current.prompts.append(message)
        elif message.images:
            current.prompts.append(UserMessage(text="(image)", images=message.images))
    if not current.results and not current.prompts:
        current.prompts.append(UserMessage(text="Continue."))
    return current


def _portable(message: AssistantMessage, used_ids: set[str]) -> AssistantMessage:
    calls = []
    for call in message.calls:
        call_id = call.id
        if call_id in used_ids or not PORTABLE_ID.fullmatch(call_id):
            call_id = f"call_{digest(call_id, len(used_ids))}"
        used_ids.add(call_id)
        name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed"
        arguments = "{}" if parse_arguments(call.arguments) is None else call.arguments
        calls.append(ToolCall(id=call_id, name=name, arguments=arguments))
    return AssistantMessage(text=message.text if message.text.strip() else "", calls=calls)


def _calls_as_text(message: AssistantMessage) -> AssistantMessage:
    lines = [message.text, *(f"Called {call.name} with {call.arguments}" for call in message.calls)]
    return AssistantMessage(text="\n".join(filter(None, lines)))


def _native(stored: AssistantMessage, sent: AssistantMessage, model: str) -> Any:
    attached = stored.native if stored.model == model and isinstance(stored.native, dict) else {}
    return attached.get("data") if attached.get("turn") == _fingerprint(sent) else None


def _fingerprint(message: AssistantMessage) -> str:
    calls = [(call.id, call.name, parse_arguments(call.arguments) or {}) for call in message.calls]
    return digest(message.text.strip(), calls)


def _all_viewable(images: list[Image]) -> bool:
    return all(image.media_type in IMAGE_TYPES for image in images)


def _without_images(message: UserMessage | ToolResult, supports_images: bool) -> UserMessage | ToolResult:
    if not message.images:
        return message
    kept = [image for image in message.images if supports_images and _all_viewable([image])]
    return message.model_copy(update={"images": kept, "text": f"{message.text}\n[image not shown]".lstrip()})
