"""`on_failure="block"`: a failure that waits to be mended."""

import asyncio

from relay_actors import Exited, TimedOut
from tests.changes.support import PATIENCE, next_event


async def test_one_child_of_200_is_mended_and_reaches_its_parent_with_nothing_else_run_again(relay, deploy, world):
    def child(bad):
        async def child(ctx, number: int):
            value = await ctx.step("fetch", world.work, f"{number}.")
            if number == bad:
                raise ValueError("a bug")
            return value

        return child

    async def main(ctx):
        crew = await asyncio.gather(*(ctx.spawn("child", n, name=f"c{n}", on_failure="block") for n in range(200)))
        return await asyncio.gather(*(member.result() for member in crew))

    await deploy(main, child=child(bad=77))
    start = await relay.cursor()
    parent = await relay.spawn("main")
    block = await relay.once("agent.blocked", PATIENCE, after=start)
    assert "a bug" in block.error
    await parent.wait_for_idle(PATIENCE)
    assert [each.name for each in await relay.agents(status="blocked")] == ["c77"]
    await asyncio.gather(*[(await relay.attach(f"c{n}")).result(PATIENCE) for n in range(200) if n != 77])

    await deploy(main, child=child(bad=None))
    assert await relay.resume("c77")
    assert await parent.result(PATIENCE) == [f"{number}.1" for number in range(200)]
    assert len(world.ran) == 200


async def test_on_a_kind_each_resume_runs_the_failed_step_again_and_a_release_ends_it(app, relay, serve, world):
    @app.agent("main", on_failure="block")
    async def main(ctx):
        return [await ctx.step(name, world.work, name) for name in "ab"]

    world.broken.add("b")
    await serve()
    mended, lost = await relay.spawn(main, name="mended"), await relay.spawn(main)
    first = await next_event(mended, "agent.blocked")
    assert "b is down" in first.error
    assert isinstance(await mended.wait_for_result(0), TimedOut)
    await relay.resume("mended")
    await next_event(mended, "agent.blocked", after=first)

    await next_event(lost, "agent.blocked")
    await lost.release()
    ending = await lost.wait_for_result(PATIENCE)
    assert (type(ending), ending.cause) == (Exited, "released")

    world.broken.clear()
    await relay.resume("mended")
    assert ((await mended.result(PATIENCE))[1], world.ran) == ("b1", ["a", "a", "b"])
