"""List prices, from the data that genai-prices bundles. Nothing here uses the network."""

lazy import genai_prices

# The providers whose id in genai-prices is neither our name nor one of its aliases.
_PRICE_LIST_IDS = frozendict(foundry="azure")


def compute_cost(
    model_label: str, *, input_tokens: int, output_tokens: int, cache_read_tokens: int, cache_write_tokens: int
) -> float | None:
    """Return the cost in US dollars for "provider:name", or None if it has no price or the counts are inconsistent."""
    provider_name, _, model_name = model_label.partition(":")
    if not model_name:
        return None
    if provider_name == "vertex":  # its Chat endpoint takes "publisher/name", which the price list does not
        model_name = model_name.removeprefix("google/")
    try:
        counts = genai_prices.Usage(
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cache_read_tokens=cache_read_tokens,
            cache_write_tokens=cache_write_tokens,
        )
        provider_id = _PRICE_LIST_IDS.get(provider_name, provider_name)
        return float(genai_prices.calc_price(counts, model_name, provider_id=provider_id).total_price)
    except LookupError, ValueError:
        return None
