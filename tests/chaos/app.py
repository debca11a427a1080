"""What the workers run. Each piece of work notes outside Redis that it ran, and answers with a mark of that one run."""

import asyncio
import os
import random
from contextlib import suppress
from dataclasses import dataclass

from relay_actors import App, RelayError
from tests.support.effects import outside

NOTES = 3
HELPERS = 2
VOTING_TIME = 2.0
TIMED_OUT, STOP_WAITING, FAILED = "timed_out", "stop_waiting", "failed:"

app = App()


@dataclass
class Ledger:
    entries: int = 0


@dataclass
class Entered:
    token: str


def unpadded(text):
    """A large payload is a token or a mark, a bar, and padding."""
    return text.partition("|")[0]


def new_mark():
    return f"{os.getpid()}.{os.urandom(4).hex()}"


async def take_a_while():
    await asyncio.sleep(random.uniform(0, 0.1))


async def do_work(ctx, token: str) -> str:
    if token.startswith("flaky") and ctx.attempt == 1:
        raise RuntimeError("the first attempt fails")
    mark = new_mark()
    outside().record("work", [token, mark])
    await take_a_while()
    return mark


# The listener takes one event at a time, so it would set the pace of the whole run if it had to hear of every call.
work = app.register_action("work", do_work, retries=1, backoff=0.05)
watched = app.register_action("watched", do_work)


@app.action("echo")
async def echo(ctx, text: str) -> str:
    """The cheapest call. It gives any padding back."""
    token, bar, padding = text.partition("|")
    outside().record("work", [token, mark := new_mark()])
    return mark + bar + padding


@app.action("stuck", timeout=0.05)
async def stuck(ctx, token: str) -> None:
    await asyncio.Future()


@app.action("nested")
async def nested(ctx, token: str) -> str:
    """Waits for a call and then for an agent, which waits for a call. Gives the marks of both calls."""
    try:
        mark = await ctx.relay.call(work, f"{token}-call", idempotency_key=token)
        agent = await ctx.relay.spawn(errand, name=f"{token}-errand")
        return f"{mark} {await agent.result()}"
    except RelayError as error:
        return f"{FAILED} {error!r}"


@app.agent("errand")
async def errand(ctx) -> str:
    return await ctx.call(work, ctx.name)


@app.agent("voter")
async def voter(ctx) -> str:
    try:
        return (await ctx.receive(str, timeout=VOTING_TIME)).data
    except TimeoutError:
        return TIMED_OUT


@app.action("receipt")
async def receipt(ctx, token: str) -> None:
    pass


@app.listener(watched.completed(), group="receipts")
async def issue_receipt(ctx, event):
    outside().record("heard", event.input)
    await ctx.relay.invoke(receipt, event.input)


ledger = app.actor("ledger", state=Ledger)


@ledger.apply("entered")
def entered(state: Ledger, event: Entered) -> Ledger:
    return Ledger(state.entries + 1)


@ledger.action("enter")
async def enter(ctx, token: str) -> int:
    ctx.record(Entered(token))
    await asyncio.sleep(0.002)
    return ctx.state.entries


def stepper(ctx):
    """A step's value is the mark of the run of the agent's function that executed it, which tells owners apart."""
    run = new_mark()

    async def execute(name: str) -> str:
        outside().record("step", [ctx.name, name, run])
        await take_a_while()
        return run

    return lambda name: ctx.step(name, execute, name)


def route(agent, number, mixed):
    """With mixed routes, every other note goes through the agent's channel, and the next could overtake it."""
    return f"#{agent}" if mixed and number % 2 == 0 else agent


@app.agent("helper")
async def helper(ctx, mixed: bool) -> list[str]:
    step = stepper(ctx)
    marks = [await step("prepare"), await ctx.call(work, ctx.name)]
    for number in range(NOTES):
        await ctx.send(route(ctx.name.rpartition("-")[0], number, mixed), f"{ctx.name}:{number}")
    return marks


@app.agent("project")
async def project(ctx, mixed: bool) -> dict[str, list[str]]:
    step = stepper(ctx)
    steps = [await step("plan"), *await asyncio.gather(step("left"), step("right"))]
    helpers = [await ctx.spawn(helper, mixed, name=f"{ctx.name}-{number}") for number in range(HELPERS)]
    marks = [mark for each in helpers for mark in await each.result()]
    notes, patience = [], None
    with suppress(TimeoutError):
        while len(set(notes)) < NOTES * (HELPERS + 1):
            if (note := (await ctx.receive(str, timeout=patience)).data) != STOP_WAITING:
                notes.append(note)
            else:  # Its helpers may have been slower than that, and their notes are then behind it.
                patience = 2
    await ctx.sleep(0.05)
    steps.append(await step("close"))
    return {"steps": steps, "notes": notes, "helpers": marks}
