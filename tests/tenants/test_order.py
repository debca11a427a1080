"""Whose work starts next, and limits that count each tenant apart or change while workers run."""

import asyncio
from collections import Counter

import pytest

from relay_actors import Limit, LimitExceeded, NotFound, Relay, Settings, Worker
from tests.agents.support import eventually
from tests.support.effects import until
from tests.tenants.support import waits_of

one_shard = pytest.mark.parametrize("backend", ["one-shard"], indirect=True)


class Jobs:
    """An action, a kind, or a kind with a limited step, which tells whose work began, and waits while `held`."""

    def __init__(self, app, relay, sort, limit=None):
        self.began, self.running, self.most, self.gate = [], Counter(), Counter(), asyncio.Event()
        self.held = ()

        async def work(tenant, input):
            self.began.append(input if input is not None else tenant)
            self.running[tenant] += 1
            self.most[tenant] = max(self.most[tenant], self.running[tenant])
            try:
                await (self.gate.wait() if tenant in self.held else asyncio.sleep(0))
            finally:
                self.running[tenant] -= 1

        async def action(ctx, input: str | None):
            await work(ctx.tenant, input)

        async def agent(ctx, input: str | None):
            await ctx.options(limit=limit if sort == "step" else None).step("work", work, ctx.tenant, input)
            return "done"

        if sort == "call":
            self.target, self._start = app.action("job", limit=limit)(action), relay.invoke
        else:
            self.target, self._start = app.agent("job", limit=limit if sort == "agent" else None)(agent), relay.spawn

    async def start(self, count=1, input=None, **marks):
        return await asyncio.gather(*(self._start(self.target, input, **marks) for _ in range(count)))

    async def begun(self, count):
        await until(lambda: len(self.began) >= count, f"{count} starts", 30)
        return self.began


async def outcomes(started):
    return await asyncio.gather(*(each.result(30) for each in started))


@one_shard
@pytest.mark.parametrize(
    ("sort", "backlog"), [pytest.param("call", 100_000, marks=pytest.mark.slow), ("call", 4000), ("agent", 2000)]
)
async def test_a_newcomer_starts_within_one_workers_worth_of_starts(app, connect, serve, sort, backlog):
    jobs = Jobs(app, await connect(settings=Settings(max_mailbox=backlog)), sort)
    for _ in range(backlog // 2000):
        await jobs.start(2000, tenant="bulk")
    jobs.held = ("bulk",)
    worker = await serve(concurrency=50)
    await jobs.begun(50)

    (newcomer,) = await jobs.start(tenant="small")
    jobs.gate.set()
    await newcomer.result(30)
    await worker.__aexit__()

    assert jobs.began.index("small") < 50 + 50


@one_shard
@pytest.mark.parametrize("sort", ["call", "agent"])
async def test_priorities_share_the_turns_and_within_each_tenants_alternate(app, relay, serve, sort):
    jobs = Jobs(app, relay, sort)
    for priority, tenant in [("low", "a"), ("normal", None), ("normal", "a"), ("high", "a")]:
        await jobs.start(70, f"{priority} {tenant}", tenant=tenant, priority=priority)
    await serve(concurrency=1)

    assert Counter((await jobs.begun(84))[:84]) == {"high a": 64, "normal a": 8, "normal None": 8, "low a": 4}
    assert len(await jobs.begun(280)) == 280


@one_shard
async def test_within_a_tenant_the_oldest_goes_first(app, relay, serve):
    jobs = Jobs(app, relay, "call")
    for number in range(12):
        await jobs.start(1, str(number), tenant="acme")
    await serve(concurrency=1)

    assert await jobs.begun(12) == [str(number) for number in range(12)]


@pytest.mark.parametrize("sort", ["call", "agent", "step"])
async def test_a_tenant_at_its_limit_delays_nobody(app, relay, serve, sort):
    jobs = Jobs(app, relay, sort, Limit("jobs", concurrency=2, per_tenant=True))
    jobs.held = ("bulk",)
    bulk = await jobs.start(40, tenant="bulk")
    await serve(concurrency=6, linger=0.05)
    await jobs.begun(2)

    await outcomes(await jobs.start(10, tenant="small") + await jobs.start(10))
    assert jobs.began.count("bulk") == 2
    jobs.gate.set()
    await outcomes(bulk)

    assert max(jobs.most.values()) == 2
    assert Counter(jobs.began) == {"bulk": 40, "small": 10, None: 10}


@pytest.mark.parametrize("sort", ["call", "agent", "step"])
async def test_a_limit_is_changed_for_one_tenant_and_zero_holds_new_work(app, relay, serve, sort):
    jobs = Jobs(app, relay, sort, Limit("jobs", concurrency=2, per_tenant=True))
    jobs.held = ("acme", "globex")
    await serve(linger=0.05)
    started = await jobs.start(6, tenant="acme") + await jobs.start(6, tenant="globex")
    await jobs.begun(4)

    await relay.set_limit("jobs", tenant="acme", concurrency=5)
    await jobs.begun(7)
    await relay.set_limit("jobs", concurrency=0)
    rows = {each.tenant: (each.concurrency, sum(each.permits.values()), each.is_set) for each in await relay.limits()}
    assert rows == {None: (0, 0, True), "acme": (5, 5, True), "globex": (0, 2, False)}
    jobs.gate.set()
    await outcomes(started[:6])
    assert Counter(jobs.began) == {"acme": 6, "globex": 2}

    await relay.set_limit("jobs")
    await outcomes(started)
    assert jobs.most == {"acme": 5, "globex": 2}


async def test_an_agent_whose_steps_all_wait_for_permits_leaves_its_worker(app, relay, serve):
    jobs = Jobs(app, relay, "step", Limit("jobs", concurrency=1))
    jobs.held = (None,)
    await serve(linger=0.05)
    (first,) = await jobs.start()
    await jobs.begun(1)
    (second,) = await jobs.start()

    async def worker():
        return (await second.status()).worker

    await eventually(waits_of(second), [("permit", "work"), ("limit", "jobs")])
    await eventually(worker, None)
    jobs.gate.set()

    await outcomes([first, second])
    assert jobs.most == {None: 1}


async def test_a_limit_that_no_worker_knows_is_not_found(relay):
    with pytest.raises(NotFound, match="tikets"):
        await relay.set_limit("tikets", concurrency=1)


@one_shard
async def test_a_full_mailbox_refuses_only_the_tenant_that_filled_it(app, connect):
    jobs = Jobs(app, await connect(settings=Settings(max_mailbox=3)), "call")
    for tenant in ("acme", None, "globex"):
        await jobs.start(3, tenant=tenant)
        with pytest.raises(LimitExceeded):
            await jobs.start(tenant=tenant)


async def test_an_idle_tenant_leaves_no_key(app, server, namespace):
    async with Relay(server.url, namespace=namespace) as relay, Worker(app, relay):
        jobs = Jobs(app, relay, "call", Limit("jobs", concurrency=2, per_tenant=True))
        await outcomes([each for number in range(20) for each in await jobs.start(3, tenant=f"tenant-{number}")])

        def left():
            with server.client() as redis:
                named = [key for key in redis.scan_iter(f"{namespace}:*") if "tenant-" in key]
                return named + [
                    each for key in redis.keys(f"{namespace}:*:turns:*") for each in redis.zrange(key, 0, -1)
                ]

        await until(lambda: not [each for each in left() if "tenant-" in each], "no trace of the tenants", 20)
