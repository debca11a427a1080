"""Fleet-wide `concurrency`, `rate` and `Limit`."""

import asyncio
import time

import pytest

from relay_actors import Action, ActionFailed, App, Limit, Relay, Worker
from tests.coordination import limited_app
from tests.coordination.variants import also_replayed
from tests.support.effects import until
from tests.support.processes import Workers
from tests.support.proxy import Proxy


class Gauge:
    """Work that counts how much of it runs at once. It waits for `go`."""

    def __init__(self):
        self.running = self.most = 0
        self.began = []
        self.go = asyncio.Event()

    async def work(self, label: int | str) -> None:
        self.began.append(label)
        self.running += 1
        self.most = max(self.most, self.running)
        try:
            await self.go.wait()
            await asyncio.sleep(0.002)
        finally:
            self.running -= 1

    async def handle(self, ctx, label: int | str) -> None:
        await self.work(label)

    async def reaches(self, count):
        await until(lambda: len(self.began) >= count, f"{count} to begin", 30)


@pytest.fixture
def gauge():
    return Gauge()


@pytest.fixture
def ping(app, relay):
    """A few calls of an action that has no limit: time for anything that could start to have done so."""
    action = app.register_action("ping", lambda ctx: None)

    async def ping():
        for _ in range(5):
            await relay.call(action, timeout=30)

    return ping


@pytest.fixture
def fleet(connect, serve):
    async def start(**options):
        for _ in range(2):
            await serve(relay=await connect(), **options)

    return start


def define(app, relay, what, work, name="job", **caps):
    """A function that runs `work(label)` to its end, under `caps` on an action, on a kind or on a step."""

    async def as_action(ctx, label: int | str) -> None:
        await work(label)

    async def as_agent(ctx, label: int | str) -> None:
        await ctx.options(**caps if what == "step" else {}).step("work", work, label)

    if what == "action":
        action = app.register_action(name, as_action, **caps)
        return lambda label: relay.call(action, label)
    kind = app.agent(name, **caps if what == "kind" else {})(as_agent)

    async def run(label):
        assert (await (await relay.spawn(kind, label)).wait_for_exit()).cause == "completed"

    return run


everywhere = pytest.mark.parametrize("what", ["action", "kind", "step"])


@everywhere
async def test_concurrency_holds_across_workers_and_shards(app, relay, fleet, gauge, ping, what):
    run = define(app, relay, what, gauge.work, concurrency=3)
    await fleet()
    jobs = asyncio.gather(*map(run, range(20)))
    await gauge.reaches(3)
    await ping()
    gauge.go.set()
    await jobs
    assert (gauge.most, sorted(gauge.began)) == (3, list(range(20)))


@everywhere
async def test_a_rate_admits_its_count_and_no_more(app, relay, fleet, gauge, ping, what):
    run = define(app, relay, what, gauge.work, rate="5/hour")
    gauge.go.set()
    await fleet()
    jobs = asyncio.gather(*map(run, range(12)))
    await gauge.reaches(5)
    await ping()
    assert len(gauge.began) == 5
    jobs.cancel()
    await asyncio.wait([jobs])


