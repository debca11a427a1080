"""What a caller may do, and what a viewer may read."""

import pytest

from relay_actors import ActionDenied, App, StepFailed
from tests.faults.support import eventually

KEY = "sk-made-up-0123456789"


async def fetch(company: str, api_key: str) -> int:
    return 1


async def test_a_steps_arguments_are_stored_as_digests_that_still_name_the_one_that_changed(app, relay, serve):
    key = KEY

    @app.agent("scorer")
    async def scorer(ctx) -> None:
        await ctx.step("fetch", fetch, "Acme", api_key=key)
        await ctx.receive()

    worker = await serve()
    agent = await relay.spawn(scorer)
    await agent.wait_for_idle(60)
    await worker.__aexit__()
    key = KEY + "-rotated"
    await serve()
    await agent.send("wake")

    assert "What differs: api_key." in (await relay.once(agent.blocked(), 60, "oldest")).error
    story = "".join([event.to_json() async for event in agent.events(follow=False)])
    assert "step.completed" in story
    assert KEY not in story
    assert "Acme" not in story


async def test_an_app_can_ask_for_the_arguments_and_gets_them_marked_where_they_are_cut(relay, serve):
    app, inner = App(record_arguments=True), App()
    app.include(inner)

    @inner.agent("scorer")
    async def scorer(ctx) -> None:
        await ctx.step("short", fetch, "Acme", "k")
        await ctx.step("long", fetch, "Acme", "k" * 300)

    await serve(app)
    agent = await relay.spawn(scorer)
    short, long = [event.arguments async for event in agent.events() if event.type == "step.completed"]

    assert (short, long) == ('["Acme","k"]', '["Acme","' + "k" * 191 + "…")


@pytest.mark.parametrize(
    ("spawner", "is_allowed"),
    [(None, True), ("support", True), ("intern", False)],
    ids=["own code", "its owner", "another"],
)
async def test_a_name_that_a_remote_caller_chose_gives_no_right(spawner, is_allowed, app, relay, serve):
    @app.action("refund", available_to=["support"])
    async def refund(ctx) -> bool:
        return True

    @app.agent("helper")
    async def helper(ctx) -> list[bool]:
        async def in_a_step() -> bool:
            return await ctx.relay.call(refund)

        allowed = []
        for attempt in (lambda: ctx.call(refund), lambda: ctx.step("refund", in_a_step)):
            try:
                allowed.append(await attempt())
            except (ActionDenied, StepFailed):
                allowed.append(False)
        return allowed

    await serve()
    client = relay.acting_as(spawner) if spawner else relay
    agent = await client.spawn(helper, name="support")

    assert await agent.result(60) == [is_allowed] * 2


async def test_a_fork_gains_no_right_by_a_name_that_a_remote_caller_chose(app, relay, serve):
    @app.action("refund", available_to=["trusted-a", "trusted-b"])
    async def refund(ctx) -> bool:
        return True

    @app.agent("helper")
    async def helper(ctx) -> bool:
        try:
            return await ctx.call(refund)
        except ActionDenied:
            return False

    await serve()
    assert await (await relay.spawn(helper, name="source")).result(60) is False

    assert await (await relay.fork("source", "refund", name="trusted-a")).result(60) is True
    assert await (await relay.acting_as("ada").fork("source", "refund", name="trusted-b")).result(60) is False


async def test_remote_callers_do_not_share_idempotency_keys(app, relay, serve):
    @app.action("whoami")
    async def whoami(ctx) -> str:
        return ctx.caller.name

    await serve()
    callers = [relay.acting_as(name) for name in ("ada", "bob", "ada")]
    calls = [await caller.invoke(whoami, idempotency_key="1") for caller in callers]
    for caller in callers:
        await caller.send("#news", "hello", idempotency_key="1")

    assert [(call.created, await call.result(60)) for call in calls] == [(True, "ada"), (True, "bob"), (False, "ada")]
    assert [message.sender.name for message in await eventually(relay.channel("#news").history)] == ["ada", "bob"]
