"""Simulated crashes and deploys."""

import asyncio

import pytest

from relay_actors import App, step_id


@pytest.fixture
def effects():
    return []


@pytest.fixture
def mail(app, effects):
    @app.action("mail", concurrency=1)
    async def mail(ctx) -> None:
        effects.append("mail")

    return mail


@pytest.fixture
def order(app, effects, mail):
    async def do(what: str) -> None:
        effects.append(what)

    @app.agent("order")
    async def order(ctx) -> str:
        await ctx.step("reserve", do, "reserve")
        await ctx.step("charge", do, "charge")
        await ctx.call(mail)
        return "done"

    return order


@pytest.mark.parametrize(
    ("when", "what", "expected"),
    [
        ("before_commit", "charge", "reserve charge charge mail"),
        ("after_commit", "charge", "reserve charge mail"),
        ("before_commit", "mail", "reserve charge mail mail"),
        ("after_commit", "mail", "reserve charge mail"),
    ],
)
async def test_only_what_was_not_committed_runs_again(relay_testbed, app, order, mail, effects, when, what, expected):
    bed = await relay_testbed(app)
    [first] = (await bed.relay.overview()).workers

    async with bed.crashing(**{when: mail if what == "mail" else what}):
        agent = await bed.relay.spawn(order)
        assert await agent.result(60) == "done"

    assert effects == expected.split()
    [second] = (await bed.relay.overview()).workers
    assert second.id != first.id
    if what == "charge":
        types = [getattr(event, "reason", None) or getattr(event, "name", None) async for event in agent.events()]
        order_of_record = ["crash", "charge"] if when == "before_commit" else ["charge", "crash"]
        assert [each for each in types if each in ("crash", "charge")] == order_of_record


async def test_a_crash_lets_no_finally_block_record_anything(relay_testbed, app, mail, effects):
    attempts = []

    @app.agent("tidy")
    async def tidy(ctx) -> None:
        async def work() -> None:
            attempts.append(step_id())
            try:
                await bed.sleep(3600)
            finally:
                await ctx.relay.send("#audit", f"attempt {len(attempts)}")

        try:
            await ctx.step("work", work)
        finally:
            await ctx.call(mail)

    bed = await relay_testbed(app)
    agent = await bed.relay.spawn(tidy)
    await bed.settle()

    await bed.crash()
    await bed.settle()
    assert (effects, list(await bed.relay.channel("audit").history())) == ([], [])

    await bed.skip_until(agent.wait_for_exit())
    assert [message.data for message in await bed.relay.channel("audit").history()] == ["attempt 2"]
    assert effects == ["mail"]
    assert attempts == [attempts[0]] * 2


async def test_a_listener_gets_its_event_again_after_a_crash(relay_testbed, app, mail):
    seen = []

    @app.listener(mail.completed(), group="slow")
    async def listen(ctx, event):
        seen.append(event.id)
        await bed.sleep(3600)

    bed = await relay_testbed(app)
    await bed.relay.call(mail)
    await bed.settle()

    await bed.crash()
    await bed.settle()

    assert seen == [seen[0]] * 2


async def test_a_crash_point_that_never_comes_fails_the_test(relay_testbed, app, order):
    bed = await relay_testbed(app)

    with pytest.raises(AssertionError, match="no crash: the step 'chrage' did not finish"):
        async with bed.crashing(after_commit="chrage"):
            await bed.relay.spawn(order)
    with pytest.raises(TypeError, match="exactly one of"):
        await bed.crashing().__aenter__()


async def test_a_deploy_hands_living_agents_to_the_new_code(relay_testbed):
    def release(greeting):
        app = App()

        @app.agent("greeter")
        async def greeter(ctx) -> str:
            return f"{greeting}, {(await ctx.receive(str)).data}"

        return app

    tasks = asyncio.all_tasks()
    bed = await relay_testbed(release("Hello"))
    agent = await bed.relay.spawn("greeter")

    await bed.deploy(release("Hi"))
    await agent.send("you")

    assert await agent.result(60) == "Hi, you"
    await bed.crash()
    await bed.__aexit__()
    await asyncio.sleep(0)
    assert asyncio.all_tasks() == tasks
