import pytest

from hdsp_agent.llm.cost import context_window, estimate_cost
from hdsp_agent.llm.providers import hosted_providers
from hdsp_agent.protocol.messages import Usage
from hdsp_agent.protocol.model_settings import ModelSettings
from tests.llm.hosted import ask, connect, every_format
from tests.support.model_server import say

DEFAULTS = ModelSettings()


@every_format
async def test_totals_equal_the_providers_figures(server, provider):
    server.script(
        say("a", usage=(1000, 10)), say("b", usage=(2000, 20, 1000)), say("c", usage=(3000, 30, 2000))
    )
    async with connect(server, provider) as model:
        total = sum([(await ask(model)).usage for _ in range(3)], Usage())
    assert (total.requests, total.input_tokens, total.cached_tokens, total.output_tokens) == (
        3,
        6000,
        3000,
        60,
    )
    # Both vendors' middle tiers cost $2 in, $0.10 cached and $10 out.
    priced = pytest.approx((3000 * 2 + 3000 * 0.1 + 60 * 10) / 1e6)
    assert total.cost == (None if provider == "compatible" else priced)


async def test_usage_is_estimated_when_a_server_reports_none(server):
    server.script(say("word " * 80, usage=None))
    async with connect(server) as model:
        usage = (await ask(model)).usage
    assert usage.input_tokens == pytest.approx(server.sizes[0] / 4, rel=0.1)
    assert usage.output_tokens == pytest.approx(100, abs=1)


def test_every_default_model_has_a_price():
    names = [
        f"{name}:{model}"
        for name, provider in hosted_providers().items()
        for model in provider.tiers.values()
    ]
    assert all(estimate_cost(name, 1000, 100, DEFAULTS) for name in names)


def test_an_unknown_price_is_none_and_only_the_embedded_model_is_free():
    unknown = ("anthropic:new", "openai:new", "compatible:gpt-6.2-sol", "ollama:qwen3")
    assert [estimate_cost(name, 1000, 100, DEFAULTS) for name in unknown] == [None] * 4
    assert estimate_cost("local:a/b", 1000, 100, DEFAULTS) == 0


def test_a_well_known_compatible_host_has_prices():
    assert estimate_cost(
        "compatible:deepseek-chat", 1000, 9, ModelSettings(base_url="https://api.deepseek.com")
    )


def test_the_users_prices_come_first():
    settings = ModelSettings(prices='{"openai:gpt-6-luna": {"input": 1, "output": 4, "cached": 0.5}}')
    assert estimate_cost("openai:gpt-6-luna", 2_000_000, 1_000_000, settings, cache_reads=1_000_000) == 5.5


def test_writing_to_the_cache_costs_more():
    assert estimate_cost("anthropic:claude-opus-5-6", 100_000, 0, DEFAULTS, cache_writes=100_000) == 0.5


def test_the_window_is_the_setting_else_the_known_size_else_a_cautious_one():
    assert context_window("openai:gpt-6.2-sol", ModelSettings(context_window=9000)) == 9000
    assert context_window("openai:gpt-6.2-sol", DEFAULTS) == 922_000
    assert context_window("anthropic:claude-sonnet-5-6", DEFAULTS) == 1_000_000
    assert context_window("ollama:qwen3", DEFAULTS) == 4096
