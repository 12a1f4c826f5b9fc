"""Makes a request of what a person typed, for the command line and the magic. Imports only `protocol`."""

from pathlib import Path

from pydantic import ValidationError

from hdsp_agent.protocol.base import AgentError, explain
from hdsp_agent.protocol.commands import RunRequest


def request_from(**fields: object) -> RunRequest:
    try:
        return RunRequest.model_validate(fields)
    except ValidationError as error:
        raise AgentError("bad_usage", f"{explain(error)}.") from None


def read_plan(file: str) -> str:
    try:
        return Path(file).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        why = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise AgentError("bad_usage", f"Cannot read the plan {file}: {why}.") from None
