"""The settings that choose and reach a model."""

from pydantic import Field, SecretStr

from hdsp_agent.protocol.base import Data


class ModelSettings(Data):
    model: str | None = Field(
        default=None,
        description="`anthropic:ID`, `openai:ID`, `compatible:ID`, `ollama:ID`, `gemini:ID`, "
        "`local:HUB_ID_OR_FOLDER` or `replay:FILE`. Unset: the vendor whose key is in the environment, "
        "else `local`.",
    )
    planner_model: str | None = Field(default=None, description="Plans and replans.")
    executor_model: str | None = Field(default=None, description="Fills in and repairs steps.")
    light_model: str | None = Field(default=None, description="Sums up, compacts and does simple steps.")
    base_url: str | None = Field(default=None, description="The server's address, for `compatible:`.")
    api_key: SecretStr | None = Field(default=None, description="The server's key, for `compatible:`.")
    context_window: int | None = Field(
        default=None, ge=512, description="The model's window in tokens. Unset: the model's known size."
    )
    device: str | None = Field(default=None, description="`cpu`, `cuda`, `cuda:N` or `mps`. Unset: detected.")
