"""Describes what an action did, for the log and for a model."""

from hdsp_agent.agent.run import Run
from hdsp_agent.files.validate import describe_warning
from hdsp_agent.protocol.events import ActionFinished, ActionStarted
from hdsp_agent.protocol.text import clip, one_line
from hdsp_agent.tools.action import ActionResult
from hdsp_agent.tools.redactor import Redactor

MAX_OUTPUT = 4000
MAX_DIFF = 20_000
MAX_LISTED = 12


def _report(start: ActionStarted, result: ActionResult, redactor: Redactor) -> str:
    lines = [result.for_model.rstrip() or ("Edited." if start.kind == "cell_edit" else "(no output)")]
    for change in result.data_changes[:MAX_LISTED]:
        lines += [change.summary, *(f"Warning: {text}" for text in change.warnings)]
    if result.files and start.kind != "file":
        lines.append("Files: " + ", ".join(f"{c.path} {c.kind}" for c in result.files[:MAX_LISTED]))
    for check in result.checks:
        if not check.passed:
            # A parser's message quotes the file.
            detail = redactor.values(check.detail) if check.label.endswith(" parses") else check.detail
            lines.append(f"Check failed: {check.label}. {detail}".rstrip())
    lines += [f"Warning: {redactor.file_warning(lint)}" for lint in result.lint]
    if result.status == "failed":
        lines.append("This attempt was rolled back.")
    return redactor.mask("\n".join(lines))


def action_finished(run: Run, start: ActionStarted, result: ActionResult, seconds: float) -> ActionFinished:
    for lint in result.lint:
        run.note("warning", one_line(describe_warning(lint, share_values=True), 350))
    return ActionFinished(
        action=start.action,
        status=result.status,
        error_name=result.error_name,
        error=clip(result.error, MAX_OUTPUT),
        output=clip(result.output, MAX_OUTPUT),
        report=_report(start, result, run.context.redactor),
        diff=clip(result.diff, MAX_DIFF),
        file_diffs=result.file_diffs,
        checks=result.checks,
        data_changes=result.data_changes,
        file_changes=result.files or [],
        seconds=seconds,
    )
