"""Logs leave Redis, and every reader sees what it would have seen."""

import asyncio

import pytest

from relay_actors import AgentContext, AgentExited, Exited, Settings
from tests.actors.bank import define_bank
from tests.archive.support import one_database, story
from tests.support.effects import until

LONG = "é" * 2000


async def test_an_exited_agent_reads_the_same_after_its_log_has_moved(app, relay, connect, serve, stored):
    @app.agent("writer")
    async def writer(ctx: AgentContext, text: str) -> str:
        await ctx.submit_result("draft", final=False)
        await asyncio.gather(*(ctx.emit("line", number) for number in range(1200)))
        return text

    await serve(relay=await connect(settings=Settings(archive_after=3600)))
    reader = await connect(settings=Settings())
    run = await reader.spawn(writer, LONG, name="w")
    assert await run.result() == LONG
    warm, status = [event async for event in run.events()], await run.status()
    assert not status.archived

    await serve()  # Its settings have the log move at once.
    await stored.moved("w")

    assert await stored.count("segments") == 2
    assert [event async for event in run.events()] == warm
    for place in (0, 700, 1023, 1100, len(warm) - 1):
        assert [event.id async for event in run.events(after=warm[place])] == [each.id for each in warm[place + 1 :]]
    assert await run.result() == LONG
    assert (await run.wait_for_result()).data == "draft"
    assert (await run.wait_for_ready()).reason == "ready"
    assert await run.wait_for_exit() == Exited("completed")
    assert await run.status() == status
    assert (await run.status()).archived
    assert not (await relay.spawn(writer, LONG, name="w")).created
    own = [key for key in stored.all_keys() if key.endswith(":w")]
    assert sum(stored.redis.memory_usage(key, samples=0) for key in own) < 2000


async def test_a_hibernating_agent_wakes_and_repeats_nothing(app, relay, serve, stored):
    ran = []

    @app.agent("counter")
    async def counter(ctx: AgentContext) -> list[int]:
        while (message := await ctx.receive()).data:
            await ctx.step("note", ran.append, message.data)
            await ctx.reply(message, LONG)
        return ran

    await serve()
    run = await relay.spawn(counter, name="c")
    for number in (1, 2, 3):
        await stored.moved("c")
        assert not stored.redis.exists(stored.key("inbox", "c"))
        assert await run.request(number) == LONG
    await run.send(0)
    assert await run.result() == [1, 2, 3]
    positions = [event.cursor for event in [event async for event in run.events()]]
    assert len(set(positions)) == len(positions)


@one_database
async def test_a_hibernating_tree_is_paused_resumed_and_cancelled(app, relay, serve, stored):
    ran = []

    @app.agent("waiter")
    async def waiter(ctx: AgentContext, child: str | None) -> None:
        if child:
            await ctx.spawn(waiter, None, name=child)
        try:
            while True:
                await ctx.step("note", ran.append, (await ctx.receive()).data)
        finally:
            await ctx.step("clean", ran.append, f"{ctx.name} cleaned")

    await serve()
    run = await relay.spawn(waiter, "child", name="parent")
    await stored.moved("parent", "child")
    assert await run.pause()
    await (child := await relay.attach("child")).send("mail")
    await stored.moved("parent", "child")
    assert ((await child.status()).state, ran) == ("paused", [])

    await relay.resume("parent")
    await until(lambda: ran)
    await stored.moved("parent", "child")
    assert await run.cancel("enough")
    assert (await run.wait_for_exit()).cause == "released"
    assert ran == ["mail", "child cleaned", "parent cleaned"]


@one_database
async def test_a_reply_is_found_after_it_has_moved(app, relay, serve, stored):
    @app.agent("echo")
    async def echo(ctx: AgentContext) -> None:
        while True:
            await ctx.reply(await ctx.receive(), LONG)

    await serve()
    run = await relay.spawn(echo, name="e")
    await run.request(1)
    await stored.moved("e")
    (reply,) = [event async for event in run.events(follow=False) if event.type == "message.replied"]

    entry = await run._port.milestone("reply:" + reply.message_id, 0)  # as a sender that was cut off for an hour does
    assert entry["data"] == f'"{LONG}"'


