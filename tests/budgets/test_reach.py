"""No descendant gets out from under a budget."""

import pytest

from relay_actors import Budget, NotFound, Usage
from relay_actors.testing import Testbed


@pytest.fixture
def paid(app):
    """`top` starts `middle`, which detaches a spender and a sleeper. The spender pays a dollar every ten seconds."""
    paid = []

    @app.agent("spender")
    async def spender(ctx) -> None:
        while True:
            await ctx.sleep(10)
            await ctx.step("pay", lambda: paid.append(1))
            await ctx.spend(Usage(usd=1))

    @app.agent("sleeper")
    async def sleeper(ctx) -> None:
        await ctx.receive()

    @app.agent("middle", retention=2)
    async def middle(ctx) -> None:
        await ctx.spawn(spender, name="spender", detach=True)
        await ctx.spawn(sleeper, name="sleeper", detach=True)

    @app.agent("top", retention=2)
    async def top(ctx, stays: bool) -> None:
        await (await ctx.spawn(middle)).wait_for_exit()
        if stays:
            await ctx.receive()

    return paid


@pytest.mark.parametrize("stays", [True, False], ids=["living", "past its retention"])
async def test_detached_descendants_end_with_the_budget_though_their_parent_has_expired(stays, app, paid):
    async with Testbed(app) as bed:
        await bed.relay.spawn("top", stays, name="top", budget=Budget(usd=2.5))
        await bed.skip(100)
        for name in ("spender", "sleeper"):
            exited = await (await bed.relay.attach(name)).wait_for_exit(0)
            assert exited.cause == "budget"
            assert exited.error == "its ancestor 'top' is out of budget: it spent $3 of a budget of $2.5"
        assert len(paid) == 3
        with pytest.raises(NotFound):
            await bed.relay.attach("top")


async def test_a_detached_descendant_stays_under_a_budget_that_is_retried_from_a_place(app, paid):
    @app.agent("twice")
    async def twice(ctx) -> None:
        await ctx.spawn("spender", name="spender", detach=True)
        await ctx.step("mark", lambda: None)
        await ctx.receive()

    async with Testbed(app) as bed:
        top = await bed.relay.spawn(twice, budget=Budget(usd=2.5))
        await bed.skip(15)
        await top.release()
        again = await bed.relay.retry(top.name, at="mark")
        assert (await bed.skip_until(again.wait_for_exit(), within=100)).cause == "budget"
        await bed.skip(100)
        assert len(paid) == 3


@pytest.mark.parametrize("by", ["a client", "another agent"])
async def test_a_spawn_that_retries_from_outside_pays_nothing_past_an_ancestors_budget(by, app, relay, serve):
    paid = []

    @app.agent("eager")
    async def eager(ctx) -> None:
        def pay() -> None:
            paid.append(1)
            raise ConnectionError

        await ctx.step("pay", pay)

    @app.agent("top")
    async def top(ctx) -> None:
        await (await ctx.spawn(eager, name="eager")).wait_for_exit()
        await ctx.spend(Usage(usd=3))

    @app.agent("stranger")
    async def stranger(ctx) -> None:
        await (await ctx.spawn(eager, name="eager", if_exists="retry")).wait_for_exit()

    await serve()
    assert (await (await relay.spawn(top, budget=Budget(usd=2))).wait_for_exit(60)).cause == "budget"
    if by == "a client":
        await (await relay.spawn(eager, name="eager", if_exists="retry")).wait_for_exit(60)
    else:
        await (await relay.spawn(stranger)).wait_for_exit(60)
    assert (await (await relay.attach("eager")).status()).cause in ("budget", "released")
    assert paid == [1]
