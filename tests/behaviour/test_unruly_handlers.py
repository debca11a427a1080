"""Users' code runs in the engine's own tasks. Whatever it does to them, its work gets one outcome."""

import asyncio
from contextvars import ContextVar

import msgspec
import pytest

from relay_actors import Action, ActionFailed, StepFailed
from tests.behaviour.support import take

PING = Action("ping")


class Abort(BaseException):
    """Like what `pytest.fail` raises."""


class Nothing(msgspec.Struct):
    pass


def abort():
    raise Abort


def exit_as_a_generator():
    raise GeneratorExit


def cancel_and_return():
    asyncio.current_task().cancel()


def cancel_and_raise():
    asyncio.current_task().cancel()
    raise KeyError("lead")


def leave_a_watchdog():
    asyncio.get_running_loop().call_soon(asyncio.current_task().cancel)


def leave_a_watchdog_and_raise():
    leave_a_watchdog()
    raise KeyError("lead")


@pytest.fixture
def backend(server, namespace):
    return {"url": server.url, "namespace": namespace}


@pytest.fixture(
    params=[
        (abort, "Abort"),
        (exit_as_a_generator, "GeneratorExit"),
        (cancel_and_return, "CancelledError"),
        (cancel_and_raise, "KeyError"),
        (leave_a_watchdog, None),
        (leave_a_watchdog_and_raise, "KeyError"),
    ],
    ids=lambda param: param[0].__name__,
)
def unruly(request):
    """A handler that misbehaves in its first run. `error` is the type of that run's failure, if it fails."""

    async def handler(*_) -> int:
        handler.runs += 1
        if handler.runs == 1:
            misbehave()
        return handler.runs

    misbehave, handler.error = request.param
    handler.runs = 0
    return handler


async def error_of(outcome):
    try:
        await outcome
    except (ActionFailed, StepFailed) as failed:
        return failed.error_type


async def test_a_call_ends_after_one_run(app, relay, serve, unruly):
    @app.action("unruly")
    async def action(ctx):
        return await unruly()

    await serve()

    assert await error_of(relay.call(action, timeout=20)) == unruly.error
    assert unruly.runs == 1


async def test_an_actors_turn_ends_after_one_run(app, relay, serve, unruly):
    @app.actor("host", state=Nothing).action("unruly")
    async def turn(ctx):
        return await unruly()

    await serve()

    assert await error_of(relay.call(turn.key("one"), timeout=20)) == unruly.error
    assert unruly.runs == 1


async def test_a_step_ends_after_one_run(app, relay, serve, unruly):
    @app.agent("host")
    async def host(ctx) -> str | None:
        return await error_of(ctx.step("unruly", unruly))

    await serve()

    assert await (await relay.spawn(host)).result(20) == unruly.error
    assert unruly.runs == 1


async def test_a_step_keeps_its_retries(app, relay, serve, unruly):
    @app.agent("host")
    async def host(ctx) -> int:
        return await ctx.options(retries=1, backoff=0.01).step("unruly", unruly)

    await serve()

    assert await (await relay.spawn(host)).result(20) == (2 if unruly.error else 1)


async def test_a_listener_goes_on_to_the_next_event(app, relay, serve, unruly):
    heard = asyncio.Queue()

    @app.listener(PING.invoked(), group="unruly", backoff=0.01)
    async def listener(ctx, event):
        heard.put_nowait((event.input, ctx.attempt))
        await unruly()

    worker = await serve()
    name = worker.id
    await asyncio.gather(relay.invoke(PING, 1), relay.invoke(PING, 2))

    expected = [(1, 1), (1, 2), (2, 1)] if unruly.error else [(1, 1), (2, 1)]
    assert await take(heard, len(expected)) == expected
    assert worker.id == name


async def test_a_steps_attempt_sees_no_context_variable_that_the_last_one_set(app, relay, serve):
    transaction, seen = ContextVar("transaction", default=None), []

    async def flaky() -> None:
        seen.append(transaction.get())
        if len(seen) == 1:
            transaction.set("rolled back")
            raise ConnectionError

    @app.agent("host")
    async def host(ctx):
        await ctx.options(retries=1, backoff=0.01).step("flaky", flaky)

    await serve()
    await (await relay.spawn(host)).wait_for_exit(20)

    assert seen == [None, None]
