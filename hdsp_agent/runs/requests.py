"""Makes a request of what a person typed, for the command line and the magic."""

from pathlib import Path

from pydantic import ValidationError

from hdsp_agent.files.encoding import read_text
from hdsp_agent.protocol.base import AgentError, explain
from hdsp_agent.protocol.commands import RunRequest


def request_from(**fields: object) -> RunRequest:
    try:
        return RunRequest.model_validate(fields)
    except ValidationError as error:
        raise AgentError("bad_usage", f"{explain(error)}.") from None


def read_plan(file: str) -> str:
    try:
        return read_text(Path(file))
    except OSError as error:
        raise AgentError("bad_usage", f"Cannot read the plan {file}: {error.strerror}.") from None
