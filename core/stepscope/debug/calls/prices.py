"""What a model call costs, by the price list that `genai-prices` ships. Nothing is fetched."""

from datetime import UTC, datetime
from urllib.parse import urlsplit

from stepscope.history.call_records import TokenUsage


def cost_of(usage: TokenUsage, models: list[str], url: str, at: float) -> float | None:
    """In US dollars, at the endpoint's price, or else by the model's name alone. None if no name has a price."""
    import genai_prices  # slow, and most runs call no model

    tokens = genai_prices.Usage(
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
    )
    when = datetime.fromtimestamp(at, UTC)
    endpoints = [url, None] if urlsplit(url).hostname else [None]
    for endpoint in endpoints:
        for model in filter(None, models):
            try:
                price = genai_prices.calc_price(tokens, model, provider_api_url=endpoint, genai_request_timestamp=when)
            except (LookupError, ValueError):  # no such price, or counts that contradict each other
                continue
            return float(price.total_price)
    return None
