"""Runs the finished notebook in a fresh kernel, and says whether it gives the same outputs."""

import re

from hdsp_agent.agent.run import Run
from hdsp_agent.kernel.describe import output_text
from hdsp_agent.protocol.evidence import Output
from hdsp_agent.protocol.text import count, one_line

_PROMPT_CELL = re.compile(r"\s*%%agent\b")
_AGENT_LINE = re.compile(r"^[ \t]*(%agent\b.*|%(re)?load_ext hdsp_agent[ \t]*)$", re.MULTILINE)
_INCIDENTAL = re.compile(r"0x[0-9a-f]{6,}|\s+")


def _comparable(outputs: list[Output]) -> str:
    """Warnings and memory addresses differ from run to run, and mean nothing."""
    return _INCIDENTAL.sub("", output_text([output for output in outputs if output.get("name") != "stderr"]))


async def reproduce(run: Run) -> None:
    cells = [cell for cell in await run.context.notebook.cells() if cell.cell_type == "code"]
    ran, differing = 0, []
    async with run.context.fresh_kernel() as kernel:
        for number, cell in enumerate(cells, 1):
            code = "" if _PROMPT_CELL.match(cell.source) else _AGENT_LINE.sub("", cell.source)
            if not code.strip():
                continue
            run.show_status(f"Running cell {number} of {len(cells)} in a fresh kernel")
            done = await kernel.run(code, lambda _: None)
            name = f"code cell {number} ({one_line(code, 40)})"
            if done.status != "ok":
                why = (
                    one_line(f"{done.error_name}: {done.error_value}", 200)
                    if done.error_name
                    else done.status
                )
                return run.note("warning", f"The notebook does not reproduce: {name} fails. {why}")
            ran += 1
            has_run = cell.execution_count is not None and code == cell.source
            if has_run and _comparable(done.outputs) != _comparable(cell.outputs):
                differing.append(name)
    if differing:
        text = f"The notebook runs, but does not reproduce: the output differs in {', '.join(differing[:5])}."
        return run.note("warning", text)
    return run.note(
        "notice", f"The notebook reproduces: {count(ran, 'cell')} gave the same text in a fresh kernel."
    )
