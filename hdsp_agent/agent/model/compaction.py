"""Shrinks a thread that nears the model's window."""

import json
import time

from hdsp_agent.agent.model.prompts import prompt
from hdsp_agent.agent.run import Run
from hdsp_agent.llm.model import ModelError, Request
from hdsp_agent.protocol.events import RequestMade, ThreadCompacted
from hdsp_agent.protocol.messages import AssistantMessage, Message, ToolResult, UserMessage
from hdsp_agent.protocol.text import BYTES_PER_TOKEN, clip, one_line
from hdsp_agent.state.progress import Thread

NEAR = 0.8
IMAGE_CHARACTERS = 4000
WORTH_A_REQUEST = 4000
KEPT_TURNS = 3
SHORTEST = 150
NOTES = "\n\nNotes on the work so far, whose turns were dropped to save room:\n"


def _text(message: Message) -> str:
    if isinstance(message, AssistantMessage):
        return "\n".join([message.text, *(f"{call.name} {call.arguments}" for call in message.calls)])
    return message.text


def size(messages: list[Message]) -> int:
    images = sum(len(message.images) for message in messages if not isinstance(message, AssistantMessage))
    return sum(len(_text(message)) for message in messages) + images * IMAGE_CHARACTERS


def tokens(thread: Thread) -> int:
    """A guess at the next request's size."""
    guess = (len(thread.opened.system) + size(thread.messages)) // BYTES_PER_TOKEN
    return max(guess, thread.input_tokens)


def is_due(thread: Thread, window: int) -> bool:
    return tokens(thread) > NEAR * window and len(thread.messages) > 1


def _plain(message: Message, limit: int) -> Message:
    """Signed reasoning is bound to the history that is being dropped, so it goes too."""
    if not isinstance(message, AssistantMessage):
        return message.model_copy(update={"images": [], "text": clip(message.text, limit)})
    calls = [
        call.model_copy(update={"arguments": json.dumps({"shortened": clip(call.arguments, limit)})})
        if len(call.arguments) > limit
        else call
        for call in message.calls
    ]
    return message.model_copy(update={"native": None, "text": clip(message.text, limit), "calls": calls})


def _fitted(turn: list[Message], budget: int) -> list[Message]:
    """Long messages are cut first, so that short ones stay whole."""
    limit = budget
    while size(kept := [_plain(message, limit) for message in turn]) > budget and limit > SHORTEST:
        limit = limit * 4 // 5
    return kept


def _last_turns(messages: list[Message], budget: int) -> list[Message]:
    """Whole turns, so that each call keeps its result. The newest gets its space first,
    since the model has not seen its results yet."""
    starts = [index for index, message in enumerate(messages) if isinstance(message, AssistantMessage)]
    kept: list[Message] = []
    for start in reversed(starts[-KEPT_TURNS:]):
        turn = _fitted(messages[start : len(messages) - len(kept)], budget - size(kept))
        if kept and size(kept) + size(turn) > budget:
            break
        kept = turn + kept
    return kept


async def _model_notes(run: Run, thread: Thread, transcript: str) -> str:
    if thread.opened.textual or len(transcript) < WORTH_A_REQUEST:
        return ""
    started = time.monotonic()
    try:
        model = await run.context.models.get("light")
        text = clip(transcript, min(len(transcript) // 3, model.context_window * 2))
        reply = await model.complete(Request(prompt("compact"), [UserMessage(text=text)]), lambda _: None)
    except ModelError:
        return ""  # The list of calls is used alone.
    seconds = time.monotonic() - started
    run.emit(RequestMade(thread=thread.name, model=model.name, usage=reply.usage, seconds=seconds))
    return reply.message.text if reply.stop == "done" else ""


async def compact(run: Run, thread: Thread, *, may_ask: bool) -> None:
    """Keep the first message (goal, plan), the user's decisions, the open error and the last turns."""
    run.show_status("Compacting the conversation")
    room = size(thread.messages) // 2
    initial, _, earlier_notes = thread.messages[0].text.partition(NOTES)
    tail = _last_turns(thread.messages, room * 3 // 5)
    dropped = thread.messages[1 : len(thread.messages) - len(tail)]
    calls = [
        one_line(f"{call.name} {call.arguments}", 100)
        for message in dropped
        if isinstance(message, AssistantMessage)
        for call in message.calls
    ]
    errors = [message.text for message in dropped if isinstance(message, ToolResult) and message.is_error]
    transcript = "\n".join([earlier_notes, *map(_text, dropped)])
    written = await _model_notes(run, thread, transcript) if may_ask else ""
    notes = "\n".join(filter(None, [written or earlier_notes, *calls[-15:]]))
    kept = [
        run.context.redactor.as_data(clip(notes, max(room // 6, 200))) if notes else "",
        f"The latest error:\n{clip(errors[-1], 600)}" if errors and thread.faults else "",
        *run.state.decisions,
    ]
    added = NOTES + "\n".join(filter(None, kept)) if any(kept) else ""
    first = UserMessage(text=_shortened(initial, room - size(tail) - len(added)) + added)
    run.emit(ThreadCompacted(thread=thread.name, messages=[first, *tail]))
    run.note("notice", "Compacted the conversation to fit the model's window.")


def _shortened(initial: str, room: int) -> str:
    """Only the description of the data is shortened. The request and the plan are never cut."""
    before, fence, rest = initial.partition("<data>\n")
    data, end, after = rest.partition("\n</data>")
    spare = max(room - len(initial) + len(data), 300)
    return before + fence + clip(data, spare) + end + after
