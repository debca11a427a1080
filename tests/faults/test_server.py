"""One server that restarts, forgets, stalls or fills up."""

import asyncio

import pytest

from relay_actors import Action, LimitExceeded, NotFound, Relay, Settings, Unavailable
from tests.faults.support import PATIENCE, with_settings
from tests.support.effects import until

BUSY_FOR_HALF_A_SECOND = """
local function now() local time = redis.call("TIME") return time[1] + time[2] / 1e6 end
local ends = now() + 0.5
while now() < ends do end
"""


@pytest.fixture
def own(start_server, request):
    return start_server(*getattr(request, "param", ()))


@pytest.fixture
def url(own):
    return own.url


def on_a_server_with(*options):
    return pytest.mark.parametrize("own", [options], indirect=True, ids=[""])


def restart(server):
    server.kill()
    server.start()


@on_a_server_with("--appendonly", "yes", "--appendfsync", "always")
async def test_nothing_is_lost_when_a_server_that_syncs_every_write_is_killed(own, workload):
    await workload.through(lambda: asyncio.to_thread(restart, own))


@pytest.mark.parametrize("worker_options", [{"lease": 1}], ids=[""])
async def test_after_an_empty_restart_waiters_get_not_found_and_the_worker_serves_again(own, relay, workload, logged):
    await workload.round()
    call = await relay.invoke(workload.double, 1, delay=3600)
    agent = await relay.spawn(workload.parent, -1)
    waits = asyncio.gather(call.result(PATIENCE), agent.result(PATIENCE), return_exceptions=True)
    await agent.wait_for_idle(PATIENCE)

    await asyncio.to_thread(restart, own)

    assert [type(error) for error in await waits] == [NotFound, NotFound]
    await workload.round()
    assert len(logged("starts afresh")) == 1
    async with Relay(own.url, namespace=relay.namespace) as newcomer:
        assert await asyncio.gather(*(newcomer.call("double", each) for each in range(8))) == list(range(0, 16, 2))

    before = own.info("stats")["total_commands_processed"]
    await asyncio.sleep(1)
    assert own.info("stats")["total_commands_processed"] - before < 500, "a hot loop"


async def test_flushed_scripts_are_loaded_again(own, workload):
    async def fault():
        for _ in range(3):
            own.ask("SCRIPT", "FLUSH")
            await workload.progress()

    await workload.through(fault)
    assert own.info("errorstats")["errorstat_NOSCRIPT"]["count"] > 0


@on_a_server_with("--busy-reply-threshold", 50)
async def test_a_server_that_is_busy_with_a_script_is_waited_for(own, workload):
    await workload.through(lambda: asyncio.to_thread(own.ask, "EVAL", BUSY_FOR_HALF_A_SECOND, 0))


@pytest.mark.parametrize("worker_options", [{"linger": 0}], ids=[""])
@pytest.mark.parametrize("stream", ["mailbox:*", "ready:*", "feed"])
async def test_a_stream_that_was_deleted_gets_its_consumer_group_back(stream, own, relay, workload, logged):
    await workload.round()
    await workload.check()
    await until(lambda: not any(own.ask("XLEN", key) for key in own.ask("KEYS", "*:ready:*")), "every agent to rest")
    assert own.ask("DEL", *own.ask("KEYS", f"*}}:{stream}")) > 0

    for _ in range(4):
        await workload.round()
    await until(lambda: len(workload.heard) == 2 * workload.rounds, "the durable listener")
    assert not logged("starts afresh")


async def test_at_maxmemory_new_work_is_refused_and_accepted_work_finishes(own, app, relay, serve, logged):
    go_on = asyncio.Event()

    @app.action("slow")
    async def slow(ctx) -> int:
        await go_on.wait()
        return 1

    @app.agent("child")
    async def child(ctx) -> int:
        return await ctx.call(slow)

    @app.agent("parent")
    async def parent(ctx) -> int:
        return await ctx.call(slow) + await (await ctx.spawn(child)).result() + await ctx.ask("and?", type=int)

    worker = await serve(lease=0.4)
    name = worker.id
    call, agent, asked = await relay.invoke(slow), await relay.spawn(parent), relay.events("question.asked")
    own.ask("CONFIG", "SET", "maxmemory", 1)

    for new_work in (lambda: relay.invoke(slow), lambda: relay.spawn(child), lambda: agent.send("hello")):
        with pytest.raises(LimitExceeded, match="is at its maxmemory"):
            await new_work()
    await asyncio.sleep(0.5)
    go_on.set()
    await relay.answer((await anext(asked)).question_id, 1)
    await asked.aclose()
    assert (await call.result(PATIENCE), await agent.result(PATIENCE)) == (1, 3)
    assert (worker.id, logged()) == (name, [])

    own.ask("CONFIG", "SET", "maxmemory", 0)
    assert await relay.call(slow) == 1


@pytest.mark.parametrize(("policy", "warnings"), [("noeviction", 0), ("allkeys-lru", 1), ("volatile-ttl", 1)])
async def test_an_evicting_policy_is_warned_of_even_where_config_is_forbidden(policy, warnings, start_server, logged):
    server = start_server("--maxmemory-policy", policy, "--rename-command", "CONFIG", "")
    async with Relay(server.url):
        assert len(logged()) == len(logged(f"has maxmemory-policy {policy}")) == warnings


@on_a_server_with(
    *(part for name in ("CONFIG", "INFO", "CLIENT", "CLUSTER") for part in ("--rename-command", name, ""))
)
async def test_a_server_that_forbids_administration_works(workload, logged):
    await workload.round()
    await workload.check()
    assert not logged()


async def test_with_wait_for_replicas_a_write_returns_only_once_a_replica_has_it(own, start_server):
    replica = start_server("--replicaof", "127.0.0.1", own.port)
    settings = Settings(wait_for_replicas=1, connect_timeout=PATIENCE, unavailable_after=1)
    async with Relay(own.url, settings=settings) as relay:
        invocation = await relay.invoke(Action("anything"), 1)
        assert replica.ask("KEYS", f"*:call:{invocation.id}")

        replica.kill()
        with pytest.raises(Unavailable, match=r"a write reached 0 of 1 replicas"):
            await relay.invoke(Action("anything"), 2)


@on_a_server_with("--appendonly", "yes", "--appendfsync", "always")
async def test_wait_for_fsync_waits_or_says_that_the_server_is_too_old(own):
    relay = Relay(own.url, settings=Settings(wait_for_fsync=True))
    if own.ask("COMMAND", "INFO", "WAITAOF") == [None]:
        with pytest.raises(Unavailable, match=r"needs Redis 7\.2"):
            await relay.__aenter__()
        return
    async with relay:
        before = own.info("commandstats")["cmdstat_waitaof"]["calls"]
        await relay.invoke(Action("anything"), 1)
        assert own.info("commandstats")["cmdstat_waitaof"]["calls"] == before + 1


async def test_wait_for_fsync_is_refused_without_an_append_only_file(own):
    with pytest.raises(Unavailable, match="with appendonly on"):
        await Relay(own.url, settings=Settings(wait_for_fsync=True)).__aenter__()


@with_settings(unavailable_after=0.2)
async def test_a_server_that_has_become_a_replica_is_not_written_to(own, start_server, relay):
    own.ask("REPLICAOF", "127.0.0.1", start_server().port)
    with pytest.raises(Unavailable, match="ReadOnly"):
        await relay.invoke(Action("anything"), 1)
