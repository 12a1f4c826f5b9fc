"""The view as HTML. Nothing that a model or the data wrote becomes markup."""

import re
from collections.abc import Iterable
from html import escape

from markdown_it import MarkdownIt

from hdsp_agent.protocol.view import CheckView, Entry, RunView, StepView
from hdsp_agent.runs.plain import MARKS, printable

SHOWN_ACTIVITY = 3
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")
_CODE = re.compile(r"(^(`{3,}).*?^\2[ \t]*$|`[^`\n]+`)", re.MULTILINE | re.DOTALL)

STYLE = """<style>
.hdsp-w{font:var(--jp-ui-font-size1,13px)/1.5 var(--jp-ui-font-family,sans-serif);
color:var(--jp-ui-font-color1);
overflow-wrap:anywhere;white-space:normal}
.hdsp-w p,.hdsp-w ul{margin:4px 0}
.hdsp-w pre{margin:4px 0!important;padding:6px 8px!important;
background:var(--jp-cell-editor-background,#f5f5f5)!important;border-radius:3px;white-space:pre-wrap;line-height:1.35;
font:var(--jp-code-font-size,13px)/1.35 var(--jp-code-font-family,monospace)}
.hdsp-w td,.hdsp-w th{padding:1px 10px 1px 0;text-align:left}
.hdsp-w summary{cursor:pointer}
.hdsp-w-quiet{color:var(--jp-ui-font-color2,#666)}
.hdsp-w-good{color:var(--jp-success-color0,#1b5e20)}
.hdsp-w-bad{color:var(--jp-error-color1,#d32f2f)}
.hdsp-w-warn{color:var(--jp-warn-color0,#e65100)}
.hdsp-w-step{margin-top:6px}
.hdsp-w-body{margin-left:18px}
</style>"""
_TONES = {"verified": "good", "failed": "bad", "unverified": "warn", "warning": "warn"}


def text(words: str, tone: str = "", tag: str = "div") -> str:
    classes = f' class="hdsp-w-{tone}"' if tone else ""
    # MathJax would typeset what lies between two dollar signs, but does not look across elements.
    safe = (
        escape(printable(words))
        .replace("$", "<span>$</span>")
        .replace("\n", "\n" if tag == "pre" else "<br>")
    )
    return f"<{tag}{classes}>{safe}</{tag}>" if words else ""


def markdown(words: str) -> str:
    return str(_MARKDOWN.render(words))


def _diff(diff: str) -> str:
    tones = {"+": "good", "-": "bad", "@": "quiet"}
    lines = [line for line in diff.splitlines() if not line.startswith(("--- ", "+++ "))]
    return "<pre>" + "\n".join(text(line, tones.get(line[:1], ""), "span") for line in lines) + "</pre>"


def _check(check: CheckView) -> str:
    mark, tone = {True: ("✓", "good"), False: ("✗", "bad"), None: ("check:", "quiet")}[check.passed]
    return text(f"{mark} {check.label} {check.detail}".strip(), tone)


def _step(step: StepView, *, at_gate: bool) -> str:
    took = f", {step.seconds:.1f} s" if step.seconds is not None else ""
    state = "" if step.status == "pending" else f" {step.status}{took}"
    mark = text(MARKS[step.status], _TONES.get(step.status, "quiet"), "span")
    body = []
    if at_gate and step.status == "pending":
        body.append(_diff(step.diff) if step.diff else text(step.code, tag="pre"))
        body.append("" if step.code else text("A model will work this step out.", "quiet"))
        body += [text(f"Risky: {hazard.detail}", "bad") for hazard in step.hazards]
        body += [text(finding.message, "warn") for finding in step.findings]
    body += [_check(check) for check in step.checks if at_gate or check.passed is not None]
    for change in step.data_changes:
        body += [
            text(change.summary, "quiet"),
            *(text(w, "warn") for w in change.warnings),
        ]
    body += [
        text(f"Failed{', then repaired' if r.repair else ''}: {r.error[:300]}", "warn") for r in step.repairs
    ]
    body += [_diff(change.diff) for change in step.changes if change.state != "rejected"]
    title = f"{mark} {text(step.description, tag='span')}{text(state, 'quiet', 'span')}"
    return f'<div class="hdsp-w-step">{title}<div class="hdsp-w-body">{"".join(body)}</div></div>'


def _entries(entries: list[Entry], *, busy: bool) -> Iterable[str]:
    activity = [entry for entry in entries if entry.kind == "activity"][-SHOWN_ACTIVITY:] if busy else []
    for entry in entries:
        if entry.kind == "agent":
            yield markdown(entry.text)
        elif entry.kind == "user":
            yield text(f"You: {entry.text}", "quiet")
        elif entry.kind != "activity" or any(entry is shown for shown in activity):
            yield text(entry.text, _TONES.get(entry.kind, "quiet"))


def _plan(view: RunView) -> Iterable[str]:
    if (plan := view.plan) is None:
        return
    yield f"<p>{text(plan.plan.goal, tag='b')}</p>"
    if plan.editable:
        yield text(
            f"Plan {plan.version} · {plan.risk} risk · {plan.estimate}",
            "bad" if plan.risk == "high" else "quiet",
        )
        yield from (text(f"Changed: {change}") for change in plan.changes)
        yield from (text(f"Assumes: {assumption}") for assumption in plan.plan.assumptions)
        yield from (text(words, "warn") for words in [*plan.plan.risks, *(f.message for f in plan.findings)])


def render(view: RunView) -> str:
    tone = {"completed": "good", "failed": "bad"}.get(view.status, "")
    about = " · ".join(filter(None, [f"{view.mode} mode", view.meter]))
    parts = [f"<div>{text(view.headline, tone, 'b')} {text('· ' + about, 'quiet', 'span')}</div>"]
    parts += [*_entries(view.entries, busy=view.busy), *_plan(view)]
    parts += [_step(step, at_gate=view.phase == "review") for step in view.steps]
    if draft := view.draft:
        parts.append(
            {"text": markdown, "diff": _diff}.get(draft.kind, lambda code: text(code, tag="pre"))(draft.text)
        )
    if pause := view.pause:
        parts += [f"<p>{text(pause.title, 'warn', 'b')}</p>", text(pause.detail), text(pause.code, tag="pre")]
    files = {"Created": view.files_created, "Modified": view.files_modified, "Deleted": view.files_deleted}
    parts.append(markdown(view.summary))
    parts += [text(f"{label}: {', '.join(paths)}", "quiet") for label, paths in files.items() if paths]
    parts += [text(view.verification, "quiet"), *_entries(view.outcomes, busy=False)]
    return f'<div class="hdsp-w">{"".join(parts)}</div>'


def inert_markdown(words: str) -> str:
    """For a Markdown output, which JupyterLab trusts: outside code, no tag and no image is left."""
    pieces = _CODE.split(words)
    prose = [piece.replace("<", "&lt;").replace("![", "!&#91;") for piece in pieces[::3]]
    return "".join(each + code for each, code in zip(prose, [*pieces[1::3], ""], strict=True))
