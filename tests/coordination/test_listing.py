"""`Relay.agents`."""

import asyncio

import pytest

from relay_actors import Agent, Relay
from tests.support.servers import RedisServer


async def listed(relay, **filters):
    """Every name, sorted, through all the pages."""
    names, after = [], None
    while True:
        page = await relay.agents(**filters, after=after)
        assert page.items or after is None
        assert page.next is None or len(page) == filters.get("limit", 100)
        names += [status.name for status in page]
        if (after := page.next) is None:
            return sorted(names)


async def test_agents_are_listed_by_kind_status_and_parent(app, collector, relay, serve):
    @app.agent("boss")
    async def boss(ctx) -> None:
        for name in ("done", "waiting"):
            await ctx.spawn(collector, name=name)
        await ctx.send("done", "end")
        await ctx.receive()

    await serve()
    for agent in (await relay.spawn(boss, name="boss"), await relay.spawn(collector, name="stray")):
        await agent.wait_for_idle()
    await (await relay.attach("done")).wait_for_exit()
    await (await relay.attach("waiting")).wait_for_idle()
    await relay.spawn(Agent("collect"), name="unhosted")

    assert await listed(relay, limit=2) == ["boss", "done", "stray", "unhosted", "waiting"]
    assert await listed(relay, kind=collector) == ["done", "stray", "waiting"]
    assert await listed(relay, kind="collect") == await listed(relay, status="queued") == ["unhosted"]
    assert await listed(relay, parent="boss") == ["done", "waiting"]
    assert await listed(relay, kind=collector, status="parked", limit=1) == ["stray", "waiting"]
    assert await listed(relay, kind=collector, status="exited", parent="boss") == ["done"]
    assert await listed(relay, parent="bos") == []


async def test_pages_hold_each_agent_once(relay):
    names = sorted(f"näme {number}" for number in range(300))
    await asyncio.gather(*(relay.spawn(Agent("idle"), name=name) for name in names))
    for limit in (60, 299, 300):
        assert await listed(relay, kind="idle", status="queued", limit=limit) == names


async def test_a_cursor_outlives_its_agent(relay):
    for name in "abcd":
        await relay.spawn(Agent("idle"), name=name)
    first = await relay.agents(status="queued", limit=2)
    for status in first:
        await (await relay.attach(status.name)).release()
    rest = await relay.agents(status="queued", after=first.next)
    assert sorted(status.name for status in (*first, *rest)) == list("abcd")


async def test_a_replaced_agent_is_listed_under_its_new_kind_only(relay):
    await relay.spawn(Agent("old"), name="a")
    await relay.spawn(Agent("new"), name="a", if_exists="replace")
    assert (await listed(relay, kind="old"), await listed(relay, kind="new"), await listed(relay)) == ([], ["a"], ["a"])


async def test_wrong_filters_are_refused(relay):
    for name in "ab":
        await relay.spawn(Agent("idle"), name=name)
    cursor = (await relay.agents(kind="idle", limit=1)).next
    for wrong in ({"status": "asleep"}, {"limit": 0}, {"after": "nonsense"}, {"after": cursor}):
        with pytest.raises(ValueError, match=next(iter(wrong))):
            await relay.agents(**wrong)


async def test_a_listing_uses_neither_keys_nor_scan_and_reads_only_the_heads_it_gives(collector, tmp_path):
    with RedisServer(tmp_path) as server, server.client() as admin:
        async with Relay(server.url, shards=4) as relay:
            await asyncio.gather(*(relay.spawn(Agent("common")) for _ in range(500)))
            await relay.spawn(collector, name="rare")
            admin.config_resetstat()
            assert await listed(relay, kind=collector, status="queued") == ["rare"]
            used = {name.removeprefix("cmdstat_"): stats["calls"] for name, stats in admin.info("commandstats").items()}
    assert not [name for name in used if name == "keys" or name.endswith("scan")]
    assert (used["zrangebylex"], used["get"]) == (4, 1)
