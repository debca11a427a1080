"""Applying a shard's filings to the tables, in order, by whoever wants them to be up to date.

Each transaction takes the next number of its shard, and fails if another has been taken since before its page was read.
So one that stalled cannot put back what a later one has erased.
"""

import asyncio
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from ...model.events.entries import order_of
from ..commands.agents import ReadHead
from ..commands.archive import ReadFilings, RunFiled
from ..heads import Head
from ..store import Store
from ..transport.shard import Shard

if TYPE_CHECKING:
    from .sql.database import Tables

_PAGE = 1024


async def apply_filings(store: Store, shard: Shard, timeout: float | None = None) -> None:
    """Those that there are now. `store` is not a tenant's."""
    waiting, end = await shard.submit(ReadFilings(count=1), timeout)
    while waiting:
        waiting, _ = await shard.submit(ReadFilings(count=1, done=await _apply_page(store, shard, timeout)), timeout)
        if any(order_of(position)[0] > end for position in waiting):
            return


async def _apply_page(store: Store, shard: Shard, timeout: float | None) -> list[str]:
    """Gives the positions that it has applied: none, if another process was first."""
    turn = await store.archive.run(lambda tables: tables.namespaces.turn(shard.index), timeout)
    page, _ = await shard.submit(ReadFilings(count=_PAGE), timeout)
    # A run that ends here may have entries which a later generation still reads.
    ended = {each.name for each in page.values() if isinstance(each, RunFiled) and not each.in_redis}
    heads = await read_heads(store, ended, timeout)

    def apply(tables: "Tables") -> bool:
        if is_next := tables.namespaces.take_turn(shard.index, turn):
            tables.apply(page, heads)
        return is_next

    applied = bool(page) and await store.archive.run(apply, timeout, writes=True)
    return list(page) if applied else []


async def apply_all_filings(store: Store, timeout: float | None = None) -> None:
    whole = store.whole
    await asyncio.gather(*map(partial(apply_filings, whole, timeout=timeout), whole.shards))


async def read_heads(store: Store, names: Iterable[str], timeout: float | None) -> dict[str, Head | None]:
    """As Redis has them."""
    reads = {name: store.submit(ReadHead(agent=name), timeout) for name in names}
    return dict(zip(reads, await asyncio.gather(*reads.values()), strict=True))
