import asyncio
import inspect
import re

import pytest

from relay_actors import Agent, App, Relay, Worker
from relay_actors.store import ids, keys
from relay_actors.store.commands.limits import Permits, Starts
from relay_actors.store.transfer import BadFile, import_namespace, placement
from tests.compatibility.scenario import carry_on, leave_unfinished
from tests.compatibility.support import SETTINGS, feed_of, until
from tests.support.cluster import Cluster
from tests.transfer.support import command, contents, copy, exported


async def unfinished(server, namespace, shards):
    async with Relay(server.url, namespace=namespace, shards=shards, settings=SETTINGS) as relay:
        await leave_unfinished(relay)
        return await feed_of(relay)


@pytest.mark.parametrize(("old", "new"), [(4, 1), (4, 6)])
async def test_everything_goes_on_in_another_number_of_shards(server, namespace, old, new, caplog):
    events = await unfinished(server, namespace, old)
    async with Relay(server.url, namespace=await copy(server, namespace, new), shards=new, settings=SETTINGS) as relay:
        assert {(each.id, each.type, each.at) for each in await feed_of(relay)} == {
            (each.id, each.type, each.at) for each in events
        }
        await carry_on(relay)
    assert "does not know" not in caplog.text


async def test_the_commands_move_a_namespace_from_one_server_to_a_cluster_and_back(server, namespace, tmp_path):
    await unfinished(server, namespace, 1)
    file = tmp_path / "export.jsonl"
    assert (await command("export", file, "--url", server.url, "--namespace", namespace))[0] == 0
    with Cluster(tmp_path) as cluster:
        code, _, said = await command("import", file, "--url", cluster.url)
        assert (code, "in 12 shards" in said) == (0, True)
        assert all(node.ask("DBSIZE") for node in cluster.primaries)
        _, lines, _ = await command("export", "--url", cluster.url)
        async with Relay(cluster.url, settings=SETTINGS) as relay:
            await carry_on(relay)
    back = f"{namespace}-back"
    assert (await command("import", "-", "--url", server.url, "--namespace", back, "--shards", 1, stdin=lines))[0] == 0
    async with Relay(server.url, namespace=back, shards=1, settings=SETTINGS) as relay:
        await carry_on(relay)


async def test_a_copy_in_as_many_shards_is_the_same_key_for_key(server, namespace):
    await unfinished(server, namespace, 3)
    with server.client() as client:
        prefix = f"{namespace}:{{0}}:"
        client.rpush(prefix + "long-list", *range(250))
        client.hset(prefix + "long-hash", mapping=dict.fromkeys(range(700), b"\xff\x00"))
        client.sadd(prefix + "long-set", *(f"member {number}" for number in range(700)))
        client.zadd(prefix + "long-zset", {str(number): number / 3 for number in range(700)})
        client.xreadgroup("audit", "returned", {prefix + "feed": ">"}, count=2)
    original = contents(await exported(server.url, namespace))
    assert [len(original[0, f"long-{type}"]["items"]) for type in ("list", "hash", "set", "zset")] == [250, *[700] * 3]
    assert len(original[0, "feed"]["groups"][0]["pending"]) == 2
    assert contents(await exported(server.url, await copy(server, namespace, None))) == original


@pytest.mark.parametrize(("old", "new"), [(4, 1), (3, 5), (1, 4)])
async def test_a_listener_gets_exactly_the_events_that_it_had_not_handled(server, namespace, old, new):
    app, heard, stall = App(), [], asyncio.Event()

    @app.listener("action.invoked", group="counter")
    async def count(ctx, event):
        if len(heard) == 300 and not stall.is_set():
            stall.set()
            await asyncio.Future()
        heard.append(event.input)

    async with Relay(server.url, namespace=namespace, shards=old) as relay:
        await asyncio.gather(*(relay.invoke(relay.action("unserved"), number) for number in range(1500)))
        async with Worker(app, relay, drain=0):
            await stall.wait()
    async with Relay(server.url, namespace=await copy(server, namespace, new)) as relay, Worker(app, relay):
        await asyncio.gather(*(relay.invoke(relay.action("unserved"), number) for number in range(1500, 1550)))
        await until(lambda: len(set(heard)) == 1550)
        assert not await relay.dead_letters()
    assert len(heard) == 1550


