"""What a person may do to a run now. An offer's id names its gate, so that a late click matches nothing."""

from typing import Literal

from hdsp_agent.agent.decisions import blockers
from hdsp_agent.agent.progress import Action
from hdsp_agent.agent.record import Record
from hdsp_agent.agent.undo import undoable
from hdsp_agent.protocol.commands import Choice, Command, Verb
from hdsp_agent.protocol.status import Pause
from hdsp_agent.protocol.text import count
from hdsp_agent.protocol.view import Offer, QuestionView

Style = Literal["primary", "normal", "danger"]

_CHOICES: dict[Choice, str] = {
    "continue": "Continue",
    "retry": "Retry",
    "skip": "Skip",
    "replan": "Replan",
    "abort": "Abort",
    "allow": "Allow",
    "allow_kind": "Allow this kind for the run",
    "decline": "Decline",
    "rebuild": "Rebuild the variables",
}


def _offer(record: Record, label: str, command: Command, style: Style = "normal", asks: str = "") -> Offer:
    parts = [command.action, command.choice, command.change_id, "text" if asks else None]
    # Stop must work whichever gate it was pressed at.
    gate = [] if command.action == "stop" else [record.gate]
    name = ".".join(str(part) for part in [*parts, *gate] if part is not None)
    return Offer(id=name, label=label, command=command, style=style, asks=asks)


def _at_the_gate(record: Record) -> list[Offer]:
    def say(verb: Verb) -> Command:
        return Command(action=verb, plan_version=record.plan_version)

    approvals = [_offer(record, "Approve", say("approve"), "primary")]
    if len(list(record.open_steps())) > 1:
        approvals.append(_offer(record, "Step by step", say("approve_stepwise")))
    return [
        *([] if blockers(record) else approvals),
        _offer(record, "Give feedback", say("feedback"), asks="What should change?"),
        _offer(record, "Ask", say("question"), asks="Ask about the plan"),
        _offer(record, "Cancel", Command(action="stop"), "danger"),
    ]


def _label(record: Record, pause: Pause, choice: Choice) -> str:
    if choice == "continue" and pause.reason in ("limit", "next_step"):
        return "5 more iterations" if pause.reason == "limit" else "Run this step"
    if choice == "retry" and "rebuild" in pause.choices:
        return "Go on without them"
    if choice == "skip" and pause.step_id and (others := len(record.with_dependents(pause.step_id)) - 1):
        return f"Skip it and {count(others, 'dependent step')}"
    return _CHOICES[choice]


def _at_a_pause(record: Record, pause: Pause) -> list[Offer]:
    offers = []
    for choice in pause.choices:
        command = Command(action="choose", gate=record.gate, choice=choice)
        is_first = choice == pause.choices[0] and pause.reason != "risky"
        style: Style = "danger" if choice == "abort" else "primary" if is_first else "normal"
        offers.append(_offer(record, _label(record, pause, choice), command, style))
        if choice == "retry" and pause.reason in ("stuck", "step_failed"):
            offers.append(_offer(record, "Retry with a hint", command, asks="What should it try?"))
    return offers


def for_run(record: Record, *, busy: bool) -> list[Offer]:
    stop = _offer(record, "Stop", Command(action="stop"), "danger")
    if record.state == "awaiting_approval":
        return _at_the_gate(record)
    if record.pause:
        return _at_a_pause(record, record.pause)
    if record.state == "executing" and record.plan and not record.replan_wanted and record.current_step():
        return [_offer(record, "Replan", Command(action="replan"), asks="What should change?"), stop]
    if record.end is None or busy:
        return [stop]
    standing = undoable(record)
    offers = [_offer(record, "Undo the run", Command(action="undo"))] if standing else []
    if any(action.start.kind == "cell" for action in standing):
        offers.append(_offer(record, "Check that it reproduces", Command(action="reproduce")))
    return offers


def for_step(record: Record, step_id: str, position: int, later: int) -> list[Offer]:
    label = f"Undo it and {count(later, 'later step')}" if later else "Undo"
    offer = _offer(record, label, Command(action="undo", step_id=step_id))
    return [offer.model_copy(update={"id": f"{offer.id}.step{position}"})]


def for_change(record: Record, action: Action) -> list[Offer]:
    verbs: list[Verb] = [] if action.undone or action.accepted else ["accept", "reject"]
    return [_offer(record, verb.capitalize(), Command(action=verb, change_id=action.id)) for verb in verbs]


def questions(record: Record) -> list[QuestionView]:
    views = []
    for index, question in enumerate(record.questions if record.state == "clarifying" else []):
        offers = [
            Offer(
                id=f"answer.{record.gate}.{index}.{number}",
                label=option or "Answer",
                command=Command(action="answer", gate=record.gate, question=index, text=option),
                asks="" if option else "Your own answer",
            )
            for number, option in enumerate([*filter(str.strip, question.options), ""])
        ]
        answer = record.answers.get(index)
        views.append(QuestionView(question=question.question, answer=answer, offers=[] if answer else offers))
    return views
