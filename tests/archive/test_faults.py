"""What happens between a segment's write and its removal from Redis, and archives that are away or wrong."""

import asyncio

import pytest

from relay_actors import AgentContext, Conflict, Relay, Settings, Unavailable, Worker
from relay_actors.runtime.maintenance import archiver
from relay_actors.store.archive.moving import move_logs
from relay_actors.store.archive.tidying import drop_old_rows
from relay_actors.store.commands.archive import Move
from tests.archive.support import AT_ONCE, Inspector, one_database, story
from tests.support.effects import until
from tests.support.proxy import Proxy

BIG = "x" * 300_000


@pytest.fixture
def collector(app):
    @app.agent("collector")
    async def collector(ctx: AgentContext) -> list:
        taken = []
        while (data := (await ctx.receive()).data) is not None:
            if data == "fail" and not ctx.replaying:
                raise ValueError(data)
            taken.append(data)
        return taken

    return collector


@pytest.fixture
def stall(monkeypatch, stored):
    """No worker moves anything. `await stall(name)` writes a segment, and gives the command that is to follow."""

    async def move_nothing(*_):
        return 0

    async def stall(name):
        shard, held = stored.store.shard_named(name), []

        class Stalling:
            def submit(self, command, timeout):
                return (
                    asyncio.sleep(0, held.append(command) or 0) if isinstance(command, Move) else shard.submit(command)
                )

        async def written():
            await move_logs(stored.store, Stalling(), [name])
            return held

        return (await until(written))[0]

    monkeypatch.setattr(archiver, "move_logs", move_nothing)
    return stall


@one_database
async def test_an_agent_that_wakes_or_is_retried_before_the_removal_stays_warm(collector, relay, serve, stored, stall):
    worker = await serve()
    run = await relay.spawn(collector, name="c")
    hibernation = await stall("c")
    await worker.__aexit__()
    await run.send(1)
    assert not await stored.store.submit(hibernation)

    await run.release()
    archiving = await stall("c")
    retry = await relay.retry("c")
    assert not await stored.store.submit(archiving)

    await serve()
    await retry.send(None)
    assert await retry.result() == [1]
    assert not (await retry.status()).archived
    await drop_old_rows(stored.store, stored.store.archive.now() + 2 * 86_400_000)
    assert await stored.count("segments") == 0


@one_database
async def test_of_two_workers_one_moves_it_and_a_repeat_is_harmless(collector, relay, serve, stored, stall):
    await serve()
    run = await relay.spawn(collector, name="c")
    early = await stall("c")
    await run.send(1)
    await until(lambda: stored.head("c")["last"] != early.through)
    late = await stall("c")

    assert [await stored.store.submit(move) for move in (early, early, late)] == [True, True, False]
    await run.send(None)
    assert await run.result() == [1]
    warm = await story(run)
    await relay.spawn(collector, name="c", if_exists="replace")
    assert await stored.store.submit(await stall("c"))
    assert not await stored.store.submit(early)
    await drop_old_rows(stored.store, stored.store.archive.now() + 2 * 86_400_000)
    assert await story(run) == warm


@pytest.mark.parametrize("was_removed", [False, True])
@one_database
async def test_entries_that_a_failover_disowned_are_ignored(collector, relay, serve, stored, stall, was_removed):
    worker = await serve()
    run = await relay.spawn(collector, name="c")
    await stall("c")
    await worker.__aexit__()
    replica = {key: stored.redis.dump(key) for key in stored.all_keys()}

    worker = await serve()
    await run.send("lost")
    await until(lambda: "lost" in str(stored.redis.xrange(stored.key("log", "c"))))
    disowned = await stall("c")
    await worker.__aexit__()
    if was_removed:
        assert await stored.store.submit(disowned)
        await stored.count("segments")
    stored.redis.delete(*stored.all_keys())
    for key, value in replica.items():
        stored.redis.restore(key, 0, value)

    await serve()
    await run.send("kept")
    await run.send(None)
    await run.wait_for_exit()
    assert not await stored.store.submit(disowned)
    assert await stored.store.submit(await stall("c"))
    assert [event.data async for event in run.events() if event.type == "message.received"] == ["kept", None]


