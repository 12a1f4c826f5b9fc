"""Runs a step's checks. The kernel and the disk give the verdicts; no model has a say."""

import asyncio
from collections.abc import Sequence

from hdsp_agent.agent.run import Run
from hdsp_agent.analysis import read_code
from hdsp_agent.files.search import is_found
from hdsp_agent.kernel.probe_client import StepEvidence
from hdsp_agent.plans import proves_nothing
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.events import StepFinished
from hdsp_agent.protocol.evidence import CheckResult, FileChange
from hdsp_agent.protocol.plan import Check, Step


def runnable(run: Run, step: Step) -> list[Check]:
    """Asserts need a Python kernel. Elsewhere they are left out, and the step stays unverified."""
    return [check for check in step.checks if check.kind != "assert" or run.context.desk.probe.available]


async def look(run: Run, key: str, checks: Sequence[Check]) -> StepEvidence:
    desk = run.context.desk
    expressions = [check.expr for check in checks if check.kind == "assert"]
    return await desk.probe.after_step(key, expressions, share_values=desk.share_values)


def _output_check(check: Check, output: str) -> CheckResult:
    try:
        passed = is_found(check.pattern, output)
    except AgentError as error:
        return CheckResult(label=check.label, passed=False, detail=error.message)
    why = "The output does not match." if output.strip() else "Nothing was printed."
    return CheckResult(label=check.label, passed=passed, detail="" if passed else why)


async def judge(
    run: Run,
    checks: Sequence[Check],
    asserted: Sequence[CheckResult],
    files: Sequence[FileChange],
    output: str,
    *,
    drew: bool,
) -> list[CheckResult]:
    from_kernel = iter(asserted)
    results = []
    for check in checks:
        if check.kind == "assert":
            results.append(next(from_kernel))
        elif check.kind == "figure":
            results.append(
                CheckResult(label=check.label, passed=drew, detail="" if drew else "No figure was shown.")
            )
        elif check.kind == "output_matches":
            results.append(await asyncio.to_thread(_output_check, check, output))
        else:
            results.append(await asyncio.to_thread(run.context.history.check_file, check, files))
    return results


def has_real_checks(step: Step) -> bool:
    return not all(map(proves_nothing, step.checks))


def only_looks(step: Step, repair: str, files: Sequence[FileChange]) -> list[CheckResult]:
    """With no check to hold it to, a cell that merely prints must not pass for a step's repair."""
    if not step.code or has_real_checks(step):
        return []
    planned, made = read_code(step.code), read_code(repair)
    if planned.writes and not (files or made.writes):
        owed = f"writes {', '.join(planned.writes)}"
    elif (names := planned.defines - planned.imports) and not (made.defines or made.opaque):
        owed = f"defines {', '.join(sorted(names))}"
    else:
        return []
    return [
        CheckResult(label="does the step's work", passed=False, detail=f"The step {owed}; this does not.")
    ]


async def check_standing(run: Run, step: Step) -> list[CheckResult]:
    """For a step that was done by files and commands, not by a cell."""
    progress, checks = run.state.progress(step.id), runnable(run, step)
    asserted = (await look(run, "", checks)).checks if any(c.kind == "assert" for c in checks) else []
    output = progress.final.end.output if progress.final and progress.final.end else ""
    return await judge(run, checks, asserted, progress.file_changes, output, drew=False)


def unwritten_files(run: Run, step: Step) -> list[CheckResult]:
    changes, history = run.state.progress(step.id).file_changes, run.context.history
    kind = "file_deleted" if step.type == "deletion" else "file_created"
    wanted = [Check.model_validate({"kind": kind, "path": path}) for path in step.files if path.strip()]
    results = (history.check_file(check, changes) for check in wanted)
    return [result for result in results if not result.passed]


def finished(run: Run, step: Step, results: list[CheckResult], remark: str = "") -> StepFinished:
    is_proved = runnable(run, step) == step.checks and has_real_checks(step)
    status = "verified" if is_proved else "unverified"
    return StepFinished.model_validate(
        {"step_id": step.id, "status": status, "checks": results, "remark": remark}
    )