async def test_a_follower_misses_nothing_while_logs_move(app, relay, serve, stored):
    @app.agent("leaf")
    async def leaf(ctx: AgentContext) -> None:
        for number in range(6):
            await ctx.emit("tick", number)
            await ctx.sleep(0.03)

    @app.agent("root")
    async def root(ctx: AgentContext) -> None:
        for child in [await ctx.spawn(leaf, name=f"leaf-{number}") for number in range(3)]:
            await child.wait_for_exit()

    await serve()
    run = await relay.spawn(root, name="root")
    live = [event async for event in run.events(children=True)]
    await stored.moved("root", "leaf-0", "leaf-1", "leaf-2")

    assert [event.data for event in live if event.type == "tick" and event.agent == "leaf-1"] == [0, 1, 2, 3, 4, 5]
    assert [(event.id, event.type) for event in live] == await story(run, children=True)


async def test_retries_and_forks_keep_the_steps_of_an_archived_run(app, relay, serve, stored):
    ran, broken = [], [True]

    def work(name):
        ran.append(name)
        if name == "second" and broken:
            raise ValueError(LONG)
        return name

    @app.agent("job")
    async def job(ctx: AgentContext, text: str) -> list[str]:
        return [await ctx.step("first", work, "first"), await ctx.step("second", work, "second"), text]

    await serve()
    first = await relay.spawn(job, LONG, name="j")
    await first.wait_for_exit()
    await stored.moved("j")
    with pytest.raises(AgentExited, match=LONG):
        await first.result()

    await (await relay.retry("j", at="second")).wait_for_exit()
    await stored.moved("j")
    broken.clear()
    third = await relay.retry("j")
    assert await third.result() == ["first", "second", LONG]
    await stored.moved("j")
    assert await (await relay.fork("j", "second")).result() == ["first", "second", LONG]

    assert ran.count("first") == 1
    assert [kind for _, kind in await story(first)][-2:] == ["step.failed", "agent.exited"]
    assert (await first.wait_for_exit()).cause == "failed"
    assert await stored.sql(
        "SELECT cause FROM relay_runs WHERE namespace = :namespace AND name = 'j' ORDER BY spawned_at"
    ) == [("failed",), ("failed",), ("completed",)]


@pytest.mark.parametrize("settings", [Settings(archive_after=0)])
@one_database
async def test_what_came_before_a_continuation_or_a_replacement_moves_while_the_rest_stays(app, relay, serve, stored):
    @app.agent("looper")
    async def looper(ctx: AgentContext, lap: int) -> int:
        await ctx.emit("lap", lap)
        if lap < 2:
            await ctx.continue_as_new(lap + 1)
        await ctx.receive()
        return lap

    def first_in_redis():
        return stored.redis.xrange(stored.key("log", "l"), count=1)[0][1]

    await serve()
    old = await relay.spawn(looper, 0, name="l")
    await old.wait_for_idle()
    await until(lambda: first_in_redis().get("input") == "2")
    assert [event.data async for event in old.events(follow=False) if event.type == "lap"] == [0, 1, 2]

    new = await relay.spawn(looper, 7, name="l", if_exists="replace")
    await until(lambda: first_in_redis().get("input") == "7")
    assert [event.data async for event in old.events() if event.type == "lap"] == [0, 1, 2]
    assert (await old.wait_for_exit()).cause == "released"
    await new.send("go")
    assert await new.result() == 7


@one_database
async def test_an_actor_has_its_state_and_its_history(app, relay, serve, stored):
    bank = define_bank(app)
    account, add = bank.account, bank.deposit
    await serve()
    for amount in (1, 2, 3):
        total = await relay.call(add.key("a"), amount)
        await stored.moved("account/a")

    history = [event async for event in relay.history(account, "a")]
    assert (total, [event.data["amount"] for event in history]) == (6, [1, 2, 3])
    assert (await relay.state(account, "a", at=history[1])).amounts == [1, 2]
    stored.redis.delete(stored.key("snapshot", "account/a"))
    assert await relay.call(add.key("a"), 4) == 10
