"""Other code, run on an agent's log."""

import asyncio
from dataclasses import dataclass

import pytest

from relay_actors import App
from tests.agents.support import World, idle, log_of, logged, stop


@dataclass
class Finish:
    pass


class Service:
    """One agent, whose function can be deployed anew. After the function it waits for `Finish`, and returns."""

    def __init__(self, relay, serve):
        self._relay, self._serve = relay, serve
        self._worker = self.agent = None
        self._blocks = 0

    async def deploy(self, program, *others):
        app = App()

        @app.agent("service")
        async def service(ctx):
            value = await program(ctx)
            await ctx.receive(Finish)
            return value

        for define in others:
            define(app)
        if self._worker:
            await stop(self._worker)
        self._worker = await self._serve(app, linger=0)
        if self.agent is None:
            self.agent = await self._relay.spawn(service)
        elif not await self._relay.resume(self.agent.name):
            await self.agent.send("a message that nothing receives, to cause a replay")

    async def run(self, program, *others):
        await self.deploy(program, *others)
        await idle(self.agent)

    async def blocked_by(self, program):
        await self.deploy(program)
        self._blocks += 1
        event = await logged(self.agent, "agent.blocked", self._blocks)
        assert (await self.agent.status()).state == "blocked"
        return event.error

    async def result(self):
        """After one more replay, of the log as the last deploy left it."""
        await self.agent.send(Finish())
        return await self.agent.result(30)


@pytest.fixture
def service(relay, serve):
    return Service(relay, serve)


@pytest.fixture
def world():
    return World()


def steps(world, *labels):
    async def program(ctx):
        return [await world.step(ctx, label) for label in labels]

    return program


@pytest.mark.parametrize("new", ["xab", "axb", "abx", "a", "b", "ba"], ids=lambda labels: f"ab becomes {labels}")
async def test_steps_can_be_added_dropped_and_reordered(service, world, new):
    await service.run(steps(world, *"ab"))
    await service.run(steps(world, *new))
    assert await service.result() == list(new)
    assert world.runs == dict.fromkeys({*"ab", *new}, 1)


async def test_a_step_added_ahead_of_other_records_repeats_none_of_them(service, world):
    def version(*added):
        async def program(ctx):
            for label in added:
                await world.step(ctx, label)
            message = await ctx.receive(int)
            await ctx.reply(message, "noted")
            await ctx.submit_result("interim", final=False)
            await ctx.emit("text.delta", "once")
            return [message.data, await world.step(ctx, "old")]

        return program

    await service.run(version())
    assert await service.agent.request(7) == "noted"
    await idle(service.agent)
    await service.run(version("new"))
    await service.run(version("newer", "new"))

    assert await service.result() == [7, "old"]
    assert world.runs == {"old": 1, "new": 1, "newer": 1}
    events = await log_of(service.agent, "message.replied", "agent.result", "text.delta")
    assert [event.data for event in events] == ["noted", "interim", "once", [7, "old"]]
    assert len(await log_of(service.agent, "step.completed")) == 3


async def test_a_step_added_in_one_branch_does_not_block_the_others(service, world):
    def version(*added):
        async def program(ctx):
            async def held_up():
                for label in added:
                    await world.step(ctx, label)
                return bool(await ctx.uuid())

            async def free():
                return [await world.step(ctx, label) for label in "ab"]

            return await asyncio.gather(held_up(), free())

        return program

    await service.run(version())
    await service.run(version("new"))
    assert await service.result() == [True, ["a", "b"]]


async def test_an_added_step_does_not_change_the_order_of_later_outcomes(service):
    world = World(shut="ab")

    def version(*added):
        async def program(ctx):
            for label in added:
                await world.step(ctx, label)
            tasks = [asyncio.create_task(world.step(ctx, label)) for label in "ab"]
            return [await each for each in asyncio.as_completed(tasks)]

        return program

    await service.deploy(version())
    for count, label in enumerate("ba", 1):
        world.open(label)
        await logged(service.agent, "step.completed", count)
    await service.run(version("new"))
    assert await service.result() == ["b", "a"]


async def test_outcomes_that_come_while_an_added_step_runs_are_kept(relay, service):
    world = World(shut=["new"])

    def define_child(app):
        @app.agent("child")
        async def child(ctx):
            return (await ctx.receive()).data

    def version(*added):
        async def program(ctx):
            for label in added:
                await world.step(ctx, label)
            child = await ctx.spawn("child", name="child")
            return await asyncio.gather(child.result(), ctx.ask("Sure?"))

        return program

    await service.run(version(), define_child)
    await service.deploy(version("new"), define_child)
    await world.began("new")
    await relay.answer((await logged(service.agent, "question.asked")).question_id, True)
    await relay.send("child", "done")
    await logged(service.agent, "operation.completed", 4)  # The spawn, the answer, the result and the child's ending.
    world.open("new")

    await idle(service.agent)
    assert await service.result() == ["done", True]
    assert len(await log_of(service.agent, "question.asked")) == 1


