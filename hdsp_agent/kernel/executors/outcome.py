"""Builds a cell's `Execution` result, the same way for every executor."""

import time

from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.evidence import Execution, Output
from hdsp_agent.protocol.text import clip

NO_INPUT = "The code asked for keyboard input, which an agent's cell cannot get. Put the value in the code."


def finished(
    outputs: list[Output], count: int | None, started: float, error: tuple[str, str] | None = None
) -> Execution:
    """`error` is the exception's name and message; `started` is a reading of `time.monotonic()`."""
    execution = Execution(
        status="ok", outputs=outputs, execution_count=count, seconds=time.monotonic() - started
    )
    shown = [(output["ename"], output["evalue"]) for output in outputs if output["output_type"] == "error"]
    # When a repr or the drawing of a figure raises, the error appears only in the outputs.
    if shown and (error is None or error[0] in ("", "NoneType")):
        error = shown[-1]
    if error is None:
        return execution
    name, value = error
    execution.status = "interrupted" if name == "KeyboardInterrupt" else "error"
    execution.error_name = name
    execution.error_value = NO_INPUT if name == "StdinNotImplementedError" else clip(value, 10_000)
    return execution


def evaluation_failed(name: str, value: str) -> AgentError:
    if name == "KeyboardInterrupt":
        return AgentError("interrupted", "The kernel was interrupted while the agent was looking at it.")
    return AgentError("probe_failed", f"Looking at the kernel failed with {name}: {clip(value, 500)}")
