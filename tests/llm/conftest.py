import pytest

from hdsp_agent.llm import retry
from tests.support.model_server import ModelServer


@pytest.fixture
def server(monkeypatch):
    # A port may be handed out again, and must not inherit another test's failures.
    monkeypatch.setattr(retry, "_breakers", {})
    with ModelServer() as running:
        yield running


@pytest.fixture
def other_server():
    with ModelServer() as running:
        running.key = "sk-other-0123456789abcdefghij"
        yield running
