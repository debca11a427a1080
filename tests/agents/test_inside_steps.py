"""The context inside a running step: fenced and logged, but not replayed."""

import asyncio

import pytest

from relay_actors import StepFailed, Usage
from tests.agents.support import World, idle, log_of, logged, stop


async def test_a_recorded_step_skips_all_that_it_did(app, relay, serve):
    calls = []

    @app.action("double")
    async def double(ctx, number: int) -> int:
        calls.append(ctx.caller.name)
        return 2 * number

    @app.agent("child")
    async def child(ctx) -> int:
        return (await ctx.receive()).data

    @app.agent("busy")
    async def busy(ctx) -> list:
        async def everything():
            await ctx.progress("half")
            await ctx.emit("text.delta", "hello")
            await ctx.spend(Usage(input_tokens=7))
            await ctx.submit_result(["interim"], final=False)
            helper = await ctx.spawn(child)
            await ctx.send(helper.name, await ctx.call(double, (await ctx.receive()).data))
            return [await helper.result(), await (await ctx.invoke(double, 5)).result(), await ctx.ask("Sure?")]

        value = await ctx.step("everything", everything)
        await ctx.receive()
        return value

    await serve(linger=0, concurrency=1)
    agent = await relay.spawn(busy, name="busy")
    await agent.send(21)
    await relay.answer((await logged(agent, "question.asked")).question_id, True)
    await idle(agent)
    await agent.send("end")

    assert await agent.result() == [42, 10, True]
    assert calls == ["busy", "busy"]
    shown = await log_of(agent, "agent.progress", "text.delta", "agent.result")
    assert [event.data for event in shown] == ["half", "hello", ["interim"], [42, 10, True]]
    assert (await agent.status()).usage.tokens == 7
    assert len(await relay.agents(parent="busy")) == 1


async def test_a_step_that_runs_again_does_it_all_again_and_gets_its_messages_back(app, relay, serve):
    world = World(shut=["think"])

    @app.agent("listener")
    async def listener(ctx):
        async def turn():
            await ctx.progress("began")
            heard = [(await ctx.receive()).data for _ in range(2)]
            await world.do("think")
            return heard

        return [await ctx.step("turn", turn), (await ctx.receive()).data]

    worker = await serve()
    agent = await relay.spawn(listener)
    for number in (1, 2, 3):
        await agent.send(number)
    await world.began("think")
    await stop(worker)

    world.open("think")
    await serve()
    assert await agent.result() == [[1, 2], 3]
    assert len(await log_of(agent, "agent.progress")) == 2


async def test_a_failed_attempt_leaves_its_messages_to_the_next(app, relay, serve):
    heard = []

    @app.agent("listener")
    async def listener(ctx):
        async def turn():
            heard.append((await ctx.receive()).data)
            assert len(heard) == 2

        await ctx.options(retries=1, backoff=0.001).step("turn", turn)
        return (await ctx.receive()).data

    await serve()
    agent = await relay.spawn(listener)
    for number in (1, 2):
        await agent.send(number)
    assert (await agent.result(), heard) == (2, [1, 1])


@pytest.mark.parametrize("finishes", [False, True], ids=["running", "finished but not recorded"])
async def test_a_step_that_the_function_cancels_gives_its_messages_back(app, relay, serve, finishes):
    world = World(shut=["think"])

    @app.agent("interruptible")
    async def interruptible(ctx):
        async def turn():
            await ctx.receive(int)
            interruption = asyncio.create_task(relay.send(ctx.name, "stop"))
            await (interruption if finishes else world.do("think"))

        winner, _ = await ctx.first(ctx.step("turn", turn), ctx.receive(str))
        return [winner, (await ctx.receive(int)).data]

    await serve()
    agent = await relay.spawn(interruptible)
    for number in (1, 2):
        await agent.send(number)
    assert await agent.result() in ([[1, 1], [0, 2]] if finishes else [[1, 1]])


async def test_a_receive_that_a_step_cancels_takes_nothing(app, relay, serve):
    @app.agent("poller")
    async def poller(ctx):
        async def poll():
            heard, turns = [], 0
            while len(heard) < 10:
                receiving = asyncio.create_task(ctx.receive())
                turns += 1
                for _ in range(turns % 40):  # Each time at another point of the message's way.
                    await asyncio.sleep(0)
                if turns % 7 == 0:
                    await asyncio.wait([receiving], timeout=1)
                if not receiving.cancel():
                    heard.append(receiving.result().data)
            return heard

        return [*await ctx.step("poll", poll), (await ctx.receive()).data]

    agent = await relay.spawn(poller)
    for number in range(11):
        await agent.send(number)
    await serve()
    assert await agent.result() == list(range(11))


async def test_the_question_of_a_step_that_was_cut_off_is_replaced(app, relay, serve):
    @app.agent("asker")
    async def asker(ctx):
        return await ctx.step("ask", lambda: ctx.ask("Sure?"))

    worker = await serve()
    agent = await relay.spawn(asker)
    await logged(agent, "question.asked")
    await stop(worker)
    await serve()
    again = await logged(agent, "question.asked", 2)

    assert [question.id for question in await relay.questions()] == [again.question_id]
    await relay.answer(again.question_id, True)
    assert await agent.result() is True


async def test_what_a_step_left_running_cannot_use_the_context(app, relay, serve):
    left = []

    @app.agent("careless")
    async def careless(ctx):
        ended = asyncio.Event()

        async def straggle():
            await ended.wait()
            await ctx.progress("too late")

        async def start():
            left.append((asyncio.create_task(straggle()), ended))

        async def collect():
            task, event = left[0]
            event.set()
            await task

        await ctx.step("start", start)
        with pytest.raises(StepFailed, match="the step 'start' has ended"):
            await ctx.step("collect", collect)

    await serve()
    agent = await relay.spawn(careless)
    assert (await agent.wait_for_exit()).cause == "completed"
    assert await log_of(agent, "agent.progress") == []


async def test_a_receive_that_loses_a_race_in_a_step_by_a_hair_takes_nothing(app, relay, serve):
    @app.agent("racer")
    async def racer(ctx):
        async def race():
            received = asyncio.Event()

            async def receive():
                message = await ctx.receive()
                received.set()
                return message

            return (await ctx.first(received.wait(), receive()))[0]

        return [await ctx.step("race", race), (await ctx.receive()).data]

    await serve()
    agent = await relay.spawn(racer)
    for number in (1, 2):
        await agent.send(number)
    assert await agent.result() == [0, 1]
