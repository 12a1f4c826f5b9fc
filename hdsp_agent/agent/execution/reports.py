"""Gathers what an action did, and words it for the log and for a model."""

from dataclasses import dataclass, field

from hdsp_agent.agent.run import Run
from hdsp_agent.files.validate import describe_warning
from hdsp_agent.protocol.events import ActionFinished, ActionStarted, ActionStatus
from hdsp_agent.protocol.evidence import CheckResult, DataChange, FileChange
from hdsp_agent.protocol.text import clip, one_line

MAX_OUTPUT = 4000
MAX_DIFF = 20_000
MAX_LISTED = 12


@dataclass
class ActionResult:
    status: ActionStatus = "ok"
    error_name: str = ""
    error: str = ""
    output: str = ""
    told: str = ""
    """The output as a model may see it."""
    drew: bool = False
    diff: str = ""
    file_diffs: dict[str, str] = field(default_factory=dict)
    checks: list[CheckResult] = field(default_factory=list)
    lint: list[CheckResult] = field(default_factory=list)
    data_changes: list[DataChange] = field(default_factory=list)
    files: list[FileChange] | None = None

    def fail(self, status: ActionStatus, name: str, error: str, *, told: bool = False) -> None:
        """`error` may quote data, so where the model is `told` in another way, it is kept from it."""
        self.status, self.error_name, self.error = status, name, error
        if not told:
            self.told = f"{self.told}\n{error}".strip()


def _report(start: ActionStarted, result: ActionResult, *, share_values: bool) -> str:
    lines = [result.told.rstrip() or ("Edited." if start.kind == "cell_edit" else "(no output)")]
    for change in result.data_changes[:MAX_LISTED]:
        lines += [change.summary, *(f"Warning: {text}" for text in change.warnings)]
    if result.files and start.kind != "file":
        lines.append("Files: " + ", ".join(f"{c.path} {c.kind}" for c in result.files[:MAX_LISTED]))
    for check in result.checks:
        if not check.passed:
            may_quote = share_values or not check.label.endswith(" parses")
            lines.append(f"Check failed: {check.label}. {check.detail if may_quote else ''}".rstrip())
    lines += [f"Warning: {describe_warning(lint, share_values=share_values)}" for lint in result.lint]
    if result.status == "failed":
        lines.append("This attempt was rolled back.")
    return "\n".join(lines)


def conclude(run: Run, start: ActionStarted, result: ActionResult, seconds: float) -> ActionFinished:
    desk = run.context.desk
    for lint in result.lint:
        run.note("warning", one_line(describe_warning(lint, share_values=True), 350))
    return ActionFinished(
        action=start.action,
        status=result.status,
        error_name=result.error_name,
        error=clip(result.error, MAX_OUTPUT),
        output=clip(result.output, MAX_OUTPUT),
        report=desk.masker.mask(_report(start, result, share_values=desk.share_values)),
        diff=clip(result.diff, MAX_DIFF),
        file_diffs=result.file_diffs,
        checks=result.checks,
        data_changes=result.data_changes,
        file_changes=result.files or [],
        seconds=seconds,
    )
