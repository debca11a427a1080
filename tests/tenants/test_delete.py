"""`delete` erases what an agent or an actor stored."""

import asyncio
from dataclasses import dataclass

import pytest

from relay_actors import Conflict, NotFound
from tests.agents.support import eventually

SECRET = "4111-1111"


def holders(server, namespace):
    """What follows the shard in the name of each key that holds the secret."""
    readers = {
        "string": lambda redis, key: redis.get(key),
        "hash": lambda redis, key: redis.hgetall(key),
        "stream": lambda redis, key: redis.xrange(key),
        "zset": lambda redis, key: redis.zrange(key, 0, -1),
        "set": lambda redis, key: redis.smembers(key),
        "list": lambda redis, key: redis.lrange(key, 0, -1),
        "none": lambda redis, key: None,
    }
    with server.client() as redis:
        keys = redis.scan_iter(f"{namespace}:*")
        return {key.split(":")[2] for key in keys if SECRET in repr((key, readers[redis.type(key)](redis, key)))}


@pytest.mark.parametrize("backend", ["one-shard", "four-shards"], indirect=True)
async def test_no_key_holds_a_deleted_trees_payloads_but_the_feed(app, relay, serve, server, namespace):
    @app.agent("keeper")
    async def keeper(ctx, input: tuple[str, int]) -> str:
        secret, depth = input
        await ctx.step("echo", lambda: secret)
        await ctx.emit("noted", secret)
        if ctx.parent:
            await ctx.receive()
        if depth:
            for number in range(3):
                child = await ctx.spawn(keeper, (secret, depth - 1), name=f"{ctx.name}.{number}", memo=secret)
                await child.send(secret)
                await child.result()
        if ctx.parent is None:
            await ctx.ask(secret, type=str, details=secret)
            raise ValueError(secret)
        return secret

    await serve()
    for _ in range(2):
        root = await relay.spawn(keeper, (SECRET, 2), name="root", labels={"card": SECRET}, if_exists="replace")
        await eventually(lambda: _has_question(relay), True)
        await root.send(SECRET)
        await relay.answer((await relay.questions())[0], SECRET)
        await root.wait_for_exit(30)
    assert {"log", "agent"} < holders(server, namespace)

    await relay.delete("root")

    assert holders(server, namespace) <= {"feed"}
    assert not await relay.agents()
    assert not await relay.dead_letters()
    with pytest.raises(NotFound):
        await relay.attach("root.1.2")
    assert (await relay.spawn(keeper, ("another", 0), name="root")).created


async def _has_question(relay):
    return bool(await relay.questions())


async def test_one_that_lives_or_whose_parent_does_is_a_conflict(app, relay, serve):
    @app.agent("node")
    async def node(ctx, is_parent: bool):
        if is_parent:
            await (await ctx.spawn(node, False, name="child")).wait_for_exit()
            await ctx.ask("Done?")

    await serve()
    parent = await relay.spawn(node, True, name="parent")
    await eventually(lambda: _has_question(relay), True)

    for name, why in [("parent", "has not exited"), ("child", "belongs to 'parent'")]:
        with pytest.raises(Conflict, match=why):
            await relay.delete(name)
    with pytest.raises(NotFound):
        await relay.delete("nobody")
    await parent.release()
    await relay.delete("child")

    assert [each.name for each in await relay.agents()] == ["parent"]


@dataclass
class Noted:
    text: str


@dataclass
class Notes:
    texts: tuple[str, ...] = ()


@pytest.mark.parametrize("backend", ["four-shards"], indirect=True)
async def test_an_actor_with_no_open_call_is_erased_and_begins_anew(app, relay, serve, server, namespace):
    notes = app.actor("notes", state=Notes)
    began, gate = asyncio.Event(), asyncio.Event()

    @notes.apply("noted")
    def noted(state: Notes, event: Noted) -> Notes:
        return Notes((*state.texts, event.text))

    @notes.action("add")
    async def add(ctx, is_secret: bool) -> int:
        began.set()
        await gate.wait()
        ctx.record(Noted(SECRET if is_secret else "plain"))
        return len(ctx.state.texts)

    await serve()
    call = await relay.invoke(add.key("ada"), True)
    await began.wait()
    with pytest.raises(Conflict, match="open calls"):
        await relay.delete("notes/ada")
    gate.set()
    assert await call.result(30) == 1

    await relay.delete("notes/ada")

    assert holders(server, namespace) <= {"feed"}
    assert await relay.call(add.key("ada"), False) == 1
