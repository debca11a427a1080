"""`doctor`, on servers that are set up well and badly."""

import asyncio

import pytest

from relay_actors import Action, Agent, Relay, Settings, Worker
from tests.cli.operating.conftest import suggested
from tests.support.servers import RedisServer

SOUND = ["--appendonly", "yes", "--maxmemory", "200mb"]


def levels(printed):
    return {row["check"]: row["level"] for row in printed.rows if row["level"] != "ok"}


@pytest.fixture
def examine(cli, app, namespace):
    """Runs `doctor` on another server, while a worker runs there."""

    async def examine(url, *arguments, exit_code=0):
        settings = Settings(allow_data_loss=True)
        async with Relay(url, namespace=namespace, settings=settings) as relay, Worker(app, relay, drain=0):
            return await cli("doctor", "--json", "--sample", "0", *arguments, url=url, exit_code=exit_code)

    return examine


@pytest.mark.parametrize(
    ("options", "found", "exit_code"),
    [
        ([*SOUND, "--rename-command", "CONFIG", ""], {}, 0),
        ([], {"persistence": "warn", "memory": "warn"}, 0),
        ([*SOUND, "--maxmemory-policy", "volatile-lru"], {"eviction": "fail"}, 1),
        (
            ["--rename-command", "INFO", ""],
            dict.fromkeys(["version", "persistence", "eviction", "memory"], "unknown"),
            0,
        ),
    ],
    ids=["no CONFIG", "defaults", "evicting", "no INFO"],
)
async def test_a_servers_settings_are_judged(options, found, exit_code, examine, tmp_path):
    with RedisServer(tmp_path, *options) as server:
        assert levels(await examine(server.url, exit_code=exit_code)) == found


async def test_a_full_server_can_still_be_examined(cli, namespace, tmp_path):
    with RedisServer(tmp_path, *SOUND) as server:
        async with Relay(server.url, namespace=namespace):
            server.ask("CONFIG", "SET", "maxmemory", "1")

        assert "new work is refused" in (await cli("doctor", "--sample", "0", url=server.url, exit_code=1)).stdout
        await cli("ps", url=server.url)


async def test_growing_memory_says_when_it_will_be_full(examine, tmp_path):
    async def grow():
        for _ in range(600):
            server.ask("RPUSH", "ballast", "x" * 250_000)
            await asyncio.sleep(0.02)

    with RedisServer(tmp_path, *SOUND) as server:
        growing = asyncio.create_task(grow())
        rows = (await examine(server.url, "--sample", "0.5", "--strict", exit_code=1)).rows
        growing.cancel()

    [trend] = [row for row in rows if row["check"] == "trend"]
    assert [row["check"] for row in rows if row["level"] != "ok"] == ["trend"]
    assert "full in" in trend["summary"]


async def test_each_primary_of_a_cluster_is_examined(examine, cluster):
    rows = (await examine(cluster.url)).rows

    examined = sorted(row["subject"] for row in rows if row["check"] == "version")
    assert examined == sorted(f"127.0.0.1:{node.port}" for node in cluster.primaries)


async def test_an_embedded_server_is_sound(examine, tmp_path):
    assert levels(await examine(f"embedded://{tmp_path}", "--strict")) == {}


async def test_work_that_nobody_serves_is_named(cli, relay, serve, eventually):
    await (await serve()).__aexit__()
    await relay.invoke(Action("misspelt"))
    await relay.invoke("price", {"item": "tea"}, delay=0.001)

    async def late():
        return (await relay.overview()).delivery_lag

    await eventually(late)
    rows = (await cli("doctor", "--json", "--sample", "0", "--max-lag", "0", exit_code=1)).rows

    failed = {(row["check"], row["subject"]) for row in rows if row["level"] == "fail"}
    assert failed == {("workers", None), ("queues", "misspelt"), ("listeners", "audit"), ("timers", None)}


async def test_the_command_for_a_stalled_listener_clears_the_finding(cli, relay, serve, eventually):
    await (await serve()).__aexit__()
    await relay.invoke("price", {"item": "tea"})

    async def listeners():
        rows = (await cli("doctor", "--json", "--sample", "0", exit_code=1)).rows
        return next(row for row in rows if row["check"] == "listeners")

    async def stalled():
        return (finding := await listeners())["level"] != "ok" and finding

    assert (await cli(*suggested(await eventually(stalled)))).stdout == "Removed audit.\n"
    assert (await listeners())["level"] == "ok"


