"""`RequestMeter`: how a request to a model is priced, capped, reserved and counted."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self, TypedDict

import msgspec
from msgspec.structs import replace

from ...model.errors import UnknownCost
from ...model.prices import list_price
from ...model.usage import Usage
from ..capacity.reservations import Reservation
from ..capacity.tokens import TokenReservation
from .host import Host
from .spending import Spending, spending_of

_DEFAULT_CAP = 8192
# Prose has about four, so this errs on the safe side for code, numbers and other scripts too.
_BYTES_PER_TOKEN = 2
# A model is charged for a file by its pixels, pages or seconds, which take far more bytes than words do.
_BASE64 = re.compile(rb"[A-Za-z0-9+/_-]{1000,}")
_BASE64_PER_TOKEN = 50
# A request whose cost only its reply can tell reserves more than any budget has, so that it goes alone.
_UNKNOWN_USD = 1e6
_EXAMPLE = "price=lambda usage: (3 * usage.input_tokens + 15 * usage.output_tokens) / 1e6"


class MeterOptions(TypedDict, total=False):
    """The keywords of `AgentContext.meter`."""

    max_output_tokens: int | None
    price: Callable[[Usage], float] | None
    provider: str | None
    reports_cost: bool


@dataclass(eq=False)
class RequestMeter:
    """One request to a model, from `ctx.meter`. Send it with `max_output_tokens`, and `report` its usage.

    If the request is a whole step, run that with `ctx.options(reserve=meter)`. Inside a larger step, send it under
    `async with meter:`. Either way it waits for room in every budget and limit, and its last report is counted.
    """

    _host: Host = field(repr=False)
    model: str
    _prompt: object = field(repr=False)
    max_output_tokens: int | None = None
    price: Callable[[Usage], float] | None = None
    provider: str | None = None
    reports_cost: bool = False
    usage: Usage = field(default_factory=Usage, init=False)
    _open: tuple[Spending, Reservation, TokenReservation] | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.max_output_tokens is None and self._host.journal.head.budget():
            self.max_output_tokens = _DEFAULT_CAP

    def report(self, usage: Usage) -> Usage:
        """Note the request's running total, as often as the provider gives one. Gives it with its cost."""
        if self.price:
            usage = replace(usage, usd=self.price(usage))
        elif usage.tokens and not usage.usd:
            usage = replace(usage, usd=list_price(self.model, self.provider, usage) or 0.0)
        self.usage = usage
        return usage

    def check(self, usage: Usage) -> None:
        """Raise `UnknownCost` if a budget in `usd` could make nothing of a finished request's usage."""
        if self._max_usd is None or usage.usd:
            return
        if not self._is_priced():
            raise self._no_price()
        if usage == Usage():
            cure = "spawn the agent with no budget in usd"
            raise UnknownCost(f"{self.model} reports no usage, so a budget in usd would count nothing: {cure}")

    async def __aenter__(self) -> Self:
        journal, ownership = self._host.journal, self._host.ownership
        if not (ownership and (step := journal.current_step())):
            raise RuntimeError("`async with meter` works only inside a step; for a whole step, pass it as reserve=")
        if self._open:
            raise RuntimeError("a meter is for one request at a time: get another from ctx.meter(...)")
        spending = spending_of(journal, ownership, step)
        most = self._begin(spending)
        reservation = await spending.reserve(most, midway=True)
        try:
            self._open = spending, reservation, await spending.reserve_tokens(most.tokens)
        except BaseException:
            reservation.give_back()
            raise
        return self

    async def __aexit__(self, raised: type[BaseException] | None, *_: object) -> None:
        assert self._open
        (spending, reservation, tokens), self._open = self._open, None
        spending.count(self.usage, reservation, self.model)
        tokens.use(self.usage.tokens)
        tokens.close(succeeded=raised is None)

    def _begin(self, spending: Spending) -> Usage:
        """The most that it is expected to use."""
        self.usage = Usage()
        if not (self._host.journal.head.budget() or spending.tokens.limiters):
            return Usage()
        most = Usage(input_tokens=_tokens_in(self._prompt), output_tokens=self.max_output_tokens or _DEFAULT_CAP)
        if self._max_usd is None:
            return most
        if not (self.reports_cost or self._is_priced()):
            raise self._no_price()
        if self.price:
            return replace(most, usd=self.price(most))
        # A gateway that reports costs charges about what the model's maker does.
        guesses = (list_price(self.model, provider, most) for provider in (self.provider, None))
        return replace(most, usd=next((usd for usd in guesses if usd is not None), _UNKNOWN_USD))

    @property
    def _max_usd(self) -> float | None:
        budget = self._host.journal.head.budget()
        return budget.usd if budget else None

    def _is_priced(self) -> bool:
        return self.price is not None or list_price(self.model, self.provider, Usage()) is not None

    def _no_price(self) -> UnknownCost:
        return UnknownCost(
            f"{self.model} has no known price and reports no cost, so a budget in usd would count nothing: "
            f"give the agent your model's prices, as in {_EXAMPLE}"
        )


def _tokens_in(prompt: object) -> int:
    try:
        text = msgspec.json.encode(prompt, enc_hook=repr)
    except (TypeError, ValueError, RecursionError):  # A lone surrogate, an odd key or a cycle.
        text = ascii(prompt).encode()
    files = sum(match.end() - match.start() for match in _BASE64.finditer(text))
    return (len(text) - files) // _BYTES_PER_TOKEN + files // _BASE64_PER_TOKEN
