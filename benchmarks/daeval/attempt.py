"""One loop's try at one question, and the file that keeps the tries so that a pass can resume."""

import os
from typing import Literal

from pydantic import BaseModel, ValidationError

from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.messages import Usage


class Attempt(BaseModel):
    """Holds the answer and no score, so that a report always scores by today's rule."""

    version: Literal[1] = 1
    model: str = ""
    loop: str = ""
    question: int = 0
    seconds: float = 0
    answer: str
    code: str
    """The last that ran."""
    completed: bool
    repairs: int
    usage: Usage
    run_id: str = ""
    passed_gate: bool = False
    """The first plan had no fault that the gate sends back."""
    escalated: bool = False
    """The run stopped to wait for a person."""
    verified: bool = False
    """The run completed, and called every step verified."""


def read_attempts(file):
    """A last line that a break left unfinished does not count."""
    *whole, _ = (file.read_bytes() if file.exists() else b"").split(b"\n")
    try:
        return [Attempt.model_validate_json(line) for line in whole]
    except ValidationError:
        raise AgentError("bad_usage", f"{file} holds something else.", "Name another with --out.") from None


def append_attempt(file, attempt):
    with file.open("a+b") as lines:
        lines.seek(0)
        lines.truncate(lines.read().rfind(b"\n") + 1)
        lines.write(attempt.model_dump_json().encode() + b"\n")
        lines.flush()
        os.fsync(lines.fileno())
