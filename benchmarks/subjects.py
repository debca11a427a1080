"""The app that `scaling` and `durable` measure, and its worker: `python -m benchmarks.subjects URL JSON`."""

import asyncio
import json
import sys
from dataclasses import dataclass

import uvloop

from relay_actors import App, Relay, Settings, Worker
from relay_actors.cli.workers.process import tune_garbage_collector

app = App()


async def give_back(ctx, number: int) -> int:
    return number


echo = app.register_action("echo", give_back)
child = app.agent("child")(give_back)


@app.agent("sleeper")
async def sleeper(ctx, number: int) -> None:
    while True:
        await ctx.reply(await ctx.receive(), number)


async def same(number: int) -> int:
    return number


@app.agent("stepper")
async def stepper(ctx, steps: int) -> int:
    for number in range(steps):
        await ctx.step("step", same, number)
    return steps


@app.agent("parent")
async def parent(ctx, children: int) -> int:
    handles = await asyncio.gather(*(ctx.spawn(child, number) for number in range(children)))
    return sum(await asyncio.gather(*(handle.result() for handle in handles)))


@dataclass
class Count:
    value: int = 0


@dataclass
class Added:
    amount: int


counter = app.actor("counter", state=Count)


@counter.apply("added")
def added(state: Count, event: Added) -> Count:
    return Count(state.value + event.amount)


@counter.action("add")
async def add(ctx, events: int) -> int:
    for _ in range(events):
        ctx.record(Added(1))
    return ctx.state.value


def add_listener(group, events):
    """Once it has handled that many completions, it says so with a call of its own."""
    seen = 0

    @app.listener(echo.completed(), group=group)
    async def listen(ctx, event):
        nonlocal seen
        seen += 1
        if seen == events:
            await ctx.relay.invoke(echo, -1)


async def serve(url, actions=0, listeners=0, events=0, settings=None, **options):
    for number in range(actions):
        app.register_action(f"echo-{number}", give_back)
    for number in range(listeners):
        add_listener(f"listener-{number}", events)
    async with Relay(url, settings=Settings(**settings or {})) as relay, Worker(app, relay, **options):
        tune_garbage_collector()
        print("ready", flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(serve(sys.argv[1], **json.loads(sys.argv[2])))
