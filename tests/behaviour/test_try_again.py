"""A handler asks for another attempt."""

import asyncio
from contextvars import ContextVar
from dataclasses import dataclass

import pytest

from relay_actors import ActionFailed, TryAgain, current_work, step_id


async def test_a_handler_gets_more_attempts_with_no_retries_and_can_still_fail(app, relay, serve):
    attempts = []

    @app.action("poll")
    async def poll(ctx):
        attempts.append(ctx.attempt)
        raise TryAgain(after=0.01) if ctx.attempt < 3 else LookupError("never came")

    await serve()

    with pytest.raises(ActionFailed, match="never came"):
        await relay.call(poll, timeout=60)
    assert attempts == [1, 2, 3]


async def test_the_pause_holds_no_slot_and_the_call_can_be_cancelled_in_it(app, relay, serve):
    asked, attempts = asyncio.Event(), []

    @app.action("patient")
    async def patient(ctx):
        attempts.append(ctx.attempt)
        asked.set()
        raise TryAgain(after=3600)

    other = app.register_action("other", lambda ctx: "ran")
    await serve(concurrency=1)
    invocation = await relay.invoke(patient)
    await asked.wait()

    assert await relay.call(other, timeout=60) == "ran"
    assert await invocation.cancel()
    assert attempts == [1]


@dataclass
class Empty:
    pass


async def test_an_actor_tries_its_turn_again(app, relay, serve):
    @app.actor("door", state=Empty).action("knock")
    async def knock(ctx):
        if ctx.attempt < 3:
            raise TryAgain
        return ctx.attempt

    await serve()

    assert await relay.call(knock.key("front"), timeout=60) == 3


async def test_a_step_gets_more_attempts_under_one_id(app, relay, serve):
    attempts, left_behind = [], ContextVar("left_behind")

    async def poll() -> str:
        attempts.append((current_work().attempt, step_id()))
        assert left_behind.get(None) is None
        left_behind.set(True)
        if len(attempts) < 3:
            raise TryAgain(after=0.01)
        return "ready"

    @app.agent("poller")
    async def poller(ctx) -> str:
        return await ctx.step("poll", poll)

    await serve()

    assert await (await relay.spawn(poller)).result(60) == "ready"
    assert attempts == [(number, attempts[0][1]) for number in (1, 2, 3)]


async def test_a_listener_gets_more_attempts_with_no_retries(app, relay, serve):
    attempts = []

    @app.action("ping")
    async def ping(ctx) -> None: ...

    @app.listener(ping.completed(), group="patient", retries=0)
    async def patient(ctx, event):
        attempts.append(ctx.attempt)
        if ctx.attempt < 3:
            raise TryAgain(after=0.01)

    worker = await serve()
    await relay.call(ping, timeout=60)
    await worker.catch_up()

    assert attempts == [1, 2, 3]
    assert not await relay.dead_letters()
