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

    `limit=` takes one or a list, and adds to the thing's own `concurrency` and `rate`. A step's own `concurrency` and
    `rate` are shared by the steps of that name in that kind.

    The window slides: `"100/min"` allows 100 starts at once, then none until the first is a minute old. A start is
    counted on Redis's clock when its permit is granted, just before the work begins. Redis keeps one small entry for
    each start in the window.

    - Calls and new agents wait in Redis. An agent whose steps all wait for permits gives up its kind's permit, and
      leaves its worker after `linger`. Its `status().waiting_on` shows `permit`, and each `limit`. None of them holds
      a worker's slot.
    - Workers take turns, so one with a long backlog does not starve the others. There is no order among shards.
    - Work with several limits waits for one at a time and holds none of the others. If they keep being busy in turn,
      it holds what it has for longer at each try, so that it is not starved.
    - A permit comes back however the work ends. A dead worker's come back about a second after its lease is taken
      over.
    - Steps under the limit of their own kind take turns at their agent's permit.
    - A permit cannot stop code. A plain `def` handler that timed out, or a worker that was paused past its lease, can
      still be running when its permit has gone to other work.
    - Each worker applies the numbers in its own code, so during a deploy that changes them the larger can apply. Two
      different definitions of one name in a worker are a `ValueError`. A name that only steps use takes the numbers of
      the latest step, so they may come from data.
    - A step whose permit is granted on a full worker then waits for a slot, so it can start later than it was counted.

    An action reports no usage, so it refuses `tokens`. Under `tokens`, a request waits in its worker's memory until its
    reservation fits, and is then counted at what it used. One with no output cap is not given one, but reserves 8,192
    tokens of output. One that is larger than the limit goes when the window is empty, and one that succeeds without
    reporting usage keeps its reservation. A turn of a program, or a step that names the limit and reserves nothing,
    starts if anything is left.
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
