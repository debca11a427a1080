"""Setting a limit's numbers while workers run, and listing limits with what holds and awaits each."""

import asyncio

import msgspec

from ...model.info import LimitInfo
from ...model.limits import NO_NUMBERS, Limit, Numbers, Overrides, numbers_of, parse_rate, parse_tokens
from ...model.marks import check_tenant
from ...model.names import check_name
from ...store.commands.limits import ReadUse, SetLimit, share_name
from ...store.commands.reads import ReadQueue, ReadQueueLimits
from ...store.limits import read_declared, read_overrides
from ...store.queues import Queue
from ...store.store import Store


async def set_limit(store: Store, name: str, tenant: str | None, numbers: Numbers) -> None:
    if numbers.concurrency is not None and (type(numbers.concurrency) is not int or numbers.concurrency < 0):
        raise ValueError(f"concurrency must be a whole number, 0 or more, got {numbers.concurrency!r}")
    if numbers.rate is not None:
        parse_rate(numbers.rate, least=0)
    if numbers.tokens is not None:
        parse_tokens(numbers.tokens, least=0)
    command = SetLimit(limit=check_name(name, "a limit's name"), tenant="" if tenant is None else check_tenant(tenant))
    command.numbers = None if numbers == NO_NUMBERS else msgspec.json.encode(numbers).decode()
    await store.namespace.require_upgrade("set_limit")
    await store.submit(command)


async def list_limits(store: Store) -> list[LimitInfo]:
    declared, overrides, by_queue = await asyncio.gather(
        read_declared(store), read_overrides(store), store.submit(ReadQueueLimits())
    )

    async def rows_of(limit: Limit) -> list[LimitInfo]:
        queues = sorted(queue for queue, names in by_queue.items() if limit.name in names)
        in_use = (await store.submit(ReadUse(limit=limit.name, window=0))).tenants
        tenants = sorted((in_use | overrides.get(limit.name, {}).keys()) - {""})
        return await asyncio.gather(*(_row(store, limit, overrides, queues, each) for each in (None, *tenants)))

    lists = await asyncio.gather(*map(rows_of, sorted(declared, key=lambda limit: limit.name)))
    return [row for rows in lists for row in rows]


async def _row(store: Store, limit: Limit, overrides: Overrides, queues: list[Queue], tenant: str | None) -> LimitInfo:
    """The first row of a limit for each tenant has the default numbers, and the use of the work that has no tenant."""
    share = "" if tenant is None and limit.per_tenant else tenant
    numbers = numbers_of(limit, overrides, share)
    most_starts, window = parse_rate(numbers.rate, least=0) if numbers.rate else (None, 0)
    token_window = parse_tokens(numbers.tokens, least=0)[1] if numbers.tokens else 0
    name = share_name(limit.name, share)
    use = await store.submit(ReadUse(limit=name, window=round(window * 1000), token_window=round(token_window * 1000)))
    counts = await asyncio.gather(*(store.everywhere(ReadQueue(queue=queue, tenant=tenant)) for queue in queues))
    used = ((sum(use.permits.values()), numbers.concurrency), (use.starts, most_starts))
    return LimitInfo(
        name=limit.name,
        tenant=tenant,
        per_tenant=limit.per_tenant,
        concurrency=numbers.concurrency,
        rate=numbers.rate,
        tokens=numbers.tokens,
        is_set=(tenant or "") in overrides.get(limit.name, ()),
        permits=use.permits,
        starts=use.starts,
        tokens_used=use.tokens,
        is_full=any(most is not None and count >= most for count, most in used),
        actions=tuple(queue.name for queue in queues if queue.type == "action"),
        kinds=tuple(queue.name for queue in queues if queue.type == "agent"),
        queued=sum(max(0, each.length - each.held) for shards in counts for each in shards),
        waiting=tuple(sorted(use.waiting)),
    )
