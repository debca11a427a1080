"""What models cost, and caps on it."""

import math
from typing import Literal

from msgspec import Struct


class Usage(Struct, frozen=True, kw_only=True):
    """Tokens and money spent.

    `cached_tokens` were read from a provider's cache and `cache_write_tokens` written to it. Both are part of the
    input, and `reasoning_tokens` are part of the output.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    usd: float = 0.0

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            _check_amount(name, getattr(self, name))

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: getattr(self, name) + getattr(other, name) for name in self.__struct_fields__})


class Budget(Struct, frozen=True, kw_only=True):
    """The most that an agent and its descendants may spend together.

    Past it they exit, or with `on_exceeded="pause"` wait for a larger one. In a retry, a fork or a resume, an
    `on_exceeded` that is left out stays as it was.
    """

    tokens: int | None = None
    usd: float | None = None
    on_exceeded: Literal["exit", "pause"] | None = None

    def __post_init__(self) -> None:
        if self.on_exceeded not in ("exit", "pause", None):
            raise ValueError(f'on_exceeded must be "exit" or "pause", got {self.on_exceeded!r}')
        for name in ("tokens", "usd"):
            if (amount := getattr(self, name)) is not None:
                _check_amount(name, amount)


def _check_amount(name: str, amount: float) -> None:
    if not 0 <= amount < math.inf or (name != "usd" and not isinstance(amount, int)):
        kind = "number" if name == "usd" else "whole number"
        raise ValueError(f"{name} must be a {kind}, zero or more, got {amount!r}")