async def test_with_the_archive_cut_off_warm_work_goes_on_and_the_rest_waits(
    app, collector, server, postgres, namespace
):
    @app.action("size")
    async def size(ctx, text: str) -> int:
        return len(text)

    settings = Settings(connect_timeout=0.5, reply_timeout=1, **AT_ONCE)
    with Proxy(postgres.port) as proxy, server.client() as redis:
        options = {"namespace": namespace, "archive": postgres.url(port=proxy.port), "settings": settings}
        async with (
            Relay(server.url, **options | {"settings": Settings(**AT_ONCE)}) as relay,
            Relay(server.url, **options) as hasty,
            Worker(app, relay, concurrency=1, linger=0, drain=0),
        ):
            stored, cold = Inspector(redis, relay), await relay.spawn(collector, name="cold")
            await stored.moved("cold")
            proxy.swallow()

            await cold.send(None)
            assert await hasty.call(size, BIG) == len(BIG)
            warm = await relay.spawn(collector, name="warm")
            await warm.send(None)
            assert await warm.result() == []
            for attempt in (
                story(await hasty.attach("cold")),
                hasty.attach("nobody"),
                hasty.agents(),
                hasty.usage(),
            ):
                with pytest.raises(Unavailable, match="no answer from the archive"):
                    await attempt
            assert [status.name for status in await hasty.agents(status="running")] == ["cold"]
            assert "no answer" in (await hasty.archive()).problem

            proxy.heal()
            proxy.cut()
            assert await cold.result() == []
            await stored.moved("cold", "warm")


async def test_connections_that_stay_silent_after_a_partition_are_replaced(server, postgres, namespace):
    with Proxy(postgres.port) as proxy:
        options = {"archive": postgres.url(port=proxy.port), "settings": Settings(connect_timeout=1, reply_timeout=1)}
        async with Relay(server.url, namespace=namespace, **options) as relay:
            await asyncio.gather(*(relay.usage() for _ in range(10)))
            proxy.swallow()
            assert all(each.problem for each in await asyncio.gather(*(relay.archive() for _ in range(10))))
            proxy.heal()

            async def answers():
                return not (await relay.archive()).problem

            await until(answers)


@one_database
async def test_a_wrong_an_empty_and_no_archive_are_each_named(
    app, collector, archive, relay, connect, serve, stored, tmp_path
):
    await serve()
    await relay.spawn(collector, name="c")
    await stored.moved("c")
    async with Relay("memory://", namespace=relay.namespace, archive=f"sqlite:///{tmp_path}/other.db"):
        (tmp_path / "empty.db").touch()

    for file, reason in (("other", "has no rows of that"), ("empty", "it is empty"), ("absent", "no such file")):
        with pytest.raises(Conflict, match=f"{reason}.*Its own was {archive}"):
            await connect(archive=f"sqlite:///{tmp_path}/{file}.db")
    without = await connect(archive="none")
    for attempt in (story(await without.attach("c")), without.attach("nobody"), without.agents(), serve(relay=without)):
        with pytest.raises(Unavailable, match="this process has none"):
            await attempt
    await stored.sql("UPDATE relay_version SET version = 2")
    with pytest.raises(Conflict, match="version 2"):
        await connect()


@pytest.mark.parametrize(
    "url", ["mysql://u:secret@h/d", "postgresql://u:se/cret@h/d", "sqlite://", "sqlite:///:memory:"]
)
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(ValueError, match="cannot use the archive's URL") as raised:
        Relay("memory://", archive=url)
    assert "cret" not in str(raised.value)


@one_database
async def test_an_agent_whose_log_the_archive_lacks_blocks_until_it_is_restored(collector, relay, serve, stored):
    await serve()
    run = await relay.spawn(collector, name="c")
    await stored.moved("c")
    await stored.sql("CREATE TABLE backup AS SELECT * FROM relay_segments")
    await stored.sql("DELETE FROM relay_segments")

    await run.send(None)
    await until(lambda: stored.head("c")["state"] == "blocked")
    with pytest.raises(Unavailable, match="lacks a part of the log of 'c'"):
        await story(run)

    await stored.sql("INSERT INTO relay_segments SELECT * FROM backup")
    await relay.resume("c")
    assert await run.result() == []


@one_database
async def test_logs_from_before_the_archive_move_too(collector, server, connect, serve):
    bare = await connect(archive="none", namespace="bare-" + (relay := await connect()).namespace)
    worker = await serve(relay=bare)
    parked, ended = await bare.spawn(collector, name="parked"), await bare.spawn(collector, name="ended")
    await ended.release()
    await bare.spawn(collector, name="ended", if_exists="replace")
    await parked.wait_for_idle()
    assert await bare.archive() is None
    with pytest.raises(Conflict, match="this namespace has none"):
        await bare.usage()
    warm = await story(ended)

    relay = await connect(namespace=bare.namespace)
    await serve(relay=relay)
    with server.client() as redis:
        await Inspector(redis, relay).moved("parked", "ended")
    assert await story(relay._handle(ended._spawned, ended._result)) == warm
    run = await relay.attach("parked")
    await run.send(None)  # The worker that has no archive may get it first, and then steps aside.
    assert await run.result() == []
    await worker.__aexit__()


async def test_closing_while_the_archive_is_silent_logs_no_error(server, namespace, postgres, caplog):
    with Proxy(postgres.port) as proxy:
        async with Relay(server.url, namespace=namespace, archive=postgres.url(port=proxy.port)) as relay:
            assert await relay.usage() == []
            proxy.swallow()
        await asyncio.sleep(0)

    assert [record.getMessage() for record in caplog.records if record.levelname == "ERROR"] == []
