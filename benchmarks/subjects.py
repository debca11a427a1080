"""The app that `scaling`, `durable` and `archive` measure, and its worker: `python -m benchmarks.subjects URL JSON`."""

import asyncio
import json
import string
import sys
from dataclasses import dataclass
from functools import cache
from random import Random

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


@cache
def prose():
    """A megabyte of made-up words, which compresses less well than English does."""
    random = Random(1)
    words = ["".join(random.choices(string.ascii_lowercase, k=random.randint(2, 9))) for _ in range(5000)]
    return " ".join(random.choices(words, [1 / rank for rank in range(1, 5001)], k=200_000))


async def page(number: int) -> str:
    return prose()[(start := number % 100 * 10_000) : start + 10_000]


@app.agent("writer")
async def writer(ctx, number: int) -> None:
    for step in range(10):
        await ctx.step("page", page, number + step)
    while number % 2:
        await ctx.reply(await ctx.receive(), number)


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


async def serve(url, actions=0, listeners=0, events=0, settings=None, archive=None, **options):
    for number in range(actions):
        app.register_action(f"echo-{number}", give_back)
    for number in range(listeners):
        add_listener(f"listener-{number}", events)
    async with Relay(url, settings=Settings(**settings or {}), archive=archive) as relay, Worker(app, relay, **options):
        tune_garbage_collector()
        print("ready", flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(serve(sys.argv[1], **json.loads(sys.argv[2])))
