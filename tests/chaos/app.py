"""What the workers run. Each piece of work notes outside Redis that it ran, and answers with a mark of that one run."""

import asyncio
import os
import random
from dataclasses import dataclass

from relay_actors import App
from tests.support.effects import outside

NOTES = 3
HELPERS = 2

app = App()


@dataclass
class Ledger:
    entries: int = 0


@dataclass
class Entered:
    token: str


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


@app.agent("helper")
async def helper(ctx) -> list[str]:
    step = stepper(ctx)
    marks = [await step("prepare"), await ctx.call(work, ctx.name)]
    for number in range(NOTES):
        await ctx.send(ctx.parent, f"{ctx.name}:{number}")
    return marks


@app.agent("project")
async def project(ctx) -> dict[str, list[str]]:
    step = stepper(ctx)
    steps = [await step("plan"), *await asyncio.gather(step("left"), step("right"))]
    helpers = [await ctx.spawn(helper, name=f"{ctx.name}-{number}") for number in range(HELPERS)]
    notes = [(await ctx.receive(str)).data for _ in range(NOTES * (HELPERS + 1))]
    await ctx.sleep(0.05)
    steps.append(await step("close"))
    return {"steps": steps, "notes": notes, "helpers": [mark for each in helpers for mark in await each.result()]}