async def test_a_listener_that_a_worker_runs_is_removed_only_on_confirmation(cli, relay, serve):
    await serve()

    [refused] = (await cli("remove-listener", "audit", "--json", exit_code=2)).rows
    assert (refused["code"], len((await relay.overview()).listeners)) == ("conflict", 1)

    assert (await cli("remove-listener", "audit", "--yes", "--json")).rows == [{"group": "audit", "ok": True}]
    assert (await relay.overview()).listeners == ()


async def test_dead_letters_that_were_pushed_out_are_a_failure(cli, app, namespace, tmp_path):
    @app.action("mail")
    async def mail(ctx) -> None:
        raise ConnectionError

    async def dead_letters(exit_code):
        printed = await cli("doctor", "--json", "--sample", "0", url=server.url, exit_code=exit_code)
        return next((row["level"], row["summary"]) for row in printed.rows if row["check"] == "dead_letters")

    with RedisServer(tmp_path, *SOUND) as server:
        settings = Settings(max_dead_letters=2)
        async with Relay(server.url, namespace=namespace, settings=settings) as relay, Worker(app, relay):
            for _ in range(5):
                before = await relay.cursor()
                await relay.invoke(mail)
                await relay.once(mail.failed(), 60, before)

            assert await dead_letters(1) == ("fail", "2 given up, and 3 older ones lost to max_dead_letters")
            for letter in await relay.dead_letters():
                await relay.discard(letter)
            assert await dead_letters(0) == ("ok", "none")


@pytest.mark.parametrize("numbers", [{"concurrency": 0}, {"rate": "0/min"}])
async def test_a_limit_of_0_is_named_in_place_of_more_workers(numbers, cli, app, relay, serve, waiting):
    @app.action("post", concurrency=2)
    async def post(ctx) -> None: ...

    async def findings():
        rows = (await cli("doctor", "--json", "--sample", "0")).rows
        return [row for row in rows if row["check"] == "limits"]

    worker = await serve()
    await relay.set_limit("action:post", **numbers)
    await worker.__aexit__()
    await serve()
    agent = await relay.spawn("caller", "post", name="held")
    await waiting("held", "call")

    [finding] = await findings()
    assert (finding["level"], finding["subject"]) == ("warn", "action:post")
    call, limit = (await cli("why", "held", "--json")).rows
    assert (call["advice"], limit["command"]) == (None, finding["command"])

    await cli(*suggested(finding, N="1", RATE="10/min"))
    assert (await agent.wait_for_exit(60)).cause == "completed"
    assert await findings() == []


@pytest.mark.parametrize("most", [0, 1])
async def test_ps_show_and_a_late_queue_name_the_limit_that_holds_a_kind(most, cli, app, relay, serve, waiting):
    @app.agent("sitter", concurrency=1)
    async def sitter(ctx) -> None:
        await ctx.step("sit", asyncio.Event().wait)

    worker = await serve()
    await relay.set_limit("agent:sitter", concurrency=most)
    await worker.__aexit__()
    await serve()
    for name in ["first"][:most]:
        await relay.spawn(sitter, name=name)
        await waiting(name, "step")
    await relay.spawn(sitter, name="held")
    await relay.spawn(Agent("unhosted"), name="other")

    waits = {row["name"]: row["waiting_on"] for row in (await cli("ps", "--json", "--state", "queued")).rows}
    assert waits == {
        "held": [{"type": "limit", "subject": "agent:sitter"}],
        "other": [{"type": "worker", "subject": "unhosted"}],
    }
    for command in (["ps"], ["show", "held"]):
        assert "limit: agent:sitter" in (await cli(*command)).stdout
    rows = (await cli("doctor", "--json", "--sample", "0", "--max-lag", "1ms", exit_code=1)).rows
    [late] = [row for row in rows if (row["check"], row["subject"]) == ("queues", "sitter")]
    assert "More workers will not help" in late["advice"]
    assert late["command"] == (await cli("why", "held", "--json")).rows[0]["command"]
