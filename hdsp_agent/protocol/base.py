"""The base of every protocol model, and the one error that users see."""

from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError


class Data(BaseModel):
    # Defaults are always serialised, so generated TypeScript need not treat them as optional.
    model_config = ConfigDict(json_schema_serialization_defaults_required=True, defer_build=True)

    @classmethod
    def from_request(cls, body: bytes) -> Self:
        try:
            return cls.model_validate_json(body)
        except ValidationError as error:
            raise AgentError("bad_request", f"Bad request: {explain(error)}.", "See docs/api.md.") from None


class Problem(Data):
    """What went wrong and how to fix it."""

    code: str
    message: str
    hint: str = ""

    def __str__(self) -> str:
        return f"{self.message} {self.hint}".strip()


class AgentError(Exception):
    """A failure that is expected, and is shown without a traceback."""

    def __init__(self, code: str, message: str, hint: str = "") -> None:
        super().__init__(code, message, hint)
        self.code = code
        self.message = message
        self.hint = hint

    @property
    def problem(self) -> Problem:
        return Problem(code=self.code, message=self.message, hint=self.hint)

    def __str__(self) -> str:
        return str(self.problem)


def explain(error: ValidationError) -> str:
    """Name the bad fields on one line, without repeating their values."""
    faults = [
        ": ".join(
            filter(None, [".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")])
        )
        for fault in error.errors()[:8]
    ]
    return "; ".join(faults)
