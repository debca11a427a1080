"""An attached child stays under its parent, and belongs to one run of it."""

import asyncio
from dataclasses import dataclass

import pytest

from relay_actors import Budget, Conflict, Relay, Result, Usage, Worker
from relay_actors.testing import Testbed


@pytest.mark.parametrize("ends_first", [True, False], ids=["after its end", "in mid-run"])
async def test_a_replaced_parent_replaces_its_attached_children_and_not_the_detached(ends_first, app):
    disk = "old"

    @app.agent("module")
    async def module(ctx) -> str:
        text = await ctx.step("read", lambda: disk)
        await ctx.sleep(10)
        return text

    @app.agent("audit")
    async def audit(ctx) -> list[str]:
        own, shared = await ctx.spawn(module, name="own"), await ctx.spawn(module, name="shared", detach=True)
        return [await own.result(), await shared.result()]

    async with Testbed(app) as bed:
        await bed.relay.spawn(audit, name="audit")
        await bed.skip(60 if ends_first else 5)
        disk = "new"
        again = await bed.relay.spawn(audit, name="audit", if_exists="replace")
        assert await bed.skip_until(again.result()) == ["new", "old"]


async def test_the_prompt_retry_of_a_wide_parent_keeps_all_its_children(app, server, namespace):
    @app.agent("leaf")
    async def leaf(ctx, number: int) -> int:
        return (await ctx.receive(int)).data

    @app.agent("manager")
    async def manager(ctx, count: int) -> int:
        crew = await asyncio.gather(*(ctx.spawn(leaf, number) for number in range(count)))
        if await ctx.step("is first", lambda generation: generation == first.generation, ctx.generation):
            await ctx.receive()
        await asyncio.gather(*(member.send(1) for member in crew))
        return sum(await asyncio.gather(*(member.result() for member in crew)))

    async with Relay(server.url, namespace=namespace) as relay:
        first = await relay.spawn(manager, 900)
        async with Worker(app, relay):
            await first.wait_for_idle(60)
        # With no worker, the releases are still on their way when the retry begins.
        await first.release()
        retried = await relay.retry(first.name)
        async with Worker(app, relay):
            assert await retried.result(60) == 900


@pytest.fixture
def family(app):
    """`top` spawns `top/0`, and so on down. The last fails at first, and then spends a dollar a second."""
    broken = [True]

    def check() -> None:
        if broken:
            raise ConnectionError

    @app.agent("member")
    async def member(ctx, depth: int) -> None:
        if depth:
            await ctx.spawn(member, depth - 1, name=f"{ctx.name}/0")
            await ctx.receive()
            return
        await ctx.step("check", check)
        while True:
            await ctx.sleep(1)
            await ctx.spend(Usage(usd=1))

    async def start(bed, depth, **options):
        top = await bed.relay.spawn(member, depth, name="top", **options)
        await bed.settle()
        broken.clear()
        return top

    return start


async def test_a_child_that_is_retried_from_outside_is_released_with_its_parent(app, family):
    async with Testbed(app) as bed:
        top = await family(bed, 1)
        child = await bed.relay.retry("top/0")
        await top.release()
        assert (await bed.skip_until(child.wait_for_exit(), within=30)).cause == "released"


@pytest.mark.parametrize("parent_completes", [False, True])
async def test_a_child_that_is_retried_from_outside_stays_within_the_budget(parent_completes, app, family):
    async with Testbed(app) as bed:
        top = await family(bed, 1, budget=Budget(usd=2))
        if parent_completes:
            await top.send("end")
            await bed.skip(1)
        child = await bed.relay.retry("top/0")
        assert (await bed.skip_until(child.wait_for_exit(), within=30)).cause == "released"
        assert (await top.status()).usage.usd == 3


async def test_a_retry_spends_nothing_more_without_a_larger_budget(app, family):
    async with Testbed(app) as bed:
        top = await family(bed, 1, budget=Budget(usd=2))
        await bed.relay.retry("top/0")
        assert (await bed.skip_until(top.wait_for_exit())).cause == "budget"

        with pytest.raises(Conflict, match=r"needs a larger budget to be retried: it spent \$3 of a budget of \$2"):
            await bed.relay.retry("top")
        again = await bed.relay.retry("top", budget=Budget(usd=5))
        await bed.skip_until(again.wait_for_exit())
        assert (await again.status()).usage.usd == 6


async def test_a_retried_grandchild_is_released_by_its_nearest_living_ancestor(app, family):
    async with Testbed(app) as bed:
        top = await family(bed, 2)
        await bed.relay.send("top/0", "end")
        await bed.skip(1)
        grandchild = await bed.relay.retry("top/0/0")
        await bed.skip(5)
        assert (await grandchild.status()).state == "parked"
        await top.release()
        assert (await bed.skip_until(grandchild.wait_for_exit(), within=30)).cause == "released"


