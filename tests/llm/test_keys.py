import random
import string

import pytest

from hdsp_agent.llm.keys import hide_keys, provider_keys
from hdsp_agent.protocol.model_settings import ModelSettings

PLACEHOLDERS = [
    *("not-important", "not-a-real-key", "does-not-matter", "testing123"),
    "anything",
    "Whatever",
    "IRRELEVANT",
    "placeholder",
    "development",
    "password",
    "EMPTY",
    "ollama",
    "not-needed",
    "lm-studio",
    "NOT_REQUIRED",
    "sk-no-key-required",
    "dummy-key",
    "your_api_key_here",
    "<api-key>",
    "token-abc123",
    "xxxxxxxx",
    "12345678",
]
KEYS = [
    "sk-ant-api03-Zx81kQ",
    "correct-horse-battery",
    "hunter2hunter2",
    "dummy-7f3a9c21",
    "KqWzPeRa",
    "qzkxwvbnmt",
    "supersecret",
    "averylongrunofletters",
    "83920174",
]


def every_source(value, monkeypatch):
    yield ModelSettings(api_key=value)
    yield ModelSettings(extra_headers={"Authorization": f"Bearer {value}"})
    for variable in ("OPENAI_API_KEY", "AWS_SECRET_ACCESS_KEY", "HDSP_AGENT_API_KEY"):
        with monkeypatch.context() as patch:
            patch.setenv(variable, value)
            yield ModelSettings()


@pytest.mark.parametrize("value", PLACEHOLDERS + KEYS)
def test_a_key_is_hidden_and_a_placeholder_is_not(value, monkeypatch):
    monkeypatch.delenv("AWS_SESSION_TOKEN", raising=False)
    for settings in every_source(value, monkeypatch):
        assert hide_keys(f"Say {value}.", settings) == f"Say {'[key]' if value in KEYS else value}."


def test_a_password_is_hidden_even_if_it_is_one_word():
    assert "swordfish" in provider_keys(ModelSettings(proxy="http://me:swordfish@proxy.invalid"))


def test_no_generated_key_is_taken_for_a_placeholder():
    chance = random.Random(0)
    for alphabet in (string.ascii_lowercase, string.digits, "0123456789abcdef", string.ascii_letters + "-_"):
        for length in range(14, 214):
            key = "".join(chance.choices(alphabet, k=14 + length % 40))
            assert key in provider_keys(ModelSettings(api_key=key))
