"""Runs whose heads have left Redis, how long they are kept, and what they cost."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from relay_actors import ActionDenied, AgentContext, Conflict, NotFound, Settings, Unavailable, Usage
from relay_actors.store.archive.tidying import drop_old_rows
from tests.archive.support import AT_ONCE, one_database, story
from tests.support.effects import until

DAY_MS = 86_400_000


@pytest.fixture
def job(app):
    @app.agent("job")
    async def job(ctx: AgentContext, text: str) -> str:
        await ctx.step("work", job.ran.append, text)
        if text in job.broken:
            raise ValueError(text)
        return text.upper()

    job.__dict__.update(ran=[], broken=set())
    return job


async def names(relay, **filters):
    found, after = [], None
    while True:
        page = await relay.agents(limit=2, after=after, **filters)
        found += [status.name for status in page]
        if not (after := page.next):
            return found


async def test_a_run_is_read_after_its_head_has_gone(app, job, relay, serve, stored):
    @app.agent("parent")
    async def parent(ctx: AgentContext) -> str:
        return await (await ctx.spawn(job, "x" * 600, name="child")).result()

    @app.agent("reader")
    async def reader(ctx: AgentContext) -> str:
        return await (await ctx.attach("child")).result()

    await serve(force_replay=True)
    run = await relay.spawn(parent, name="p")
    await run.wait_for_exit()
    warm, status = await story(run, children=True), await run.status()
    await stored.lose_heads("p", "child")

    assert not [key for key in stored.all_keys() if key.endswith((":p", ":child"))]
    for handle in (run, await relay.attach("p")):
        assert await story(handle, children=True) == warm
        assert [event.id async for event in handle.events(after=warm[0][0].partition(".")[2])][-1] == warm[-1][0]
        assert (await handle.result(), await handle.status()) == ("X" * 600, status)
        assert (await handle.wait_for_idle()).cause == "completed"
    assert await (await relay.spawn(reader)).result() == "X" * 600
    with pytest.raises(NotFound):
        await relay.attach("nobody")

    again = await relay.spawn(job, "other", name="p")
    assert (again.created, await again.result(), await run.result()) == (True, "OTHER", "X" * 600)


async def test_it_can_be_retried_and_forked(job, relay, serve, stored):
    await serve()
    job.broken.add("a")
    await (await relay.spawn(job, "a", name="a")).wait_for_exit()
    await stored.lose_heads("a")
    job.broken.clear()

    assert await (await relay.fork("a", "work", name="forked", outcome=None)).result() == "A"
    assert await (await relay.retry("a")).result() == "A"
    assert job.ran == ["a"]
    assert sorted(await names(relay)) == ["a", "forked"]
    await stored.lose_heads("a")
    assert [status.cause for status in await relay.agents(prefix="a")] == ["completed"]
    with pytest.raises(Conflict, match="has completed"):
        await relay.retry("a")


async def test_listings_and_tenants_hold_across_redis_and_the_archive(job, relay, serve, stored):
    await serve()
    job.broken.add("2")
    odd = 'a "key".with$quotes'
    for number in range(7):
        tenant, labels = ("acme", "zeta")[number % 2], {odd: str(number % 3)}
        await (await relay.spawn(job, str(number), name=f"É_{number}", tenant=tenant, labels=labels)).wait_for_exit()
    third = (await (await relay.attach("É_3")).status()).spawned_at
    wanted = [
        {}, {"order": "newest"}, {"tenant": "acme"}, {"labels": {odd: "1"}}, {"cause": "failed"}, {"kind": "job"},
        {"kind": "other"}, {"status": "parked"}, {"since": third}, {"until": third}, {"prefix": "É_4"},
        {"search": "é_"}, {"search": "%"}, {"parent": "É_1"},
    ]  # fmt: skip
    warm = [await names(relay, **filters) for filters in wanted]
    await stored.lose_heads("É_0", "É_1", "É_2", "É_4", "É_5")

    cold = [await names(relay, **filters) for filters in wanted]
    assert list(map(sorted, cold)) == list(map(sorted, warm))
    assert cold[1] == [f"É_{number}" for number in (6, 5, 4, 3, 2, 1, 0)]
    zeta = relay.for_tenant("zeta")
    assert await names(zeta) == ["É_5", "É_3", "É_1"]
    assert await (await zeta.attach("É_1")).result() == "1"
    assert await story(await zeta.attach("É_3")) == await story(await relay.attach("É_3"))
    for attempt in (zeta.attach("É_2"), zeta.retry("É_2"), zeta.fork("É_2", "work")):
        with pytest.raises(NotFound):
            await attempt


@pytest.mark.parametrize("archive", ["postgresql"], indirect=True)
async def test_text_that_the_database_cannot_hold_stops_nothing(app, relay, serve, stored):
    @app.agent("odd")
    async def odd(ctx: AgentContext) -> None:
        await ctx.spend(Usage(usd=1), model="a\0\ud800")
        raise ValueError("a\0")

    await serve()
    name = "".join(map(chr, range(0x1F300, 0x1F3C8)))
    await (await relay.spawn(odd, name=name, labels={"é'\\": "\\u0000"})).wait_for_exit()
    await stored.lose_heads(name)
    assert (await names(relay), len(await relay.usage("model"))) == ([name], 1)
    for text in ("\0", "\ud800"):
        for filter in ("search", "prefix", "parent", "kind"):
            with suppress(ValueError):
                assert await names(relay, **{filter: text}) == []
        for attempt in (relay.attach(text), relay.spawn(odd, labels={"key": text})):
            with pytest.raises((ValueError, NotFound)):
                await attempt


async def test_delete_erases_a_tree_wherever_it_is_and_spares_namesakes(app, job, relay, serve, stored):
    @app.agent("branch")
    async def branch(ctx: AgentContext, below: list[str]) -> None:
        await ctx.spend(Usage(usd=1))
        if below:
            await (await ctx.spawn(branch, below[1:], name=below[0])).wait_for_exit()

    async def tree(root, *below):
        await (await relay.spawn(branch, list(below), name=root, labels={"customer": root})).wait_for_exit()
        await stored.moved(root, *below)

    await serve()
    await tree("root", "old")
    await stored.lose_heads("root", "old")
    await tree("root", "middle", "leaf")
    await stored.lose_heads("middle")
    await tree("other", "middle", "spared")
    await stored.lose_heads("spared")

    await relay.delete("root")

    assert sorted(await names(relay)) == ["middle", "other", "spared"]
    for table in ("runs", "segments"):
        left = await stored.sql(f"SELECT DISTINCT name FROM relay_{table} WHERE namespace = :namespace ORDER BY 1")
        assert left == [("middle",), ("other",), ("spared",)]
    assert [(*each.group.values(), each.usage.usd) for each in await relay.usage("customer")] == [
        (None, 5),
        ("other", 3),
    ]
    assert (await story(await relay.attach("middle")))[0][1] == "agent.spawned"
    await stored.lose_heads("other")
    await relay.delete("other")
    assert (await stored.count("runs"), await stored.count("segments"), await names(relay)) == (0, 0, [])
    with pytest.raises(NotFound):
        await relay.delete("other")


@one_database
async def test_a_tenant_deletes_only_its_own_runs_of_a_name(job, relay, connect, serve, stored):
    await serve()
    runs = {}
    for tenant in ("zeta", "acme", "living"):
        await stored.lose_heads(*(["shared"] if runs else []))
        runs[tenant] = await relay.spawn(job, tenant, name="shared", tenant=tenant)
        await runs[tenant].wait_for_exit()
    with pytest.raises(NotFound):
        await relay.for_tenant("stranger").delete("shared")
    with pytest.raises(Unavailable, match="this process has none"):
        await (await connect(archive="none")).delete("shared")

    await relay.for_tenant("acme").delete("shared")

    with pytest.raises(NotFound):
        await story(runs.pop("acme"))
    for tenant, run in runs.items():
        assert (await anext(run.events())).input == tenant


async def test_a_kinds_retention_ends_its_runs_in_the_archive_too(app, job, relay, serve, stored):
    @app.agent("brief", retention=3600)
    async def brief(ctx: AgentContext) -> None:
        pass

    await serve()
    lasting = await relay.spawn(job, "a", name="shared")
    await lasting.wait_for_exit()
    gone = [await relay.spawn(brief, name="shared", if_exists="replace"), await relay.spawn(brief, name="alone")]
    for run in gone:
        await run.wait_for_exit()
    await stored.lose_heads("shared", "alone")

    for run in gone:
        with pytest.raises(NotFound):
            await story(run)
    assert await lasting.result() == "A"
    assert (await story(lasting))[0][1] == "agent.spawned"
    assert await stored.sql("SELECT DISTINCT name FROM relay_segments WHERE namespace = :namespace") == [("shared",)]
    assert await stored.count("runs") == 1


@pytest.mark.parametrize("settings", [Settings(agent_retention=3600, **AT_ONCE)])
@one_database
async def test_so_does_an_agent_retention_that_was_set(job, relay, serve, stored):
    await serve()
    await (await relay.spawn(job, "a", name="a")).wait_for_exit()
    await stored.lose_heads("a")

    assert (await stored.count("runs"), await stored.count("segments"), await names(relay)) == (0, 0, [])


@pytest.mark.parametrize("settings", [Settings(archive_retention=timedelta(days=30), **AT_ONCE)])
async def test_runs_and_usage_go_after_archive_retention(app, relay, serve, stored):
    @app.agent("spender")
    async def spender(ctx: AgentContext) -> None:
        await ctx.spend(Usage(usd=1))

    await serve()
    await (await relay.spawn(spender, name="s")).wait_for_exit()
    await stored.lose_heads("s")
    for days, left in ((29, 1), (31, 0)):
        await drop_old_rows(stored.store, stored.store.archive.now() + days * DAY_MS)
        assert [await stored.count(table) for table in ("runs", "segments", "usage")] == [left] * 3


@pytest.mark.parametrize("settings", [Settings(archive_after=3600)])
@one_database
async def test_a_head_does_not_expire_before_its_log_has_moved(job, relay, serve, stored):
    await serve()
    run = await relay.spawn(job, "a", name="a")
    await run.wait_for_exit()
    stored.end_retention("a")
    await until(lambda: any("again" in timer for timer in stored.redis.zrange(stored.key("timers", "")[:-1], 0, -1)))

    assert await run.result() == "A"


async def test_usage_counts_each_agents_own_spending_at_once(app, relay, serve, stored):
    @app.agent("helper")
    async def helper(ctx: AgentContext) -> None:
        async def ask():
            async with ctx.meter("small", "hello", price=lambda usage: 0.25) as meter:
                meter.report(Usage(input_tokens=10, output_tokens=1))

        await ctx.step("ask", ask)

    @app.agent("lead")
    async def lead(ctx: AgentContext) -> None:
        await ctx.spend(Usage(input_tokens=100, usd=2), model="large")
        await ctx.spend(Usage(usd=0.5))
        await (await ctx.spawn(helper)).wait_for_exit()
        await ctx.submit_result(None, final=False)
        await ctx.receive()

    await serve(force_replay=True)
    for tenant, labels in (("acme", {"team": "red"}), ("acme", {}), (None, {"day": "one"})):
        await (await relay.spawn(lead, tenant=tenant, labels=labels)).wait_for_result()

    async def dollars(*by, relay=relay, **filters):
        return [(*total.group.values(), total.usage.usd) for total in await relay.usage(by, **filters)]

    assert [total.usage for total in await relay.usage()] == [Usage(input_tokens=330, output_tokens=3, usd=8.25)]
    assert await dollars("tenant") == [("acme", 5.5), (None, 2.75)]
    assert await dollars("kind") == [("lead", 7.5), ("helper", 0.75)]
    assert await dollars("model") == [("large", 6), (None, 1.5), ("small", 0.75)]
    assert await dollars("team", "label:day") == [("red", None, 2.75), (None, "one", 2.75), (None, None, 2.75)]
    assert (await dollars("day"))[-1][0] in {str((datetime.now(UTC) - timedelta(minutes=ago)).date()) for ago in (0, 5)}
    assert await dollars(labels={"team": "red"}, kind=helper) == [(0.25,)]
    assert await dollars(since=datetime.now(UTC) + timedelta(seconds=1)) == []
    assert await dollars("tenant", relay=relay.for_tenant("acme")) == [("acme", 5.5)]
    with pytest.raises(ActionDenied):
        await relay.for_tenant("zeta").usage(tenant="acme")
