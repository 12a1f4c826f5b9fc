"""A scripted turn as each format's events: those that carry content, and those that end the stream."""

import json
import struct
from base64 import b64encode
from uuid import uuid4
from zlib import crc32

from tests.support.model_server.rules import conversation, sign

REFUSAL = "This request was declined."


def new_id(prefix):
    return f"{prefix}_{uuid4().hex[:12]}"


def halves(text):
    middle = len(text) // 2
    return [part for part in (text[:middle], text[middle:]) if part]


def messages_stream(turn, body, usage):
    prompt, output, cached = usage
    parts = []
    if turn.thinking is not None:
        prefix = conversation(body, len(body["messages"]))
        deltas = [{"type": "thinking_delta", "thinking": part} for part in halves(turn.thinking)]
        deltas.append({"type": "signature_delta", "signature": f"{sign(turn.thinking)}.{prefix}"})
        parts.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
        parts.append(({"type": "redacted_thinking", "data": f"{sign(None)}.{prefix}"}, []))
    if turn.text:
        deltas = [{"type": "text_delta", "text": part} for part in halves(turn.text)]
        parts.append(({"type": "text", "text": ""}, deltas))
    for name, arguments in turn.calls:
        deltas = [{"type": "input_json_delta", "partial_json": part} for part in halves(arguments)]
        parts.append(({"type": "tool_use", "id": new_id("toolu"), "name": name, "input": {}}, deltas))

    counts = {"input_tokens": prompt - cached, "cache_read_input_tokens": cached, "output_tokens": 1}
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "content": [], "usage": counts}
    content = [{"type": "message_start", "message": {**message, "model": body.get("model")}}]
    for index, (block, deltas) in enumerate(parts):
        content.append({"type": "content_block_start", "index": index, "content_block": block})
        content += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        content.append({"type": "content_block_stop", "index": index})
    ending = {
        "done": {"stop_reason": "tool_use" if turn.calls else "end_turn"},
        "truncated": {"stop_reason": "max_tokens"},
        "refused": {"stop_reason": "refusal", "stop_details": {"type": "refusal", "explanation": REFUSAL}},
    }[turn.stop]
    last = {"type": "message_delta", "delta": ending, "usage": {"output_tokens": output}}
    return content, [last, {"type": "message_stop"}]


def bedrock_frame(event):
    """A Messages event in AWS's binary event stream."""
    fields = {b":message-type": b"event", b":event-type": b"chunk"}
    headers = b"".join(bytes([len(k)]) + k + struct.pack(">BH", 7, len(v)) + v for k, v in fields.items())
    payload = json.dumps({"bytes": b64encode(json.dumps(event).encode()).decode()}).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = prelude + struct.pack(">I", crc32(prelude)) + headers + payload
    return frame + struct.pack(">I", crc32(frame))


def responses_stream(turn, body, usage):
    prompt, output, cached = usage
    parts = []
    if turn.thinking is not None:
        item_id = new_id("rs")
        summary = [{"type": "summary_text", "text": turn.thinking}]
        item = {"type": "reasoning", "id": item_id, "summary": summary, "encrypted_content": sign(item_id)}
        parts.append((item, "reasoning_summary_text", turn.thinking))
    message = {"type": "message", "id": new_id("msg"), "role": "assistant", "phase": "final_answer"}
    if turn.stop == "refused":
        parts.append(({**message, "content": [{"type": "refusal", "refusal": REFUSAL}]}, "refusal", REFUSAL))
    elif turn.text:
        text = {"type": "output_text", "text": turn.text, "annotations": []}
        parts.append(({**message, "content": [text]}, "output_text", turn.text))
    for name, arguments in turn.calls:
        item = {"type": "function_call", "id": new_id("fc"), "call_id": new_id("call"), "name": name}
        parts.append(({**item, "arguments": arguments}, "function_call_arguments", arguments))

    response = {"id": new_id("resp"), "object": "response", "model": body["model"], "output": []}
    content = [{"type": "response.created", "response": response}]
    for index, (item, kind, text) in enumerate(parts):
        place = {"output_index": index, "item_id": item["id"]}
        opening = {key: item[key] for key in item.keys() & {"type", "id", "call_id", "name", "role"}}
        content.append({"type": "response.output_item.added", "output_index": index, "item": opening})
        content += [{"type": f"response.{kind}.delta", "delta": part, **place} for part in halves(text)]
        content.append({"type": "response.output_item.done", "output_index": index, "item": item})
    counts = {"input_tokens": prompt, "output_tokens": output}
    counts["input_tokens_details"] = {"cached_tokens": cached}
    final = {**response, "output": [item for item, _, _ in parts], "usage": counts, "status": "completed"}
    if turn.stop == "truncated":
        final |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    return content, [{"type": f"response.{final['status']}", "response": final}]


def chunk(finish_reason=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return {"id": "chat", "object": "chat.completion.chunk", "created": 0, "choices": [choice]}


def chat_stream(turn, body, usage):
    prompt, output, cached = usage
    gemini = body["model"].startswith("gemini")
    content = [chunk(role="assistant")]
    content += [chunk(reasoning_content=part) for part in halves(turn.thinking or "")]
    content += [chunk(content=part) for part in halves(turn.text)]
    for index, (name, arguments) in enumerate(turn.calls):
        place = {} if gemini else {"index": index}
        call_id = new_id("call")
        deltas = [{"id": call_id, "type": "function", "function": {"name": name}}]
        deltas += [{"function": {"arguments": part}} for part in halves(arguments)]
        if gemini and index == 0:
            deltas.append({"extra_content": {"google": {"thought_signature": sign(call_id)}}})
        content += [chunk(tool_calls=[{**place, **delta}]) for delta in deltas]
    if turn.stop == "refused":
        content.append(chunk(refusal=REFUSAL))
    finish = "length" if turn.stop == "truncated" else "tool_calls" if turn.calls and not gemini else "stop"
    ending = [chunk(finish)]
    if turn.usage is not None and body.get("stream_options", {}).get("include_usage"):
        counts = {"prompt_tokens": prompt, "completion_tokens": output}
        counts["prompt_tokens_details"] = {"cached_tokens": cached}
        ending.append({**chunk(), "choices": [], "usage": counts})
    return content, ending