async def test_progress_can_be_added_anywhere(service):
    def version(earlier):
        async def program(ctx):
            if earlier:
                await ctx.progress("starting")
            id = await ctx.uuid()
            await ctx.progress("done")
            return bool(id)

        return program

    await service.run(version(earlier=False))
    await service.run(version(earlier=True))
    assert await service.result() is True


async def test_changed_arguments_block_until_the_code_is_fixed(relay, service, world):
    def version(prompt):
        async def program(ctx):
            return await asyncio.gather(world.step(ctx, f"beside {prompt}"), ctx.step("think", world.do, prompt))

        return program

    await service.run(version("old"))
    error = await service.blocked_by(version("new"))
    assert "The log has step 'think', but the code now makes it otherwise. What differs: argument 1." in error
    assert f"then resume {service.agent.name!r}" in error
    assert (await relay.once(service.agent.blocked(), after="oldest")).error == error
    assert await service.blocked_by(version("newer"))

    await service.run(version("old"))
    assert not await relay.resume(service.agent.name)
    assert await service.result() == ["beside old", "old"]
    assert world.runs == {"old": 1, "beside old": 1}


async def test_a_step_with_an_id_is_matched_whatever_its_name_and_arguments(service, world):
    await service.run(lambda ctx: ctx.options(id="think").step("think", world.do, "old"))
    await service.run(lambda ctx: ctx.options(id="think").step("ponder", world.do, "new"))
    assert await service.result() == "old"
    assert world.runs == {"old": 1}


async def test_the_order_of_keys_and_a_new_default_do_not_change_arguments(service):
    @dataclass
    class Before:
        size: int

    @dataclass
    class After:
        size: int
        colour: str = "red"

    await service.run(lambda ctx: ctx.step("pack", lambda *_: "old", {"a": 1, "b": {1, 2}}, Before(1)))
    await service.run(lambda ctx: ctx.step("pack", lambda *_: "new", {"b": {2, 1}, "a": 1}, After(1)))
    assert await service.result() == "old"


async def test_a_record_that_no_longer_fits_its_type_blocks(service):
    def text() -> str:
        return "seven"

    def number() -> int:
        return 7

    def version(fn, message_type):
        async def program(ctx):
            await ctx.send(ctx.name, [1])
            return [await ctx.step("read", fn), (await ctx.receive(message_type)).data]

        return program

    await service.run(version(text, list[int]))
    assert "no longer fits its return type" in await service.blocked_by(version(number, list[int]))
    assert "The log has the message [1]" in await service.blocked_by(version(text, dict))
    await service.run(version(text, list[int | str]))
    assert await service.result() == ["seven", [1]]


@pytest.mark.parametrize("dropped", ["receive", "ask", "first", "now", "uuid"])
async def test_dropping_what_cannot_be_dropped_blocks(relay, service, world, dropped):
    def version(without):
        async def program(ctx):
            operations = {
                "receive": lambda: ctx.receive(int),
                "ask": lambda: ctx.ask("Sure?"),
                "first": lambda: ctx.first(world.step(ctx, "racer")),
                "now": ctx.now,
                "uuid": ctx.uuid,
            }
            if not without:
                await operations[dropped]()
            return await world.step(ctx, "after")

        return program

    await service.run(version(without=False))
    await service.agent.send(1)
    for question in await relay.questions():
        await relay.answer(question, True)
    await world.began("after")
    await idle(service.agent)

    assert f"The log has {dropped}" in await service.blocked_by(version(without=True))
    await service.run(version(without=False))
    assert await service.result() == "after"
    assert world.runs["after"] == 1


async def test_code_that_ends_before_it_reaches_a_record_blocks_and_withdraws_nothing(relay, service):
    async def good(ctx):
        return (await asyncio.gather(ctx.ask("Sure?"), ctx.uuid(), ctx.now()))[0]

    async def bad(ctx):
        async with asyncio.TaskGroup() as group:
            group.create_task(ctx.ask("Sure?"))
            await ctx.uuid()
            raise RuntimeError("a bug")

    await service.run(good)
    assert "The log has now" in await service.blocked_by(bad)
    await service.run(good)
    (question,) = await relay.questions()
    await relay.answer(question, True)
    assert await service.result() is True


async def test_an_input_that_no_longer_fits_blocks_an_agent_that_has_begun(relay, serve):
    def version(input_type):
        app = App()

        @app.agent("typed", input=input_type)
        async def typed(ctx, input):
            return [input, (await ctx.receive()).data]

        return app

    worker = await serve(version(str))
    agent = await relay.spawn("typed", "seven")
    await idle(agent)
    await stop(worker)
    worker = await serve(version(int))
    await agent.send("kept meanwhile")
    assert "no longer fits the agent's type" in (await logged(agent, "agent.blocked")).error
    await stop(worker)

    await serve(version(int | str))
    assert await relay.resume(agent.name)
    assert await agent.result() == ["seven", "kept meanwhile"]
    assert [event.reason for event in await log_of(agent, "agent.resumed")][-1] == "resume"
