"""A handler says that this attempt is its last."""

import asyncio
from dataclasses import dataclass

import pytest

from relay_actors import ActionFailed, GiveUp, StepFailed, current_work


@dataclass
class Empty:
    pass


@pytest.fixture
def attempts():
    return []


@pytest.fixture
def charge(attempts):
    async def decline():
        raise GiveUp("the card was declined")

    async def charge(*_) -> None:
        attempts.append(current_work().attempt)
        if len(attempts) == 1:
            raise OSError("the bank is away")
        async with asyncio.TaskGroup() as group:
            group.create_task(decline())

    return charge


@pytest.mark.parametrize("host", ["action", "actor"])
async def test_a_call_ends_with_retries_left(app, relay, serve, charge, attempts, host):
    async def handler(ctx) -> None:
        await charge()

    if host == "action":
        action = app.action("charge", retries=5, backoff=0.001)(handler)
    else:
        action = app.actor("card", state=Empty).action("charge", retries=5, backoff=0.001)(handler).key("c-1")
    await serve()

    with pytest.raises(ActionFailed, match="GiveUp: the card was declined"):
        await relay.call(action, timeout=60)
    assert attempts == [1, 2]


async def test_a_step_ends_with_retries_left(app, relay, serve, charge, attempts):
    @app.agent("shop")
    async def shop(ctx) -> str:
        with pytest.raises(StepFailed) as failed:
            await ctx.options(retries=5, backoff=0.001).step("charge", charge)
        return failed.value.error_type

    await serve()

    assert await (await relay.spawn(shop)).result(60) == "GiveUp"
    assert attempts == [1, 2]


async def test_a_listener_makes_its_dead_letter_with_retries_left(app, relay, serve, charge, attempts):
    ping = app.register_action("ping", lambda ctx: None)

    @app.listener(ping.completed(), group="billing", retries=5, backoff=0.001)
    async def bill(ctx, event):
        await charge()

    worker = await serve()
    await relay.call(ping, timeout=60)
    await worker.catch_up()

    assert attempts == [1, 2]
    assert ["declined" in letter.error for letter in await relay.dead_letters()] == [True]
