"""Payloads of 256 KiB or more never enter Redis."""

import asyncio

import pytest

from relay_actors import ActionFailed, AgentContext, Relay, Settings, Unavailable, Worker
from relay_actors.store.archive.tidying import sweep_payloads
from tests.archive.support import AT_ONCE, one_database
from tests.faults.support import key_of
from tests.model_agents.support import first_event
from tests.support.effects import until

# It has all that JSON escapes, since references end up inside JSON inside JSON.
BIG = 'a "quoted" \\ line/\n\t\0é😀' * 12_000
DAY_MS = 86_400_000


@pytest.fixture
def echo(app):
    @app.action("echo")
    async def echo(ctx, text: str) -> str:
        await ctx.progress(text)
        return text

    return echo


async def test_every_route_carries_one_and_it_is_stored_once(app, echo, relay, serve, stored):
    @app.agent("child")
    async def child(ctx: AgentContext, text: str) -> str:
        assert await ctx.step("copy", str, text) == await ctx.call(echo, text) == BIG
        assert await ctx.ask("Which?", type=str, details=text) == BIG
        message = await ctx.receive(str)
        await ctx.reply(message, message.data)
        return message.data

    @app.agent("parent")
    async def parent(ctx: AgentContext, text: str) -> bool:
        return await (await ctx.spawn(child, text, name="child")).result() == BIG

    await serve(force_replay=True)
    start = await relay.cursor()
    assert await relay.call(echo, BIG) == BIG
    assert await (await relay.invoke(echo, BIG, delay=0.01)).result() == BIG
    assert await stored.count("payloads") == 1

    run = await relay.spawn(parent, BIG)
    (question,) = await until(relay.questions)
    assert question.details == BIG
    await relay.answer(question, BIG)
    assert await (await relay.attach("child")).request(BIG) == BIG
    assert await run.result()

    assert [event.output async for event in relay.events("action.completed", start, follow=False)] == [BIG] * 3
    assert [event.data async for event in run.events(children=True) if event.type == "agent.result"] == [BIG, True]
    assert stored.bytes() < len(BIG)


@one_database
async def test_each_tenant_has_its_own_copy_and_a_smaller_one_stays_in_redis(echo, relay, serve, stored):
    await serve()
    await relay.call(echo, "x" * (256 * 1024 - 3))
    assert await stored.count("payloads") == 0
    for tenant in ("acme", "acme", "zeta"):
        await relay.for_tenant(tenant).call(echo, "x" * (256 * 1024 - 2))
    assert await stored.count("payloads") == 2


@one_database
async def test_a_large_message_keeps_its_place_and_a_dead_letter_its_input(app, relay, serve):
    @app.agent("sizes")
    async def sizes(ctx: AgentContext) -> list[int]:
        return [len((await ctx.receive()).data) for _ in range(3)]

    @app.action("broken", retries=1, backoff=0)
    async def broken(ctx, text: str) -> None:
        raise ValueError(len(text))

    await serve()
    run = await relay.spawn(sizes)
    await asyncio.gather(run.send("a"), run.send(BIG), run.send("abc"))
    assert await run.result() == [1, len(BIG), 3]

    with pytest.raises(ActionFailed):
        await relay.call(broken, BIG)
    (letter,) = await relay.dead_letters()
    assert letter.payload == BIG
    with pytest.raises(ActionFailed, match=str(len(BIG))):
        await (await relay.redrive(letter)).result()


@one_database
async def test_a_process_with_no_archive_writes_to_redis_and_is_told_when_it_cannot_read(echo, connect, serve):
    await serve()
    without = await connect(archive="none")

    assert await without.call(echo, "small") == "small"
    with pytest.raises(Unavailable, match=r"this process has none.*RELAY_ARCHIVE"):
        await without.call(echo, BIG)


@pytest.mark.parametrize("settings", [Settings(feed_retention=0.05, call_retention=0.05, **AT_ONCE)])
async def test_one_goes_when_two_sweeps_have_found_no_reference(app, echo, relay, serve, stored):
    @app.agent("keeper")
    async def keeper(ctx: AgentContext, text: str) -> None:
        pass

    async def sweep(day):
        await sweep_payloads(stored.store, stored.store.archive.now() + day * DAY_MS)
        return await stored.count("payloads")

    await serve()
    await until(lambda: stored.sql("SELECT 1 FROM relay_namespaces WHERE id = :namespace AND swept_from IS NOT NULL"))
    run = await relay.spawn(keeper, BIG + "in a segment", name="k")
    await relay.send("#news", BIG + "in Redis")
    await relay.call(echo, BIG)
    await stored.moved("k")
    await until(
        lambda: (
            not any(
                stored.redis.xlen(key) if key.endswith(":feed") else ":call:" in key or ":inputs" in key
                for key in stored.all_keys()
            )
        )
    )

    assert [await sweep(1), await sweep(2), await sweep(3)] == [3, 2, 2]
    assert (await anext(run.events())).input == BIG + "in a segment"


@one_database
async def test_a_list_of_dead_letters_needs_no_payload_that_it_leaves_out(app, relay, connect, serve):
    @app.action("broken", retries=1, backoff=0)
    async def broken(ctx, text: str) -> None:
        raise ValueError

    await serve()
    for tenant, text in (("acme", BIG), ("zeta", "small")):
        with pytest.raises(ActionFailed):
            await relay.call(broken, text, tenant=tenant, labels={"of": tenant})

    without = await connect(archive="none")
    for letters in (without.dead_letters(tenant="zeta"), without.dead_letters(labels={"of": "zeta"})):
        assert [each.payload for each in await letters] == ["small"]
    assert [each.payload for each in await without.for_tenant("zeta").dead_letters()] == ["small"]
    assert [each.payload for each in await relay.for_tenant("acme").dead_letters()] == [BIG]


@one_database
async def test_a_page_of_questions_counts_a_payload_at_its_own_size(app, relay, serve, stored):
    @app.agent("asker")
    async def asker(ctx: AgentContext, number: int) -> None:
        await ctx.ask("Well?", details=str(number) * 1_100_000)

    await serve()
    await first_event(await relay.spawn(asker, 0), "question.asked")
    [(first,)] = await stored.sql("SELECT digest FROM relay_payloads")
    await first_event(await relay.spawn(asker, 1), "question.asked")
    await stored.sql("DELETE FROM relay_payloads WHERE digest != :first", first=first)

    assert [each.details[0] for each in await relay.questions(limit=1)] == ["0"]
    with pytest.raises(Unavailable, match="lacks a large payload"):
        await relay.questions(limit=2)


async def test_a_worker_claims_no_faster_than_it_can_record_large_outputs(app, server, namespace, tmp_path):
    held = []
    # These outputs go to the archive first, and claims do not wait for that.
    async with Relay(server.url, namespace=namespace, shards=1, archive=f"sqlite:///{tmp_path}/archive") as relay:
        with server.client() as redis:

            @app.action("large")
            async def large(ctx, number: int) -> str:
                held.append(redis.xpending(key_of(namespace, "mailbox:large"), "workers")["pending"])
                return str(number) * 300_000

            calls = await asyncio.gather(*(relay.invoke(large, number) for number in range(20)))
            async with Worker(app, relay, concurrency=1):
                await calls[-1].result()

    assert max(held) <= 2
