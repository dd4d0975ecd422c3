"""What a model call costs, by the price list that `genai-prices` ships. Nothing is fetched."""

import math
from datetime import UTC, datetime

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
    # A gateway names a model with its maker, as in openai/gpt-4.1, and Gemini as in models/gemini-2.5-pro.
    names = dict.fromkeys(filter(None, [*models, *(model.rpartition("/")[2] for model in models)]))
    for endpoint in [url, None] if url else [None]:
        for model in names:
            try:
                price = genai_prices.calc_price(tokens, model, provider_api_url=endpoint, genai_request_timestamp=when)
            except (LookupError, ValueError):  # no such price, or counts that contradict each other
                continue
            return float(price.total_price)
    return None


def dollars(cost: float) -> str:
    """With two digits that count, however small it is."""
    if cost <= 0 or cost >= 0.1:
        return f"${cost:,.2f}"
    return f"${cost:.{1 - math.floor(math.log10(cost))}f}"
