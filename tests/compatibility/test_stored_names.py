"""Names that look private, but that format 1 stores. A rename in the code must leave each as it is here."""

import asyncio
import json

from relay_actors import Limit, Relay, Worker

# What a replay matches each operation by, as the first release wrote it.
KEYS = {
    "spawn": "spawn.a70c4e5bd9b245f9.1",
    "wait": "wait.fe0289ba9a8dded6.1",
    "send": "send.c2f773d8bc798b93.1",
    "status": "status.121b2fec34ee2ee4.1",
    "read": "read.fe7392e3c59abf18.1",
    "invoke": "invoke.6dbf73a83db152d0.1",
    "cancel": "cancel.e12dd16d7038b568.1",
    "join": "join.fe728e37a9f75520.1",
    "leave": "leave.fe728e37a9f75520.1",
    "release": "release.748f23c4e1e3392f.1",
}


def stored(server, namespace, name):
    with server.client() as client:
        return [fields for _, fields in client.xrange(f"{namespace}:{{0}}:{name}")]


async def test_effects_their_replies_and_reads_are_logged_as_the_first_release_did(server, namespace, app):
    @app.action("echo")
    async def echo(ctx) -> int:
        return 1

    @app.agent("child")
    async def child(ctx) -> None:
        await ctx.receive(int)

    @app.agent("parent")
    async def parent(ctx, again: bool) -> None:
        if again:
            await ctx.continue_as_new(False)
        helper = await ctx.spawn(child, name="helper")
        await helper.wait_for_ready()
        await helper.send("hello")
        await helper.status()
        async for _ in helper.events(follow=False):
            pass
        await (await ctx.invoke(echo, delay=60)).cancel()
        await ctx.join("#room")
        await ctx.leave("#room")
        await helper.release()

    async with Relay(server.url, namespace=namespace) as relay, Worker(app, relay):
        assert (await (await relay.spawn(parent, True, name="top")).wait_for_exit(60)).cause == "completed"
        helper = await relay.attach("helper")

    done = {each["operation"]: each for each in stored(server, namespace, "log:top") if "value" in each}
    values = {kind: json.loads(each["value"]) for kind, each in done.items()}
    assert {kind: each["op"] for kind, each in done.items() if kind != "outcome"} == KEYS
    assert values["spawn"] == ["ok", helper.generation, "child", "top", 1]
    assert values["invoke"][:2] == values["cancel"] == values["release"] == ["ok", 1]
    assert values["send"] == values["join"] == values["leave"] == ["ok"]
    assert values["status"].items() >= {"kind": "child", "parent": "top", "generation": helper.generation}.items()
    (position, fields, id, cursor), status = values["read"][0][0], values["read"][1]
    assert (fields["type"], id, cursor, status) == (
        "agent.spawned",
        f"{helper.generation}.{position}",
        position,
        "wait",
    )
    assert json.loads(server.ask("GET", f"{namespace}:{{0}}:agent:top"))["lap"] == "1"


async def test_limits_keep_the_prefixes_of_their_keys(server, namespace, app):
    running = asyncio.Event()

    @app.action("held", limit=Limit("api", concurrency=1, rate="10/min"))
    async def held(ctx) -> None:
        running.set()
        await asyncio.Future()

    async with Relay(server.url, namespace=namespace) as relay, Worker(app, relay, drain=0):
        await relay.invoke(held)
        await running.wait()
        assert server.ask("EXISTS", f"{namespace}:{{0}}:permits:api", f"{namespace}:{{0}}:starts:api") == 2
