"""What operators see of the archive, and copying it: by export, and by each store's own backup."""

import asyncio
import json
import socket
import sqlite3
import subprocess
from contextlib import closing

import pytest
from click.testing import CliRunner

from relay_actors import AgentContext, Conflict, Relay, Settings, Usage, Worker
from relay_actors.cli.main import group
from relay_actors.integrations.monitoring import Monitor
from relay_actors.store import scripts
from relay_actors.store.archive.tidying import let_go_of_lost_runs
from relay_actors.store.transfer import import_namespace
from tests.archive.support import AT_ONCE, one_database, story
from tests.monitoring.support import scrape_namespace
from tests.support.effects import until
from tests.support.servers import RedisServer
from tests.transfer.support import exported

BIG = "x" * 300_000


@pytest.fixture
def keeper(app):
    @app.agent("keeper")
    async def keeper(ctx: AgentContext, text: str) -> int:
        await ctx.spend(Usage(input_tokens=1200, usd=0.5), model="large")
        await ctx.step("note", keeper.ran.append, ctx.name)
        return len(text) + (await ctx.receive(int)).data

    keeper.__dict__.update(ran=[])
    return keeper


@pytest.fixture
def cli(backend):
    async def cli(*arguments, exit_code=0):
        variables = {f"RELAY_{name.upper()}": backend[name] for name in ("url", "namespace", "archive")}
        result = await asyncio.to_thread(CliRunner().invoke, group, arguments, env=variables, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result.output

    return cli


@pytest.fixture
async def history(keeper, relay, serve, stored):
    """A run that only the archive has, and a hibernating agent with a large input. No worker is left running."""
    worker = await serve()
    done = await relay.spawn(keeper, "", name="done", tenant="acme", labels={"team": "red"})
    await done.send(1)
    await done.result()
    await relay.spawn(keeper, BIG, name="asleep")
    await stored.lose_heads("done")
    await stored.moved("asleep")
    await worker.__aexit__()
    return await story(done)


async def assert_whole(app, keeper, history, **connection):
    async with Relay(**connection, settings=Settings(**AT_ONCE)) as copy, Worker(app, copy, drain=0):
        assert await story(await copy.attach("done")) == history
        assert [status.name for status in await copy.agents(labels={"team": "red"})] == ["done"]
        await copy.send("asleep", 1)
        assert await (await copy.attach("asleep")).result() == len(BIG) + 1
        assert [total.usage.usd for total in await copy.usage("tenant", tenant="acme")] == [0.5]
    assert keeper.ran.count("asleep") == 1


@one_database
async def test_usage_doctor_why_and_metrics(history, cli, relay, serve, stored):
    assert [line.split() for line in (await cli("usage", "--by", "team", "--by", "model")).splitlines()] == [
        ["TEAM", "MODEL", "INPUT", "CACHED", "OUTPUT", "USD"],
        ["red", "large", "1,200", "0", "0", "0.5000"],
        ["-", "large", "1,200", "0", "0", "0.5000"],
        ["total", "2,400", "0", "0", "1.0000"],
    ]
    total = json.loads(await cli("usage", "--by", "kind", "--tenant", "acme", "--since", "1h", "--json"))
    assert (total["group"], total["usage"]["usd"]) == ({"kind": "keeper"}, 0.5)
    assert "Nothing" in await cli("usage", "--until", "1h")

    async def findings(*options):
        rows = map(json.loads, (await cli("doctor", "--sample", "0", "--json", *options, exit_code=1)).splitlines())
        return {row["check"]: row["level"] for row in rows if row["check"] in ("archive", "moving")}

    await (await relay.spawn("keeper", "", name="late")).release()
    assert await findings("--max-lag", "0") == {"archive": "ok", "moving": "warn"}
    async with Monitor(relay, port=0) as monitor:
        metrics = await scrape_namespace(monitor.port)
        assert [metrics.value(f"relay_archive_{name}") for name in ("up", "waiting")] == [1, 1]

        await serve()
        await stored.sql("DELETE FROM relay_segments")
        await relay.send("asleep", 1)
        await until(lambda: stored.head("asleep")["state"] == "blocked")
        assert "Restore the archive" in await cli("why", "asleep")

        await stored.sql("DELETE FROM relay_namespaces")
        assert (await scrape_namespace(monitor.port)).value("relay_archive_up") == 0
    assert "cannot be the archive" in await cli("doctor", "--sample", "0", exit_code=2)


@pytest.mark.parametrize("archive", ["postgresql"], indirect=True)
async def test_doctor_and_why_name_an_archive_that_does_not_answer(history, backend, cli, relay, serve, stored):
    await relay.send("asleep", 1)
    stored.store.archive.run = lambda *_, **__: asyncio.Future()  # As for a worker that is cut off from it
    stored.store.archive.admit_worker = lambda _: asyncio.sleep(0)
    await serve()
    await until(lambda: stored.head("asleep")["state"] == "running")
    with closing(socket.socket()) as unused:
        unused.bind(("127.0.0.1", 0))
        backend["archive"] = f"postgresql://relay@127.0.0.1:{unused.getsockname()[1]}/postgres"

        assert "needs its log from the archive" in await cli("why", "asleep")
        assert "no answer from the archive" in await cli("doctor", "--sample", "0", exit_code=1)


async def test_an_export_moves_it_to_the_other_database_and_other_shards(
    app, keeper, history, archive, server, namespace, postgres, tmp_path, monkeypatch
):
    monkeypatch.setenv("RELAY_ARCHIVE", archive)
    lines, copy = await exported(server.url, namespace), f"{namespace}-copy"
    monkeypatch.delenv("RELAY_ARCHIVE")
    with pytest.raises(Conflict, match="set RELAY_ARCHIVE"):
        await import_namespace(server.url, copy, lines)

    other = postgres.url() if archive.startswith("sqlite") else f"sqlite:///{tmp_path}/other.db"
    monkeypatch.setenv("RELAY_ARCHIVE", other)
    await import_namespace(server.url, copy, lines, 3)
    await assert_whole(app, keeper, history, url=server.url, namespace=copy)


@one_database
async def test_a_copy_can_take_over_the_same_archive(app, keeper, history, archive, cli, server, namespace, tmp_path):
    await cli("export", "--without-archive", file := str(tmp_path / "redis.jsonl"))
    assert BIG not in (tmp_path / "redis.jsonl").read_text()
    await cli("import", file, "--namespace", f"{namespace}-copy", "--shards", "2")
    await assert_whole(app, keeper, history, url=server.url, namespace=f"{namespace}-copy", archive=archive)


async def test_redis_and_then_the_archive_are_backed_up_while_work_goes_on(
    app, keeper, history, archive, relay, serve, server, stored, postgres, namespace, tmp_path
):
    worker = await serve()
    (restored := tmp_path / "redis").mkdir()
    await asyncio.to_thread(
        subprocess.run, ["redis-cli", "-u", server.url, "--rdb", restored / "dump.rdb"], check=True, capture_output=True
    )
    await relay.send("asleep", 100)
    later = await relay.spawn(keeper, "", name="later")
    await later.send(7)
    await later.result()
    await until(lambda: stored.head("asleep")["state"] == "exited")
    await stored.moved("asleep", "later")
    await stored.count("runs")
    if archive.startswith("sqlite"):
        with closing(sqlite3.connect(archive.removeprefix("sqlite:///"))) as database:
            database.execute("VACUUM INTO ?", [str(tmp_path / "backup.db")])
        backup = f"sqlite:///{tmp_path}/backup.db"
    else:
        backup = postgres.url(postgres.new_database())
        postgres.tool("psql", backup, "--quiet", input=postgres.tool("pg_dump", archive))
    await worker.__aexit__()

    with RedisServer(restored) as old:
        connection = {"url": old.url, "namespace": namespace, "archive": backup}
        await assert_whole(app, keeper, history, **connection)
        async with Relay(**connection) as copy:
            assert await (await copy.attach("later")).result() == 7
            await let_go_of_lost_runs(copy._store, copy._store.archive.now() + 86_400_000)
            assert sorted(status.name for status in await copy.agents()) == ["asleep", "done", "later"]


@pytest.mark.parametrize("archive", ["none"])
async def test_with_no_archive_none_of_its_scripts_or_keys_is_used(keeper, relay, serve, stored, monkeypatch):
    loaded, load = set(), scripts.load
    monkeypatch.setattr(scripts, "load", lambda name, shebang: loaded.add(name) or load(name, shebang))
    await serve()
    run = await relay.spawn(keeper, BIG, name="k")
    await run.send(1)
    await run.result()
    await story(run)

    assert "agents/commit" in loaded
    assert not [name for name in loaded if name.startswith("archive/")]
    assert not [key for key in stored.all_keys() if key.endswith((":cooling", ":filings", ":past:k"))]