async def test_a_rate_goes_on_as_its_window_moves(app, relay, fleet):
    began = []

    async def work(_: int) -> None:
        began.append(time.time())

    run = define(app, relay, "action", work, rate="4/0.2s", concurrency=2)
    await fleet()
    start = time.time()
    await asyncio.gather(*map(run, range(12)))
    # Load can only make a start later, so this holds however slow the machine is.
    assert all(at - start >= 0.199 * (index // 4) for index, at in enumerate(sorted(began)))


@also_replayed
async def test_a_limit_is_shared_by_actions_kinds_and_steps(app, relay, fleet, gauge, ping):
    shared = Limit("api", concurrency=2)
    runs = [define(app, relay, what, gauge.work, what, limit=shared) for what in ("action", "kind", "step")]
    await fleet()
    jobs = asyncio.gather(*(run(number) for run in runs for number in range(5)))
    await gauge.reaches(2)
    await ping()
    gauge.go.set()
    await jobs
    assert (gauge.most, len(gauge.began)) == (2, 15)


@everywhere
async def test_work_that_waits_for_a_permit_holds_no_slot(app, relay, serve, gauge, ping, what):
    run = define(app, relay, what, gauge.work, concurrency=1)
    await serve(concurrency=2)
    jobs = asyncio.gather(*map(run, range(6)))
    await gauge.reaches(1)
    await ping()
    gauge.go.set()
    await jobs
    assert gauge.most == 1


@pytest.mark.parametrize("what", ["action", "step"])
@pytest.mark.parametrize("cap", [{"concurrency": 1}, {"rate": "1/hour"}], ids=["concurrency", "rate"])
async def test_work_that_waits_for_one_limit_holds_nothing_of_another(app, relay, serve, gauge, ping, what, cap):
    free, busy = Limit("a", **cap), Limit("b", concurrency=1)
    hog = define(app, relay, "action", gauge.work, "hog", limit=busy)
    both = define(app, relay, what, gauge.work, "both", limit=[free, busy])
    await serve()
    jobs = [asyncio.ensure_future(hog("hog"))]
    await gauge.reaches(1)
    jobs.append(asyncio.ensure_future(both("both")))
    await ping()
    await relay.call(app.register_action("other", lambda ctx: None, limit=free), timeout=30)
    assert gauge.began == ["hog"]
    for job in jobs:
        job.cancel()


async def test_work_that_needs_two_busy_limits_is_not_starved(app, relay, fleet):
    limits = [Limit(name, concurrency=1) for name in "ab"]

    def spinner(limit):
        async def spin(ctx) -> None:
            await ctx.relay.invoke(action)
            await asyncio.sleep(0.02)

        action = app.register_action(f"spin-{limit.name}", spin, limit=limit)
        return action

    spinners = list(map(spinner, limits))
    both = app.register_action("both", lambda ctx: "ran", limit=limits)
    await fleet()
    await asyncio.gather(*(relay.call(each) for each in spinners * 2))
    assert await relay.call(both, timeout=60) == "ran"


async def test_workers_take_turns_at_a_shared_limit(connect, relay, serve, gauge):
    for name in "ab":
        app = App()
        app.register_action(name, gauge.handle, limit=Limit("api", concurrency=1))
        await serve(app, await connect())
    calls = asyncio.gather(*(relay.call(Action(name), name) for name in "ab" for _ in range(20)))
    await gauge.reaches(1)
    gauge.go.set()
    await calls
    assert min(gauge.began[:20].count(name) for name in "ab") >= 3


async def test_limited_work_gets_its_turn_on_a_worker_that_is_always_full(app, relay, serve):
    @app.action("spin")
    async def spin(ctx) -> None:
        await ctx.relay.invoke(spin)

    limited = app.register_action("limited", lambda ctx: "ran", concurrency=5)
    await serve(concurrency=1)
    await asyncio.gather(*(relay.call(spin) for _ in range(20)))
    assert await relay.call(limited, timeout=30) == "ran"


@also_replayed
async def test_a_parked_agent_holds_no_permit(app, relay, fleet):
    @app.agent("nest", concurrency=1)
    async def nest(ctx, depth: int) -> int:
        return 1 + await (await ctx.spawn(nest, depth - 1)).result() if depth else (await ctx.receive()).data

    await fleet()
    top = await relay.spawn(nest, 2)
    await relay.send((await relay.once(nest.spawned().where(lambda e: e.input == 0), after="oldest")).agent, 10)
    assert await top.result(30) == 12


@pytest.mark.parametrize("linger", [0, 60], ids=["evicted", "in-memory"])
async def test_a_rate_that_is_used_up_does_not_stop_an_agent_from_resuming(app, relay, serve, ping, linger):
    @app.agent("echo", rate="1/hour", concurrency=1)
    async def echo(ctx) -> str:
        return (await ctx.receive()).data

    await serve(linger=linger)
    first = await relay.spawn(echo)
    await first.wait_for_idle()
    others = [await relay.spawn(echo) for _ in range(8)]
    await ping()
    await first.send("awake")
    assert await first.result(30) == "awake"
    assert {(await each.status()).state for each in others} == {"queued"}


async def test_agents_that_wait_for_a_rate_outlive_their_worker_and_can_be_released(app, relay, serve):
    @app.agent("quick", rate="2/0.2s")
    async def quick(ctx) -> str:
        return "ran"

    worker = await serve()
    agents = await asyncio.gather(*(relay.spawn(quick) for _ in range(8)))
    await relay.once(quick.exited(), after="oldest")
    await worker.__aexit__()
    await agents.pop().release()
    await serve()
    assert [await agent.result(30) for agent in agents] == ["ran"] * 7


async def test_agents_that_wait_for_a_rate_start_once_a_deploy_drops_it(relay, serve):
    async def quick(ctx) -> str:
        return "ran"

    old, new = App(), App()
    kind = old.agent("quick", rate="1/hour")(quick)
    new.agent("quick")(quick)
    agents = await asyncio.gather(*(relay.spawn(kind) for _ in range(8)))
    worker = await serve(old)
    await relay.once(kind.exited(), after="oldest")
    await worker.__aexit__()
    await serve(new)
    assert [await agent.result(20) for agent in agents] == ["ran"] * 8


async def test_every_way_of_ending_gives_the_permit_back(app, relay, serve, gauge):
    only_one = Limit("api", concurrency=1)
    stuck = app.register_action("stuck", gauge.handle, limit=only_one)
    slow = app.register_action("slow", gauge.handle, limit=only_one, timeout=0.01)
    failing = app.register_action("failing", lambda ctx, _: 1 / 0, limit=only_one, retries=1, backoff=0.001)

    @app.agent("holder")
    async def holder(ctx) -> None:
        await ctx.options(limit=only_one).step("work", gauge.work, "step")

    worker = await serve()
    call = await relay.invoke(stuck, "cancelled")
    await gauge.reaches(1)
    waiting = await relay.spawn(holder)
    await waiting.wait_for_ready()
    await waiting.release()
    await call.cancel()
    for action in (slow, failing):
        with pytest.raises(ActionFailed):
            await relay.call(action, "fails", timeout=30)
    gauge.began.clear()
    running = await relay.spawn(holder)
    await gauge.reaches(1)
    await running.release()
    await relay.invoke(stuck, "drained")
    await gauge.reaches(2)
    await worker.__aexit__()
    await serve()
    await gauge.reaches(3)
    assert (gauge.began, gauge.most) == (["step", "drained", "drained"], 1)


async def test_a_dead_workers_permits_come_back(server, namespace, tmp_path):
    async with Relay(server.url, namespace=namespace, shards=4) as relay:
        with Workers("tests.coordination.limited_app:app", server.url, namespace, tmp_path) as workers:
            await workers.start_together(2, lease=2)
            call = await relay.invoke(limited_app.action, "call")
            (first,) = await workers.effects.wait_for("began")
            agent = await relay.spawn(limited_app.agent, "step")
            await agent.wait_for_ready()
            assert workers.effects.values("began") == ["call"]

            next(worker for worker in workers.started if worker.pid == first.pid).kill()
            assert (await workers.effects.wait_for("began", 2))[1].pid != first.pid
            workers.effects.open("go")
            assert (await call.result(60), await agent.result(60)) == ("call", "step")


@pytest.mark.parametrize("cap", [{"concurrency": 2}, {"rate": "2/hour"}], ids=["concurrency", "rate"])
async def test_a_grant_whose_reply_is_lost_is_not_counted_twice(app, server, namespace, gauge, cap):
    @app.agent("pair")
    async def pair(ctx) -> None:
        await asyncio.gather(*(ctx.options(**cap).step("work", gauge.work, number) for number in range(2)))

    with Proxy(server.port) as proxy:
        async with Relay(proxy.url, namespace=namespace) as relay, Worker(app, relay, drain=0):
            dropped = proxy.drop_reply(b'"in_line"')
            await relay.spawn(pair)
            await gauge.reaches(2)
    assert dropped.is_set()


@pytest.mark.parametrize("caps", [{}, {"concurrency": 0}, {"rate": "fast"}, {"rate": "0/s"}, {"rate": "5/fortnight"}])
def test_a_limit_must_make_sense(caps):
    with pytest.raises(ValueError, match=r"concurrency|rate"):
        Limit("api", **caps)


async def test_one_name_cannot_be_two_limits(app, serve):
    for count in (1, 2):
        app.register_action(f"job-{count}", lambda ctx: None, limit=Limit("api", concurrency=count))
    with pytest.raises(ValueError, match="defined twice"):
        await serve()
