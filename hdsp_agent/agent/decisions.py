"""Turns what a person says into events, or refuses it. Only this module approves on a person's behalf."""

from hdsp_agent.agent.gate import plan_from_markdown
from hdsp_agent.agent.planning import with_finished_steps, without_removed_dependencies
from hdsp_agent.agent.record import Record
from hdsp_agent.agent.result import failures
from hdsp_agent.protocol import events as ev
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.commands import Command
from hdsp_agent.protocol.review import Finding
from hdsp_agent.protocol.status import State


def _stale(message: str) -> AgentError:
    return AgentError("stale", message, "Look at the run as it is now, and choose again.")


def require_state(record: Record, state: State) -> None:
    if record.state != state:
        now = "has ended" if record.end else f"is {record.state.replace('_', ' ')}"
        raise _stale(f"That is not possible now: the run {now}.")


def blockers(record: Record) -> list[Finding]:
    findings = record.proposal.review.findings if record.proposal else []
    return [finding for finding in findings if finding.severity == "blocker"]


def stopped(record: Record) -> ev.RunEnded:
    """Giving up on a step that failed is a failure. Anything else is a change of mind."""
    failed = failures(record)
    if failed and record.pause and record.pause.reason != "interrupted":
        return ev.RunEnded(status="failed", summary="\n\n".join(failed))
    if any(action.end and action.end.status == "interrupted" for action in record.standing()):
        return ev.RunEnded(
            status="cancelled", summary="Stopped while a step was running: it may have partly run."
        )
    return ev.RunEnded(
        status="cancelled", summary="Stopped." if record.actions else "Cancelled. Nothing has run."
    )


def decide(record: Record, command: Command) -> list[ev.Event]:
    if command.action == "answer":
        return [_answer(record, command)]
    if command.action == "choose":
        return _choose(record, command)
    if command.action == "replan":
        require_state(record, "executing")
        if record.plan is None:
            raise AgentError(
                "no_plan", "A run in fast mode has no plan to change.", "Stop it, and ask again."
            )
        return [ev.ReplanRequested(reason=f"the user asks for it. {command.text}".strip())]
    return [_at_the_gate(record, command)]


def _at_the_gate(record: Record, command: Command) -> ev.Event:
    require_state(record, "awaiting_approval")
    if command.plan_version not in (None, record.plan_version):
        raise _stale(
            f"That was for version {command.plan_version} of the plan, which is now at {record.plan_version}."
        )
    if command.action == "question":
        return ev.GateQuestioned(text=command.text)
    if command.action == "feedback":
        return ev.FeedbackGiven(text=command.text)
    if command.action == "edit":
        assert record.plan is not None
        plan = command.plan or plan_from_markdown(command.plan_markdown or "")
        return ev.PlanEdited(
            plan=with_finished_steps(record, without_removed_dependencies(record.plan, plan))
        )
    if broken := blockers(record):
        raise AgentError(
            "blocked", f"This plan cannot run. {broken[0].message}", "Edit it, or give feedback."
        )
    return ev.Approved(
        plan_version=record.plan_version, by_person=True, stepwise=command.action == "approve_stepwise"
    )


def _answer(record: Record, command: Command) -> ev.Event:
    require_state(record, "clarifying")
    if command.gate != record.gate or command.question in record.answers:
        raise _stale("That question has been answered already.")
    if command.question is not None and not 0 <= command.question < len(record.questions):
        raise AgentError("bad_command", f"There is no question {command.question}.", "They count from 0.")
    return ev.Answered(text=command.text, question=command.question)


def _choose(record: Record, command: Command) -> list[ev.Event]:
    require_state(record, "paused")
    pause, choice = record.pause, command.choice
    assert pause is not None and choice is not None
    if command.gate != record.gate:
        raise _stale("That was for an earlier pause.")
    if choice not in pause.choices:
        raise AgentError(
            "bad_command", f"This pause offers no {choice}.", f"Choose {', '.join(pause.choices)}."
        )
    if choice == "abort":
        return [stopped(record)]
    if choice == "replan":
        why = pause.detail if pause.reason == "changed" else pause.title
        return [ev.ReplanStarted(reason=f"the user asks for it. {why.rstrip('.')}. {command.text}".strip())]
    chose = ev.Chose(choice=choice, text=command.text)
    if choice == "skip" and pause.step_id:
        # A step that failed stays failed, so that the run cannot pass for completed.
        failed = record.steps[pause.step_id].status == "failed"
        return [chose, ev.StepFinished(step_id=pause.step_id, status="failed" if failed else "skipped")]
    return [chose]
