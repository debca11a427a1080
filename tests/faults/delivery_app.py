"""What the workers of the delivery tests serve."""

import asyncio
import os
import signal
import time

from relay_actors import Action, App
from tests.support.effects import outside

app = App()

PING = Action("ping", input=int)
NOTIFY = Action("notify", input=int)


@app.action("echo")
async def echo(ctx, number: int) -> int:
    return number


@app.action("gated")
async def gated(ctx, gate: str) -> int:
    outside().record("began", gate)
    try:
        await outside().pass_through(gate)
    except asyncio.CancelledError:
        outside().record("cancelled", gate)
        raise
    return os.getpid()


@app.action("stuck")
async def stuck(ctx, number: int) -> int:
    """It never ends on the worker that is to be killed."""
    outside().record("began", number)
    if "DOOMED" in os.environ:
        await asyncio.Event().wait()
    return number


@app.action("blocking")
async def blocking(ctx, seconds: float) -> None:
    outside().record("began")
    time.sleep(seconds)  # noqa: ASYNC251


@app.action("farewell")
async def farewell(ctx) -> None:
    await farewell.unregister()
    outside().record("began")
    await asyncio.Event().wait()


async def half_a_second(number: int) -> int:
    outside().record("began", number)
    await asyncio.sleep(0.5)
    if "DOOMED" in os.environ and number % 4:  # So that the kill always finds work in hand, however late it comes.
        await asyncio.Event().wait()
    return number


@app.action("job")
async def job(ctx, number: int) -> int:
    return await half_a_second(number)


async def prepare(number: int) -> int:
    outside().record("prepared", number)
    return number


@app.agent("stepper")
async def stepper(ctx, number: int) -> int:
    return await ctx.step("work", half_a_second, await ctx.step("prepare", prepare, number))


ordered, routing, poisoned = App(), App(), App()


@ordered.listener(PING.invoked(), group="ordered")
async def note(ctx, event):
    outside().record("heard", event.input)


@routing.listener(PING.invoked(), group="routing")
async def route(ctx, event):
    await ctx.relay.invoke(NOTIFY, event.input)
    await ctx.relay.spawn(stepper, event.input)
    await ctx.relay.send("sales", event.input)
    outside().record("routed", event.input)
    if "DOOMED" in os.environ and len(outside().of("routed")) == 10:
        await asyncio.Event().wait()


@poisoned.listener(PING.invoked(), group="poisoned")
async def crash_on_zero(ctx, event):
    outside().record("heard", event.input)
    if event.input == 0:
        os.kill(os.getpid(), signal.SIGKILL)
