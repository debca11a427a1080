import asyncio
import io
import json
import threading

import pytest

from relay_actors import Agent, App, Conflict, NotFound, Relay, Unavailable, Worker
from relay_actors.store.transfer import BadFile, export_namespace, import_namespace
from tests.transfer.support import command, copy, exported


@pytest.fixture
async def relay(server, namespace):
    async with Relay(server.url, namespace=namespace, shards=2) as relay:
        await asyncio.gather(*(relay.invoke(relay.action("unserved"), number) for number in range(600)))
        yield relay


@pytest.fixture
async def lines(server, namespace, relay):
    return await exported(server.url, namespace)


async def test_a_namespace_with_a_worker_is_not_exported(server, namespace, relay):
    async with Worker(App(), relay) as worker:
        with pytest.raises(Conflict, match=f"in use by the worker {worker.id}"):
            await exported(server.url, namespace)


async def test_a_namespace_with_a_dead_workers_work_is_not_exported(server, namespace, relay):
    server.ask("ZADD", f"{namespace}:{{0}}:workers", 1, "gone")
    with pytest.raises(Conflict, match="the worker gone held when it died"):
        await exported(server.url, namespace)


async def test_effects_on_their_way_hold_an_export_back_until_a_worker_has_run(server, namespace, relay):
    await relay.spawn(Agent("unserved"), channels=["#lobby"])
    with pytest.raises(Conflict, match="still on their way"):
        await exported(server.url, namespace)
    async with Worker(App(), relay):
        pass
    assert await exported(server.url, namespace)


async def test_an_export_during_which_a_client_wrote_has_no_end(server, namespace, relay):
    class Disturbed(io.BytesIO):
        def write(self, line):
            if not self.tell():
                server.ask("XADD", f"{namespace}:{{0}}:feed", "*", "type", "message.created")
            return super().write(line)

    file = Disturbed()
    with pytest.raises(Conflict, match="changed during the export"):
        await export_namespace(server.url, namespace, file)
    with pytest.raises(BadFile, match="cut off"):
        await import_namespace(server.url, f"{namespace}-copy", file.getvalue().splitlines())


async def test_a_missing_or_newer_namespace_is_not_exported(server, namespace):
    with pytest.raises(NotFound, match="does not exist"):
        await exported(server.url, namespace)
    assert not server.ask("KEYS", f"{namespace}:*")
    server.ask("HSET", f"{namespace}:{{0}}:namespace", "format", 99, "shards", 1)
    with pytest.raises(Unavailable, match="stored format 99"):
        await exported(server.url, namespace)


async def test_a_failed_export_leaves_the_earlier_file(server, namespace, tmp_path):
    (file := tmp_path / "export.jsonl").write_text("earlier")
    code, _, said = await command("export", file, "--url", server.url, "--namespace", namespace)
    assert (code, "does not exist" in said, "Traceback" in said) == (2, True, False)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]


async def test_a_namespace_in_use_is_not_imported_into(server, namespace, lines):
    with pytest.raises(Conflict, match="is not empty"):
        await import_namespace(server.url, namespace, lines)
    assert len(await exported(server.url, namespace)) == len(lines)


def with_header(lines, **changes):
    return [json.dumps(json.loads(lines[0]) | changes).encode(), *lines[1:]]


def only(lines, key, type, *items):
    piece = {"shard": 0, "key": key, "type": type, "items": items}
    return [lines[0], json.dumps(piece).encode() + b"\n", b'{"pieces":1}\n']


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda lines: [], "not a file from"),
        (lambda lines: [b"name,score\n"], "not a file from"),
        (lambda lines: with_header(lines, relay_actors_export=2), "version 2.*Upgrade"),
        (lambda lines: with_header(lines, format=99), "stored format 99.*Upgrade"),
        (lambda lines: lines[:-1], "cut off"),
        (lambda lines: [*lines[:-2], lines[-2][:20]], "cut off at line"),
        (lambda lines: lines[:5] + lines[6:], "were written"),
        (lambda lines: [*lines[:5], b'{"shard":0,"key":"x","type":"hash","items":[1]}\n'], "damaged at line 6"),
        (lambda lines: lines + lines, "goes on after its end"),
        (lambda lines: [b"[" * 100_000], "not a file from"),
        (lambda lines: [b'{"relay_actors_export":1e999}'], "not a file from"),
        (lambda lines: [lines[0], b"[" * 100_000 + b"\n"], "damaged at line 2"),
        (lambda lines: only(lines, "feed", "stream", ["1-1", ["a"]]), "damaged at line 2"),
        (lambda lines: only(lines, "feed", "stream", ["2-1", ["a", ""]], ["1-1", ["a", ""]]), "damaged: .*XADD"),
        (lambda lines: only(lines, "timers", "zset", ["{}", "soon"]), "damaged: .*float"),
    ],
)
async def test_a_bad_file_is_refused_and_leaves_nothing(server, namespace, lines, spoil, message):
    with pytest.raises(BadFile, match=message):
        await import_namespace(server.url, f"{namespace}-copy", spoil(lines))
    assert not server.ask("KEYS", f"{namespace}-copy:*")


async def test_unknown_keys_that_would_overwrite_each_other_are_refused(server, namespace, relay):
    for key in server.ask("KEYS", f"{namespace}:*:feed"):
        server.ask("SET", key.replace("feed", "novelty"), key)
    with pytest.raises(Conflict, match=r"'novelty'.*or into 2 shards"):
        await copy(server, namespace, 1)


async def test_a_namespace_cannot_be_opened_until_its_import_ends(server, namespace, lines):
    target, begun, go_on = f"{namespace}-copy", threading.Event(), threading.Event()

    def slowly():
        yield lines[0]
        begun.set()
        go_on.wait(60)
        yield from lines[1:]

    importing = asyncio.create_task(asyncio.to_thread(asyncio.run, import_namespace(server.url, target, slowly())))
    try:
        await asyncio.to_thread(begun.wait, 60)
        with pytest.raises(Conflict, match="another import"):
            await import_namespace(server.url, target, lines)
        with pytest.raises(Unavailable, match="being imported"):
            async with Relay(server.url, namespace=target):
                pass
    finally:
        go_on.set()
        await importing
    async with Relay(server.url, namespace=target, shards=2) as opened:
        assert opened.healthy
