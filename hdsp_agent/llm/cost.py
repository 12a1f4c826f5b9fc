"""Prices and window sizes, from the data bundled with genai-prices. Each function blocks at first use."""

import re
from typing import TYPE_CHECKING

from hdsp_agent.llm.providers import find_provider
from hdsp_agent.protocol.model_settings import ModelSettings

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

# Newer than the bundled data, and priced as their predecessors.
UNLISTED = re.compile(r"(claude-(?:opus|sonnet))-5-6")
OPENAI_OUTPUT_TOKENS = 128_000


def estimate_cost(
    name: str,
    input_tokens: int,
    output_tokens: int,
    settings: ModelSettings,
    *,
    cache_reads: int = 0,
    cache_writes: int = 0,
) -> float | None:
    """Dollars, or None when the price is unknown. `input_tokens` includes the cache's reads and writes."""
    cache_reads = min(cache_reads, input_tokens)
    if price := settings.prices.get(name):
        cached_rate = price.input if price.cached is None else price.cached
        fresh = (input_tokens - cache_reads) * price.input
        return (fresh + cache_reads * cached_rate + output_tokens * price.output) / 1e6
    if not find_provider(name.partition(":")[0]).is_hosted:
        return 0.0
    listed = _look_up(
        name,
        settings,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=cache_reads,
        cache_write_tokens=min(cache_writes, input_tokens - cache_reads),
    )
    return float(listed.total_price) if listed else None


def context_window(name: str, settings: ModelSettings) -> int:
    """How many tokens a request to this hosted model may hold."""
    provider = name.partition(":")[0]
    listed = _look_up(name, settings, input_tokens=1)
    window = listed.model.context_window if listed else None
    if provider == "openai" and window and window > 2 * OPENAI_OUTPUT_TOKENS:
        window -= OPENAI_OUTPUT_TOKENS  # Reserved for the reply, whatever its length.
    return settings.context_window or window or find_provider(provider).window


def _look_up(name: str, settings: ModelSettings, **counts: int) -> "PriceCalculation | None":
    from genai_prices import Usage, calc_price

    provider, _, model_id = name.partition(":")
    price_list = find_provider(provider, settings.cloud).price_list
    for candidate in dict.fromkeys([model_id, UNLISTED.sub(r"\1-5-5", model_id)]):
        try:
            if price_list:
                return calc_price(Usage(**counts), candidate, provider_id=price_list)
            if provider == "compatible" and settings.base_url:
                return calc_price(Usage(**counts), candidate, provider_api_url=settings.base_url)
        except LookupError:
            continue
    return None
