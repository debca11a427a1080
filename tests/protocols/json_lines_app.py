"""Agents for `run` and `attach` to talk to."""

import asyncio
from enum import Enum

from pydantic import BaseModel

from relay_actors import App
from relay_actors.llm import agent_tool, llm_agent
from relay_actors.testing import ScriptedModel, tool_call

app = App()


class Slot(BaseModel):
    hour: int


@app.agent("planner")
async def planner(ctx, topic: str):
    answers = [await ctx.ask("Book it?"), await ctx.ask("Invite everyone?")]
    answers += [await ctx.ask("What title?", type=str), (await ctx.ask("When?", type=Slot)).hour]
    await ctx.submit_result(answers, final=False)
    while True:
        message = await ctx.receive()
        await ctx.reply(message, {"noted": message.data})


@app.agent("flaky")
async def flaky(ctx):
    async def generation() -> str:
        return ctx.generation

    if await ctx.step("first", generation) == ctx.generation:
        raise RuntimeError("the first go fails")
    return "second go"


@app.agent("pair")
async def pair(ctx):
    children = [await ctx.spawn(asker, word) for word in ("left", "right")]
    return [await child.result() for child in children]


@app.agent("asker")
async def asker(ctx, word: str) -> bool:
    return await ctx.ask(word)


@app.agent("script")
async def script(ctx, events: list[tuple[str, dict]]):
    print("noise from the app")
    for type, data in events:
        await ctx.emit(type, data)
    return "done"


@app.agent("digger")
async def digger(ctx, depth: int):
    await ctx.emit("tool.called", {"id": "dig", "name": "Agent", "arguments": {}})
    await ctx.emit("subagent.started", {"id": "done"})
    await ctx.emit("subagent.finished", {"id": "done"})
    await ctx.emit("subagent.started", {"id": "dig", "description": "Dig", "agent": "mole" if depth else None})
    await ctx.emit("text.delta", {"id": "t", "delta": "Digging"})
    if depth:
        child = await ctx.spawn(digger, depth - 1)
        await child.result()
    await ctx.ask("Deeper?")


class Size(Enum):
    SMALL = "s"
    LARGE = "l"


@app.agent("picker")
async def picker(ctx):
    sizes = {"oneOf": [{"const": "s", "title": "Small"}, {"const": "l", "title": "Large"}]}
    return [await ctx.ask("Which size?", type=sizes), (await ctx.ask("Which size, if any?", type=Size | None)).value]


def _describe(request):
    blocks = request.messages[-1].content
    return ["Thinking", asyncio.Event()] if len(blocks) == 1 else " ".join(type(each).__name__ for each in blocks)


llm_agent(app, "looker", chat=True, input=str, adapter=ScriptedModel(otherwise=_describe))


@app.agent("miner")
async def miner(ctx) -> str:
    return (await ctx.receive()).data


_MANAGER = ScriptedModel(tool_call("miner"), ["Begun", asyncio.Event()], "Waiting.", "Rich!")
llm_agent(app, "manager", chat=True, busy="interrupt", adapter=_MANAGER, tools=[agent_tool(miner, background=True)])
