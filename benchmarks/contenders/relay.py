"""This project: `relay-actors worker` on default settings, with a pydantic model validated at both ends."""

import os
import sys
from contextlib import asynccontextmanager

from pydantic import BaseModel

from relay_actors import ActionContext, AgentContext, App, Relay

from . import payload

QUIET = ("--log-level", "warning")


class Lead(BaseModel):
    number: int
    company: str
    hot: bool


app = App()


@app.action("echo")
async def echo(ctx: ActionContext, lead: Lead) -> Lead:
    return lead


async def step(lead: Lead) -> Lead:
    return lead


@app.agent("three-steps")
async def three_steps(ctx: AgentContext, lead: Lead) -> Lead:
    for name in ("first", "second", "third"):
        lead = await ctx.step(name, step, lead)
    return lead


async def serve(url, **_):
    os.execl(sys.executable, sys.executable, "-m", "relay_actors", "worker", f"{__name__}:app", "--url", url, *QUIET)


@asynccontextmanager
async def client(url, agents=False):
    async with Relay(url) as relay:

        async def call(number):
            return (await relay.call(echo, Lead(**payload(number)))).number

        async def run_agent(number):
            agent = await relay.spawn(three_steps, Lead(**payload(number)))
            return (await agent.result()).number

        yield run_agent if agents else call
