"""The limits that workers have declared, and the numbers that were set in place of theirs."""

import asyncio
from collections.abc import AsyncIterator

import msgspec

from ..model.limits import Limit, Numbers, Overrides, parse_rate, parse_tokens
from .commands.limits import DropDeadPermits, ForgetLimit, ReadLimits, ReadUse, share_name
from .commands.reads import ReadQueueLimits
from .store import FOREVER, Store

# Seconds for which a name is kept after its last use has left its window. A weekly job keeps its own.
_KEPT = 8 * 86_400


class _Declared(Numbers, frozen=True):
    used_at: int = 0

    def kept_until(self) -> float:
        rate, tokens = self.rate and parse_rate(self.rate), self.tokens and parse_tokens(self.tokens)
        return self.used_at / 1000 + max(rate[1] if rate else 0, tokens[1] if tokens else 0) + _KEPT


async def read_declared(store: Store) -> list[Limit]:
    return [msgspec.json.decode(text, type=Limit) for text in (await _read_all(store, False, None)).values()]


async def read_overrides(store: Store, timeout: float | None = None) -> Overrides:
    found: Overrides = {}
    for field, text in (await _read_all(store, True, timeout)).items():
        name, _, tenant = field.partition("\t")
        found.setdefault(name, {})[tenant] = msgspec.json.decode(text, type=Numbers)
    return found


async def forget_unused(store: Store) -> None:
    """Forget the limits that nobody has used for long, but for those that are set, or that a queue has."""
    # What is set or announced after these reads has a fresh time of use.
    overrides, by_queue = await read_overrides(store, FOREVER), await store.submit(ReadQueueLimits(), FOREVER)
    wanted, now = set(overrides).union(*by_queue.values()), store.endpoint.clock.time()
    async for page in _pages(store, False, FOREVER):
        unused = (name for name, text in page.items() if name not in wanted and _has_lapsed(text, now))
        await asyncio.gather(*(_forget(store, name, page[name]) for name in unused))


def _has_lapsed(text: str, now: float) -> bool:
    try:
        return msgspec.json.decode(text, type=_Declared).kept_until() < now
    except ValueError:  # A newer release wrote it.
        return False


async def _forget(store: Store, name: str, stored: str) -> None:
    """The name goes last, so that a sweep which is cut short can be done again."""
    tenants = (await store.submit(ReadUse(limit=name, window=0), FOREVER)).tenants
    shares = (share_name(name, tenant) for tenant in {None, "", *tenants})
    await asyncio.gather(*(store.submit(DropDeadPermits(limit=share), FOREVER) for share in shares))
    await store.submit(ForgetLimit(limit=name, stored=stored), FOREVER)


async def _read_all(store: Store, overrides: bool, timeout: float | None) -> dict[str, str]:
    return {field: text async for page in _pages(store, overrides, timeout) for field, text in page.items()}


async def _pages(store: Store, overrides: bool, timeout: float | None) -> AsyncIterator[dict[str, str]]:
    read = ReadLimits(cursor="0", overrides=overrides)
    while True:
        read.cursor, page = await store.submit(read, timeout)
        yield page
        if read.cursor == "0":
            return