async def test_the_child_of_a_released_parent_is_retried_only_through_it(app, family):
    async with Testbed(app) as bed:
        await (await family(bed, 1)).release()
        with pytest.raises(Conflict, match=r"has exited \(released\). Retry 'top'"):
            await bed.relay.retry("top/0")


async def test_a_child_is_not_retried_under_an_ended_parent_that_is_past_its_budget(app, family):
    async with Testbed(app) as bed:
        top = await family(bed, 1, budget=Budget(usd=2))
        await top.send("end")
        await bed.skip(1)
        await bed.skip_until((await bed.relay.retry("top/0")).wait_for_exit())
        with pytest.raises(Conflict, match=r"'top', which has spent \$3 of a budget of \$2"):
            await bed.relay.retry("top/0")


@pytest.mark.parametrize("top", ["parent", "grandparent"])
async def test_a_child_from_before_continue_as_new_is_retried_by_itself(top, app):
    @app.agent("child")
    async def child(ctx) -> str:
        await ctx.sleep(20)
        return "done"

    @app.agent("parent")
    async def parent(ctx, name: str) -> str:
        if not name:
            await ctx.continue_as_new((await ctx.spawn(child, name="child")).name)
        return await (await ctx.attach(name, child)).result()

    @app.agent("grandparent")
    async def grandparent(ctx, name: str) -> str:
        return await (await ctx.spawn(parent, name)).result()

    async with Testbed(app) as bed:
        await bed.relay.spawn(top, "", name="top", deadline=10)
        await bed.skip(15)
        await bed.relay.retry("child")
        await bed.skip(1)
        assert await bed.skip_until((await bed.relay.retry("top", deadline=60)).result()) == "done"


@pytest.mark.parametrize("how", ["rehires", "replaces", "gives up"])
async def test_a_retry_revives_a_stalled_child_only_if_its_parent_did_not_go_on_without_it(how, app):
    begun, paid, broken = [], [], [True]

    async def pay() -> None:
        begun.append(1)
        if len(begun) == 1:
            await bed.sleep(1000)
        paid.append(1)

    def check() -> None:
        if broken:
            raise ConnectionError

    @app.agent("payer")
    async def payer(ctx) -> str:
        await ctx.step("pay", pay)
        return "paid"

    @app.agent("manager")
    async def manager(ctx) -> None:
        for number in range(3):
            child = await ctx.spawn(payer, name="payer" if how == "replaces" else f"payer{number}", if_exists="replace")
            if isinstance(await child.wait_for_result(timeout=10), Result):
                break
            if how != "replaces":
                await child.release()
            if how == "gives up":
                raise TimeoutError
        await ctx.step("check", check)

    async with Testbed(app) as bed:
        await bed.relay.spawn(manager, name="manager")
        await bed.skip(60)
        if how != "gives up":  # What one retry kept, the next keeps too.
            await bed.relay.retry("manager")
            await bed.skip(60)
        broken.clear()
        assert (await bed.skip_until((await bed.relay.retry("manager")).wait_for_exit())).cause == "completed"
        await bed.skip(2000)
    assert len(paid) == 1


async def test_an_agent_knows_the_tightest_budget_above_it(app, relay, serve):
    @app.agent("child")
    async def child(ctx) -> Budget | None:
        return ctx.budget

    @app.agent("parent")
    async def parent(ctx) -> Budget | None:
        return await (await ctx.spawn(child, budget=Budget(tokens=10, usd=9))).result()

    await serve()
    assert await (await relay.spawn(child)).result(60) is None
    assert await (await relay.spawn(parent, budget=Budget(usd=2.5))).result(60) == Budget(tokens=10, usd=2.5)


@dataclass
class Nothing:
    pass


@pytest.mark.parametrize("target", ["action", "actor"])
@pytest.mark.parametrize("ending", ["released", "deadline", "completed"])
async def test_a_stopped_agents_calls_that_have_not_begun_are_cancelled_unless_keyed(ending, target, app):
    ran = []

    async def work(ctx, what: str) -> None:
        ran.append(what)
        await bed.sleep(100)

    if target == "action":
        action = app.register_action("work", work, concurrency=1)
    else:
        action = app.actor("desk", state=Nothing).action("work")(work).key("only")

    @app.agent("caller")
    async def caller(ctx) -> None:
        calls = [asyncio.ensure_future(ctx.call(action, "running"))]
        await ctx.sleep(1)
        calls.append(asyncio.ensure_future(ctx.call(action, "queued")))
        calls.append(asyncio.ensure_future(ctx.call(action, "keyed", idempotency_key="k")))
        await ctx.invoke(action, "invoked")
        await ctx.receive()

    async with Testbed(app) as bed:
        agent = await bed.relay.spawn(caller, deadline=10 if ending == "deadline" else None)
        await bed.skip(5)
        if ending != "deadline":
            await (agent.release() if ending == "released" else agent.send("end"))
        await bed.skip(1000)
        assert (await agent.status()).cause == ending
        assert not await bed.relay.dead_letters()
    assert sorted(ran) == sorted(["running", "keyed", "invoked", *["queued"] * (ending == "completed")])
