"""Caps that hold across the whole fleet."""

import re
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction

from msgspec import Struct

from .names import check_name

# Lua counts in doubles. Nobody can tell these from more, or from longer.
_MOST, _LONGEST = 10**14, 1000 * 365 * 86400.0
_RATE = re.compile(r"\s*(\d{1,100})\s*/\s*(\d+(?:\.\d+)?)?\s*([a-z]+)\s*")
_ABBREVIATED = re.compile(r"^\s*(\d{1,20}(?:\.\d{1,20})?)\s*([km])(?=\s*/)")
_UNITS = {
    **dict.fromkeys(("s", "sec", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
}


@dataclass(frozen=True, slots=True)
class Limit:
    """A cap shared by everything that names it: at most `concurrency` at once, and `rate` starts in any window.

    `tokens`, such as "2M/min", caps what model requests use. With `per_tenant`, each tenant is counted apart.
    """

    name: str
    _: KW_ONLY
    concurrency: int | None = None
    rate: str | None = None
    tokens: str | None = None
    per_tenant: bool = False

    def __post_init__(self) -> None:
        check_name(self.name, "a limit's name")
        if self.concurrency is None and self.rate is None and self.tokens is None:
            raise ValueError(f"the limit {self.name!r} needs a concurrency, a rate or tokens")
        if self.concurrency is not None and (not isinstance(self.concurrency, int) or self.concurrency < 1):
            raise ValueError(f"concurrency must be a whole number, 1 or more, got {self.concurrency!r}")
        if self.rate is not None:
            parse_rate(self.rate)
        if self.tokens is not None:
            parse_tokens(self.tokens)


class Numbers(Struct, frozen=True, omit_defaults=True):
    """A limit's numbers, each of which may be absent. 0 holds all new work."""

    concurrency: int | None = None
    rate: str | None = None
    tokens: str | None = None

    def over(self, others: "Numbers | Limit") -> "Numbers":
        own = ((getattr(self, name), getattr(others, name)) for name in self.__struct_fields__)
        return Numbers(*(other if value is None else value for value, other in own))


NO_NUMBERS = Numbers()

Overrides = dict[str, dict[str, Numbers]]
"""What `set_limit` has stored, by limit and by tenant. The empty tenant stands for the limit as a whole."""


def numbers_of(limit: Limit, overrides: Overrides, tenant: str | None) -> Numbers:
    """Those in force: for all work together, or for what one tenant has on top of that."""
    stored = overrides.get(limit.name, {})
    whole = stored.get("", NO_NUMBERS).over(limit)
    if tenant is None:
        return NO_NUMBERS if limit.per_tenant else whole
    own = stored.get(tenant, NO_NUMBERS) if tenant else NO_NUMBERS
    return own.over(whole) if limit.per_tenant else own


def parse_rate(rate: str, least: int = 1) -> tuple[int, float]:
    """`"100/min"` or `"5/10s"` as a count and a window in seconds."""
    match = _RATE.fullmatch(rate.lower()) if isinstance(rate, str) else None
    if match and match[3] in _UNITS and int(match[1]) >= least and (window := float(match[2] or 1) * _UNITS[match[3]]):
        return min(int(match[1]), _MOST), min(window, _LONGEST)
    raise ValueError(f'rate must read like "100/min", "5/10s" or "1000/hour", got {rate!r}')


def parse_tokens(tokens: str, least: int = 1) -> tuple[int, float]:
    """As a rate, whose count may be in thousands or millions: `"500k/min"`, `"1.5M/min"`."""
    try:
        return parse_rate(_ABBREVIATED.sub(_in_full, tokens.lower()) if isinstance(tokens, str) else tokens, least)
    except ValueError:
        raise ValueError(f'tokens must be a rate like "2M/min", "500k/min" or "9000/10s", got {tokens!r}') from None


def _in_full(count: re.Match[str]) -> str:
    return str(int(Fraction(count[1]) * (10**3 if count[2] == "k" else 10**6)))


def check_agreement(limits: Iterable[Limit]) -> None:
    first: dict[str, Limit] = {}
    for limit in limits:
        if first.setdefault(limit.name, limit) != limit:
            raise ValueError(f"the limit {limit.name!r} is defined twice, differently: {first[limit.name]} and {limit}")


def limits_of(
    owner: str, concurrency: int | None, rate: str | None, limit: Limit | Iterable[Limit] | None
) -> tuple[Limit, ...]:
    """All the caps on one thing, in the order to take them: its own, then shared ones by name, so none deadlock."""
    own = [] if concurrency is None and rate is None else [Limit(owner, concurrency=concurrency, rate=rate)]
    shared = [] if limit is None else [limit] if isinstance(limit, Limit) else list(limit)
    if not all(isinstance(item, Limit) for item in shared):
        raise TypeError(f"limit must be a Limit or a list of them, got {limit!r}")
    return (*own, *sorted(set(shared), key=lambda item: item.name))
