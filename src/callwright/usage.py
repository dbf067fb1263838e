"""What requests have used: tokens, and money where a price is known."""

from dataclasses import dataclass, field

from .pricing import compute_cost


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens and requests. `input_tokens` includes those read from the cache and those written to it."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    requests: int = 0
    cache_write_tokens: int = 0
    model: str = field(default="", compare=False)  # "provider:name"; in a sum, the last one that answered
    steps: tuple[Usage, ...] = field(default=(), compare=False, repr=False)  # in a sum, its terms

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cost(self) -> float | None:
        """US dollars at list prices, computed on each read. None if a step has no price or reported no tokens."""
        total = 0.0
        for step in self._list_terms():
            step_cost = step._compute_step_cost()
            if step_cost is None:
                return None
            total += step_cost
        return total

    def __add__(self, other: Usage) -> Usage:
        if other is NO_USAGE:
            return self
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            self.reasoning_tokens + other.reasoning_tokens,
            self.requests + other.requests,
            self.cache_write_tokens + other.cache_write_tokens,
            other.model or self.model,
            self._list_terms() + other._list_terms(),
        )

    def merge_steps(self, model: str) -> Usage:
        """Return these counts as a single step of `model`."""
        return Usage(
            self.input_tokens,
            self.output_tokens,
            self.cached_tokens,
            self.reasoning_tokens,
            self.requests,
            self.cache_write_tokens,
            model,
        )

    def _compute_step_cost(self) -> float | None:
        if not self.total_tokens:
            return None
        return compute_cost(
            self.model,
            input_tokens=self.input_tokens,
            output_tokens=self.output_tokens,
            cache_read_tokens=self.cached_tokens,
            cache_write_tokens=self.cache_write_tokens,
        )

    def _list_terms(self) -> tuple[Usage, ...]:
        if self is NO_USAGE:
            return ()
        return self.steps or (self,)


NO_USAGE = Usage()
