"""What was acknowledged outlives the server, whichever program wrote it and whichever reads it."""

import os
import random
import signal
import time

import pytest

from relay_actors import App, Relay, Worker
from relay_actors.model.errors import Unavailable

pytestmark = pytest.mark.usefixtures("real_server")


@pytest.fixture
def use(monkeypatch):
    """Chooses the program for the next start."""
    path = os.environ["PATH"]
    return lambda program: monkeypatch.setenv("PATH", path if program == "redis" else "")


def kill(store):
    with store.connect() as client:
        pid = client.info()["process_id"]
    os.kill(pid, signal.SIGKILL)
    store.wait_until_free()


def scribble(client, seed):
    """Writes of each kind that the engine makes."""
    pick = random.Random(seed)
    for step in range(300):
        name, word = pick.choice("abc"), b"\r\n\xff%d" % pick.randrange(9)
        stream = f"stream:{name}"
        if not client.exists(stream):
            client.xgroup_create(stream, "group", "0", mkstream=True)
        ids = [id for id, _ in client.xrange(stream)] or ["1-1"]
        commands = [
            ("SET", f"text:{name}", word, "NX", "PX", 10**7 + step),
            ("HINCRBY", f"hash:{name}", word, 2),
            ("PEXPIRE", f"hash:{name}", 10**7),
            ("ZADD", f"zset:{name}", pick.choice([0.1, 1e15 + step, "inf"]), word),
            ("SADD", f"set:{name}", word),
            ("RPUSH", f"list:{name}", word),
            ("UNLINK", f"list:{name}", f"hash:{name}"),
            *[("XADD", stream, "*", "star", "*", "data", word)] * 3,
            ("XADD", stream, "MAXLEN", 6, "*", "data", word),
            ("XREADGROUP", "GROUP", "group", name, "COUNT", 2, "STREAMS", stream, ">"),
            ("XCLAIM", stream, "group", "other", 0, pick.choice(ids), "RETRYCOUNT", step, "JUSTID"),
            ("XACK", stream, "group", pick.choice(ids)),
            ("XDEL", stream, pick.choice(ids)),
            ("XTRIM", stream, "MINID", pick.choice(ids)),
        ]
        client.eval("redis.call(unpack(ARGV))", 0, *pick.choice(commands))
    client.xtrim("stream:c", maxlen=0, approximate=False)


def contents(client):
    def stream(key):
        pending = client.xpending_range(key, "group", "-", "+", 1000)
        return (
            client.xrange(key),
            client.xinfo_stream(key)["last-generated-id"],
            client.xinfo_groups(key)[0]["last-delivered-id"],
            [(each["message_id"], each["consumer"], each["times_delivered"]) for each in pending],
        )

    readers = {
        b"text": client.get,
        b"hash": client.hgetall,
        b"zset": lambda key: client.zrange(key, 0, -1, withscores=True),
        b"set": client.smembers,
        b"list": lambda key: client.lrange(key, 0, -1),
        b"stream": stream,
    }
    return {
        key: (readers[key.split(b":")[0]](key), pytest.approx(client.pexpiretime(key), abs=1, rel=0))
        for key in client.scan_iter()
    }


def test_everything_outlives_kills_and_changes_of_program(store, use):
    expected = {}
    for seed, program in enumerate(["fake", "fake", "redis", "fake", "redis"]):
        use(program)
        with store.connect() as client:
            assert contents(client) == {key: (value, at.expected) for key, (value, at) in expected.items()}
            scribble(client, seed)
            expected = contents(client)
        kill(store)
    assert any(value[3] for key, (value, _) in expected.items() if key.startswith(b"stream"))


async def test_an_agent_goes_on_after_an_idle_stop_and_a_rewrite_by_redis(store, use, short_linger):
    app, steps, url = App(), [], f"embedded://{store.directory}"

    @app.agent("order")
    async def order(ctx) -> list[str]:
        await ctx.step("reserve", steps.append, "reserved")
        return [await ctx.ask("Who?", type=str), await ctx.ask("Where?", type=str)]

    use("fake")
    async with Relay(url) as relay:
        await relay.spawn(order, name="order-7")
    store.wait_until_free()

    use("redis")
    async with Relay(url) as relay, Worker(app, relay):
        await relay.answer((await relay.once("question.asked", after="oldest", timeout=60)).question_id, "Ann")
    with store.connect() as client:
        client.bgrewriteaof()
        while client.info()["aof_rewrite_in_progress"]:
            time.sleep(0.01)  # noqa: ASYNC251
    store.stop()

    use("fake")
    async with Relay(url) as relay, Worker(app, relay):
        async for event in relay.events("question.asked", after="oldest"):
            if event.question == "Where?":
                await relay.answer(event.question_id, "Bern")
                break
        assert await (await relay.attach("order-7")).result(timeout=60) == ["Ann", "Bern"]
    assert steps == ["reserved"]


@pytest.mark.parametrize("reader", ["fake", "redis"])
def test_expiry_is_as_it_was_and_a_script_that_was_cut_short_leaves_nothing(store, use, reader):
    use("fake")
    with store.connect() as client:
        client.pipeline().hset("kept", "a", 1).pexpire("kept", 50).pexpire("kept", 10**7).execute()
        client.pipeline().hset("reborn", "old", 1).pexpire("reborn", 1).set("gone", 1, px=1).execute()
        time.sleep(0.06)
        client.hset("reborn", "new", 1)
        client.eval("redis.call('SET', 'first', 1) redis.call('SET', 'second', 2)", 0)
    kill(store)
    [file] = store.home.glob("appendonlydir/*.aof")
    os.truncate(file, file.stat().st_size - 20)

    use(reader)
    with store.connect() as client:
        assert {key: client.hgetall(key) for key in client.scan_iter()} == {
            b"kept": {b"a": b"1"},
            b"reborn": {b"new": b"1"},
        }
        assert client.ttl("reborn") == -1


def test_the_file_follows_the_data_and_not_its_history(store, use):
    use("fake")
    with store.connect() as client:
        for count in range(200):
            client.set("key", b"%100000d" % count)
    assert sum(file.stat().st_size for file in store.home.glob("appendonlydir/*")) < 5 << 20
    kill(store)
    with store.connect() as client:
        assert int(client.get("key")) == 199


def test_a_binary_snapshot_is_refused_by_fakeredis_and_left_for_redis(store, use):
    with store.connect() as client:
        client.set("key", "value")
        client.config_set("aof-use-rdb-preamble", "yes")
        client.bgrewriteaof()
        while client.info()["aof_rewrite_in_progress"]:
            time.sleep(0.01)
    store.stop()

    use("fake")
    with pytest.raises(Unavailable, match="Put redis-server or valkey-server"):
        store.connect()

    use("redis")
    with store.connect() as client:
        assert client.get("key") == b"value"
