"""Runs a step's checks. They are evaluated against the kernel and the disk, never by a model."""

import asyncio
from collections.abc import Sequence

from hdsp_agent.agent.run import Run
from hdsp_agent.agent.run_context import RunContext
from hdsp_agent.analysis import read_code
from hdsp_agent.files.history import FileHistory
from hdsp_agent.kernel.describe import has_figure
from hdsp_agent.kernel.probe_client import StepEvidence
from hdsp_agent.plans.checks import CHECK_TYPES, can_run, proves_nothing
from hdsp_agent.plans.checks.base import Evidence
from hdsp_agent.protocol.events import StepFinished
from hdsp_agent.protocol.evidence import CheckResult, FileChange, Output
from hdsp_agent.protocol.plan import Check, Step
from hdsp_agent.state.progress import StepProgress


def runnable(context: RunContext, step: Step) -> list[Check]:
    """A check that this kernel cannot run is left out, and the step stays unverified."""
    return [check for check in step.checks if can_run(check, context.executor.language)]


async def evaluate(
    context: RunContext,
    checks: Sequence[Check],
    files: Sequence[FileChange],
    output: str,
    outputs: list[Output],
    snapshot: str = "",
) -> StepEvidence:
    """One kernel request runs the asserts, and compares the data with the `snapshot` if there is one."""
    asserts = [check.expr for check in checks if check.kind == "assert"]
    found = StepEvidence()
    if asserts or snapshot:
        found = await context.redactor.step_evidence(context.probe, snapshot, asserts)
    asserted = dict(zip(asserts, found.checks, strict=True))
    evidence = Evidence(output, has_figure(outputs), asserted, lambda c: context.history.check_file(c, files))
    if len(asserts) < len(checks):
        found.checks = await asyncio.to_thread(
            lambda: [CHECK_TYPES[c.kind].evaluate(c, evidence) for c in checks]
        )
    return found


async def evaluate_now(run: Run, step: Step) -> list[CheckResult]:
    """For a step that a model carried out in several actions."""
    context, progress = run.context, run.state.progress(step.id)
    checks, final, outputs = runnable(context, step), progress.final, []
    if final and (cell_id := final.start.cell_id) and any(check.kind == "figure" for check in checks):
        outputs = [
            o for cell in await context.notebook.cells(cell_id) if cell.id == cell_id for o in cell.outputs
        ]
    output = final.end.output if final and final.end else ""
    results = (await evaluate(context, checks, progress.seen_changes, output, outputs)).checks
    if cells := progress.own_cells(step):
        results += repair_does_the_work(step, "\n".join(a.start.code for a in cells), progress.seen_changes)
    return results


def has_real_checks(step: Step) -> bool:
    return not all(map(proves_nothing, step.checks))


def repair_does_the_work(step: Step, repair: str, files: Sequence[FileChange]) -> list[CheckResult]:
    """Where no check would notice, a cell that only prints must not count as a step's repair."""
    if not step.code or has_real_checks(step):
        return []
    planned, made = read_code(step.code), read_code(repair)
    if planned.writes and not (files or made.writes):
        missing = f"writes {', '.join(planned.writes)}"
    elif (names := planned.defines - planned.imports) and not (made.defines or made.opaque):
        missing = f"defines {', '.join(sorted(names))}"
    else:
        return []
    detail = f"The step {missing}; this does not."
    return [CheckResult(label="does the step's work", passed=False, detail=detail)]


def unwritten_files(history: FileHistory, step: Step, progress: StepProgress) -> list[CheckResult]:
    """Blocks."""
    kind = "file_deleted" if step.type == "deletion" else "file_created"
    wanted = [Check.model_validate({"kind": kind, "path": path}) for path in step.files if path.strip()]
    results = (history.check_file(check, progress.seen_changes) for check in wanted)
    return [result for result in results if not result.passed]


def finished(context: RunContext, step: Step, results: list[CheckResult], remark: str = "") -> StepFinished:
    is_verified = runnable(context, step) == step.checks and has_real_checks(step)
    return StepFinished(
        step_id=step.id, status="verified" if is_verified else "unverified", checks=results, remark=remark
    )
