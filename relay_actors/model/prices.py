"""What providers charge for their models, from the genai-prices library."""

from .usage import Usage


def list_price(model: str, provider: str | None, usage: Usage) -> float | None:
    """The cost in dollars, if the model is known. `provider` is an id such as "openai", or the URL of its API."""
    import genai_prices  # Its table takes a quarter of a second to load.

    read = min(usage.cached_tokens, usage.input_tokens)
    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        cache_read_tokens=read,
        cache_write_tokens=min(usage.cache_write_tokens, usage.input_tokens - read),
        output_tokens=usage.output_tokens,
    )
    try:
        if provider and "://" in provider:
            return float(genai_prices.calc_price(tokens, model, provider_api_url=provider).total_price)
        return float(genai_prices.calc_price(tokens, model, provider_id=provider).total_price)
    except LookupError:
        return None
