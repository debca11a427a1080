"""Steps that a deploy has given an id, other arguments, another name or a new neighbour."""

import pytest

from tests.changes.support import PATIENCE, blocked, failed, finish, next_event, pause, paused


@pytest.fixture
def steps(world):
    """An agent of the steps `(name, argument)` or `(name, argument, id)`."""

    def steps(*plan):
        async def main(ctx):
            values = [await ctx.options(id=(*id, None)[0]).step(name, world.work, what) for name, what, *id in plan]
            await pause(ctx)
            return values

        return main

    return steps


@pytest.fixture
def change(relay, deploy, steps):
    """The agent "a", which made the steps a and b before this plan was deployed."""

    async def change(*plan):
        await deploy(steps(("a", "a"), ("b", "b")))
        agent = await paused(relay, name="a")
        await deploy(steps(*plan))
        return agent

    return change


async def test_an_id_that_is_added_later_adopts_the_record_of_its_name(change, world):
    agent = await change(("a", "changed", "first"), ("b", "b"))
    assert (await finish(agent), world.ran) == (["a1", "b1"], ["a", "b"])


async def test_keep_settles_changed_arguments_for_good(relay, deploy, steps, change, world):
    agent = await change(("a", "changed"), ("b", "b"))
    await agent.send(1.5)  # It is woken, and takes nothing.
    block = await next_event(agent, "agent.blocked")
    assert "argument 1" in block.error
    await relay.resume("a", keep=True)
    await agent.wait_for_idle(PATIENCE)
    await deploy(steps(("a", "changed"), ("b", "b")))
    assert (await finish(agent), world.ran) == (["a1", "b1"], ["a", "b"])


async def test_a_bare_resume_blocks_again(relay, change):
    agent = await change(("a", "changed"), ("b", "b"))
    first = await blocked(agent)
    await relay.resume("a")
    assert (await next_event(agent, "agent.blocked", after=first)).error == first.error


@pytest.mark.parametrize(("keep", "values"), [(True, ["a1", "b1"]), (False, ["a2", "b1"])])
async def test_a_renamed_step_blocks_until_it_is_settled(relay, change, world, keep, values):
    agent = await change(("renamed", "a"), ("b", "b"))
    error = (await blocked(agent)).error
    assert ("'a'" in error, "'renamed'" in error, world.ran) == (True, True, ["a", "b"])
    await relay.resume("a", keep=keep)
    assert await agent.result(PATIENCE) == values


async def test_a_renamed_last_step_blocks(change, world):
    agent = await change(("a", "a"), ("renamed", "other"))
    assert "'renamed'" in (await blocked(agent)).error
    assert world.ran == ["a", "b"]


@pytest.mark.parametrize("at", [0, 1, 2])
async def test_an_added_step_runs(change, at):
    plan, values = [("a", "a"), ("b", "b")], ["a1", "b1"]
    plan.insert(at, ("new", "new"))
    values.insert(at, "new1")
    assert await finish(await change(*plan)) == values


async def test_a_step_may_be_dropped(change):
    assert await finish(await change(("b", "b"))) == ["b1"]


@pytest.mark.parametrize("again", ["retry", "fork"])
@pytest.mark.parametrize("prompt", ["old", "new"])
async def test_a_step_with_an_id_runs_again_if_its_arguments_changed_and_later_answers_are_asked_again(
    relay, deploy, world, again, prompt
):
    def version(prompt):
        async def main(ctx):
            draft = await ctx.options(id="draft").step("draft", world.keyed, prompt)
            return [draft, await ctx.ask("Send it?"), await ctx.step("send", world.work, "send")]

        return main

    async def answer(agent, value):
        await next_event(agent, "question.asked")
        await relay.answer((await relay.questions())[0], value)

    world.broken.add("send")
    await deploy(version("old"))
    agent = await relay.spawn("main", name="a")
    await answer(agent, True)
    await agent.wait_for_exit(PATIENCE)
    world.broken.clear()
    await deploy(version(prompt))
    agent = await (relay.retry("a") if again == "retry" else relay.fork("a", "send"))
    if prompt == "new":
        await answer(agent, False)
    assert await agent.result(PATIENCE) == [f"{prompt}1", prompt == "old", "send1"]
    assert len(set(world.ids)) == len(world.ids) == (1 if prompt == "old" else 2)


async def test_arguments_that_are_not_payloads_count_as_unchanged(relay, deploy, world):
    async def use(client) -> str:
        return await world.work("use")

    async def main(ctx):
        return [await ctx.options(id="use").step("use", use, object()), await ctx.step("b", world.work, "b")]

    world.broken.add("b")
    await deploy(main)
    await failed(relay, name="a")
    world.broken.clear()
    assert await (await relay.retry("a")).result(PATIENCE) == ["use1", "b1"]


async def test_without_keep_a_step_with_changed_arguments_runs_as_new(relay, change):
    agent = await change(("a", "changed"), ("b", "b"))
    await blocked(agent)
    await relay.resume("a", keep=False)
    assert await agent.result(PATIENCE) == ["changed1", "b1"]
