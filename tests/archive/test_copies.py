"""Of a namespace and its imported copies, only one can use the same rows of an archive."""

import json

import pytest

from relay_actors import Conflict, Relay, Settings, Unavailable, Worker
from relay_actors.cli.common.exits import UNAVAILABLE
from tests.archive.support import one_database, story
from tests.archive.test_operating import assert_whole, cli, history, keeper
from tests.model_agents.support import first_event

__all__ = ["cli", "history", "keeper"]

pytestmark = one_database


@pytest.fixture
def file(tmp_path):
    return str(tmp_path / "export.jsonl")


@pytest.fixture
def copy(backend):
    """The arguments of a `Relay` on a copy."""
    return lambda name: {"url": backend["url"], "namespace": backend["namespace"] + name, "archive": backend["archive"]}


@pytest.mark.parametrize("options", [(), ("--without-archive",)])
async def test_one_export_gives_an_archive_one_owner(options, app, keeper, history, cli, file, copy, relay, server):
    await cli("export", file, *options)
    first, second = copy("-first"), copy("-second")
    await cli("import", file, "--namespace", first["namespace"])
    assert "--take-over" in await cli("import", file, "--namespace", second["namespace"], exit_code=2)
    assert not server.ask("KEYS", second["namespace"] + ":*")

    with pytest.raises(Unavailable, match=first["namespace"]):
        await relay.delete("done")
    with pytest.raises(Conflict, match=first["namespace"]):
        await Worker(app, relay).__aenter__()
    with pytest.raises(Conflict, match=first["namespace"]):
        await Relay(**copy("")).__aenter__()
    await assert_whole(app, keeper, history, **first)


async def test_a_move_can_be_taken_back(app, keeper, history, cli, file, copy):
    await cli("export", file)
    await cli("import", file, "--namespace", copy("-moved")["namespace"])

    await cli("export", file, "--without-archive")
    await cli("import", file, "--namespace", copy("-back")["namespace"], "--take-over")
    with pytest.raises(Conflict, match="-back"):
        await Relay(**copy("-moved")).__aenter__()
    await assert_whole(app, keeper, history, **copy("-back"))


async def test_a_backup_is_restored_in_place_but_not_beside_a_namespace_that_went_on(
    app, keeper, history, cli, file, copy, relay, stored
):
    await cli("export", file)
    await relay.delete("done")
    assert "since the export" in await cli("import", file, "--namespace", copy("-staging")["namespace"], exit_code=2)
    assert not await stored.count("runs")

    for _ in range(2):
        stored.redis.delete(*stored.all_keys())
        await cli("import", file)
    await assert_whole(app, keeper, history, **copy(""))


async def test_an_import_that_fails_or_has_another_archive_takes_nothing(
    history, cli, file, copy, relay, backend, tmp_path
):
    target, path = ("--namespace", copy("-copy")["namespace"]), tmp_path / "export.jsonl"
    await cli("export", bare := file + ".bare", "--without-archive")
    await cli("export", file)
    (cut := tmp_path / "cut.jsonl").write_text(path.read_text().rpartition(json.dumps("pieces"))[0])
    assert "cut off" in await cli("import", str(cut), *target, exit_code=2)
    for backend["archive"] in ("none", f"sqlite:///{tmp_path}/other.db"):
        assert "RELAY_ARCHIVE" in await cli("import", bare, *target, exit_code=2)
    await cli("import", str(cut), *target, exit_code=2)
    await cli("import", file, *target)

    await relay.delete("done")
    async with Relay(**copy("-copy")) as other:
        assert await story(await other.attach("done")) == history


async def test_the_warm_data_moves_while_the_archive_is_down(
    app, keeper, history, cli, file, copy, backend, tmp_path, monkeypatch
):
    monkeypatch.setenv("RELAY_CONNECT_TIMEOUT", "1")
    (tmp_path / "folder.db").mkdir()  # SQLite cannot open it.
    moved, rival, own = copy("-moved"), copy("-rival"), backend["archive"]
    for backend["archive"], target, refusal in (
        (f"sqlite:///{tmp_path}/folder.db", moved, UNAVAILABLE),
        ("none", rival, 2),
    ):
        await cli("export", file, "--without-archive")
        assert "--without-archive" in await cli("import", file, "--namespace", target["namespace"], exit_code=refusal)
        await cli("import", file, "--namespace", target["namespace"], "--without-archive")
    backend["archive"] = own
    monkeypatch.delenv("RELAY_CONNECT_TIMEOUT")
    assert "--take-over" in await cli("import", file, "--namespace", copy("-late")["namespace"], exit_code=2)

    await assert_whole(app, keeper, history, **moved)
    for other in (rival, copy("")):
        with pytest.raises(Conflict, match="-moved"):
            await Relay(**other).__aenter__()


@pytest.mark.parametrize("settings", [Settings()])
async def test_the_warm_data_outlives_a_lost_archive(app, keeper, cli, file, copy, relay, backend, stored, tmp_path):
    async with Worker(app, relay):
        await first_event(await relay.spawn(keeper, "ab", name="warm"), "agent.idle")
    backend["archive"] = f"sqlite:///{tmp_path}/new.db"
    target = copy("-rescued")
    await cli("export", file, "--without-archive")
    await cli("import", file, "--namespace", target["namespace"], "--without-archive")

    async with Relay(**target) as rescued, Worker(app, rescued, drain=0):
        await rescued.send("warm", 1)
        assert (await (await rescued.attach("warm")).result(), keeper.ran) == (3, ["warm"])

    stored.redis.xadd(stored.key("filings", "").removesuffix(":"), {"filing": "{}"})
    await cli("export", file, "--without-archive")
    resharded = "--namespace", copy("-resharded")["namespace"], "--take-over", "--shards", "2"
    assert "--shards 1" in await cli("import", file, *resharded, exit_code=2)
