"""`ctx.patched`, through a change's life: put in, rolled back, cleaned up."""

import pytest

from tests.changes.support import PATIENCE, blocked, failed, finish, pause, paused


@pytest.fixture
def version(world):
    def version(choose):
        async def main(ctx):
            way = choose if choose != "patched" else "new" if await ctx.patched("p") else "old"
            value = await ctx.step(way, world.work, way)
            await pause(ctx)
            return value

        return main

    return version


async def test_an_agent_that_was_past_the_line_keeps_the_old_way_and_a_new_one_takes_the_new(relay, deploy, version):
    await deploy(version("old"))
    old = await paused(relay)
    await deploy(version("patched"))
    new = await paused(relay)
    await deploy(version("patched"))
    assert [await finish(old), await finish(new)] == ["old1", "new1"]


async def test_an_answer_holds_for_its_id_and_a_line_that_is_still_ahead_is_true(relay, deploy):
    async def patched(ctx):
        before = await ctx.patched("p")
        await pause(ctx)
        return [before, await ctx.patched("p"), await ctx.patched("q")]

    await deploy(pause)
    agent = await paused(relay)
    await deploy(patched)
    assert await finish(agent) == [False, False, True]


async def test_the_line_can_go_once_the_code_is_what_followed_it(relay, deploy, version, world):
    await deploy(version("patched"))
    agent = await paused(relay)
    await deploy(version("new"))
    assert (await finish(agent), world.ran) == ("new1", ["new"])


async def test_a_rollback_blocks_before_the_old_step_runs(relay, deploy, version, world):
    await deploy(version("patched"))
    agent = await paused(relay, name="a")
    await deploy(version("old"))
    assert "after the patch 'p'" in (await blocked(agent)).error
    await deploy(version("patched"))
    assert await relay.resume("a")
    assert (await agent.result(PATIENCE), world.ran) == ("new1", ["new"])


async def test_a_clean_up_that_comes_too_early_blocks_an_agent_on_the_old_way(relay, deploy, version, world):
    await deploy(version("old"))
    agent = await paused(relay)
    await deploy(version("new"))
    assert "'old'" in (await blocked(agent)).error
    assert world.ran == ["old"]


@pytest.mark.parametrize("again", ["retry", "fork"])
async def test_it_is_false_while_kept_records_are_to_come(relay, deploy, world, again):
    async def old(ctx):
        await ctx.step("a", world.work, "a")
        await ctx.step("b", world.work, "b")

    async def new(ctx):
        early = await ctx.patched("early")
        a = await ctx.step("a", world.work, "a")
        return [early, a, await ctx.patched("late"), await ctx.step("b", world.work, "b")]

    world.broken.add("b")
    await deploy(old)
    await failed(relay, name="a")
    world.broken.clear()
    await deploy(new)
    agent = await (relay.retry("a") if again == "retry" else relay.fork("a", "b"))
    assert await agent.result(PATIENCE) == [False, "a1", True, "b1"]


async def test_continue_as_new_asks_afresh(relay, deploy):
    async def new(ctx, answers: list[bool] | None):
        answer = await ctx.patched("p")
        if not answers:
            await pause(ctx)
            await ctx.continue_as_new([answer])
        return [*answers, answer]

    await deploy(pause)
    agent = await paused(relay)
    await deploy(new)
    assert await finish(agent) == [False, True]