async def test_a_listener_that_the_feed_was_trimmed_past_is_still_told_of_the_gap(server, namespace):
    app, heard = App(), []
    app.listener("action.invoked", group="absent")(lambda ctx, event: heard.append(event))
    async with Relay(server.url, namespace=namespace) as relay:
        async with Worker(app, relay):
            await relay.invoke(relay.action("unserved"))
            await until(lambda: heard)
        for _ in range(3):
            await relay.invoke(relay.action("unserved"))
    server.ask("XTRIM", f"{namespace}:{{0}}:feed", "MAXLEN", 1)
    async with Relay(server.url, namespace=await copy(server, namespace, 2)) as relay:
        assert [(letter.type, letter.name) for letter in await relay.dead_letters()] == [("gap", "absent")]


async def test_calls_whose_entries_had_the_same_id_in_two_shards_each_run_once(server, namespace):
    app, ran = App(), []

    @app.action("note")
    async def note(ctx, number: int) -> int:
        ran.append(number)
        return number

    @app.agent("echo")
    async def echo(ctx, number: int) -> int:
        return number

    async with Relay(server.url, namespace=namespace, shards=4) as relay:
        for tag in keys.tags(4):  # Every shard's next id is then the same, whatever the clock says.
            for queue in ("mailbox:note", "ready:echo"):
                server.ask("XADD", f"{namespace}:{{{tag}}}:{queue}", "MAXLEN", 0, f"{2**43}-0", "", "")
        calls = [await relay.invoke(note, number) for number in range(20)]
        agents = [await relay.spawn(echo, number) for number in range(20)]
    async with Relay(server.url, namespace=await copy(server, namespace, 1)) as relay, Worker(app, relay):
        assert [await relay.invocation(call.id).result(60) for call in calls] == list(range(20))
        assert [await (await relay.attach(agent.name)).result(60) for agent in agents] == list(range(20))
    assert sorted(ran) == list(range(20))


async def test_what_a_newer_release_added_is_kept(server, namespace, caplog):
    async with Relay(server.url, namespace=namespace) as relay:
        await relay.spawn(Agent("later"), name="ada")
    with server.client() as client:
        prefix = f"{namespace}:{{0}}:"
        client.hset(prefix + "namespace", "colour", "green")
        client.set(prefix + "agent:ada", client.get(prefix + "agent:ada")[:-1] + ',"mood":"calm"}')
        client.set(prefix + "diary:ada", b"\xfe", ex=3600)
        client.xadd(prefix + "feed", {"type": "agent.dreamt", "agent": "ada", "of": "sheep"})
    found = contents(await exported(server.url, await copy(server, namespace, 3)))
    home = ids.route_of_name("ada") % 3
    assert ["colour", "green"] in found[0, "namespace"]["items"]
    assert '"mood":"calm"' in found[home, "agent:ada"]["items"][0]
    assert (found[home, "diary:ada"]["items"], "expires_at" in found[home, "diary:ada"]) == (["\udcfe"], True)
    assert found[home, "feed"]["items"][-1][1][:6] == ["type", "agent.dreamt", "agent", "ada", "of", "sheep"]
    assert "does not know the keys diary" in caplog.text


async def test_a_namespace_that_was_only_opened_takes_an_import_in_the_shards_that_it_has(server, namespace):
    async with Relay(server.url, namespace=namespace) as relay:
        await relay.send("#lobby", "hello")
    async with Relay(server.url, namespace=f"{namespace}-opened", shards=2):
        pass
    with pytest.raises(BadFile, match="cut off"):
        await import_namespace(server.url, f"{namespace}-opened", (await exported(server.url, namespace))[:-1])
    assert (await import_namespace(server.url, f"{namespace}-opened", await exported(server.url, namespace)))[1] == 2


def test_every_key_has_a_rule_for_another_number_of_shards():
    prefixes = re.findall(r'"([a-z_]+):', inspect.getsource(keys))
    families = {*prefixes, *keys.SHARD_KEYS, keys.CONFIRMED, Permits.prefix, Starts.prefix}
    tables = ("BY_SUBJECT", "UNADDRESSED", "EVERYWHERE", "QUEUES", "LEFT_BEHIND", "BY_ITEM")
    ruled = {family for table in tables for family in getattr(placement, table)}
    assert families - ruled == {"namespace", "feed", "listeners", "dead"}
