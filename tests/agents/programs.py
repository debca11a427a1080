"""Random agent programs, as JSON, whose values do not depend on timing though the order of their operations does."""

import asyncio
import random
from collections import defaultdict
from contextlib import suppress

from relay_actors import ActionFailed, AgentExited, App, StepFailed

LEAVES = ["step"] * 5 + ["call", "invoke", "receive", "receive", "uuid", "sleep", "timer", "progress", "listen", "fail"]
BRANCHES = ["sequence", "sequence", "gather", "group", "as_completed", "first", "race", "child", "catch", "finally"]
ERRORS = (StepFailed, ActionFailed, AgentExited, ExceptionGroup)


def generate(chance, depth=4, path="0"):
    """A node is its kind, its path and its parts."""
    if depth == 0 or (len(path) > 1 and chance.random() < 0.25):
        return [chance.choice(LEAVES), path, []]
    parts = [generate(chance, depth - 1, f"{path}{index}") for index in range(chance.randint(1, 3))]
    return [chance.choice(BRANCHES), path, parts]


def messages_for(nodes):
    """What must be sent to the agent that runs them."""
    for kind, path, parts in nodes:
        if kind in ("receive", "listen"):
            yield path
        elif kind != "child":
            yield from messages_for(parts)


class Machine:
    """`traces` has, for each agent and each of its runs, what the leaves gave in the order in which they gave it."""

    def __init__(self):
        self.app, self.traces, self.repeated = App(), defaultdict(list), []
        self.on_activity = lambda: None

        @self.app.action("echo")
        async def echo(ctx, path: str) -> str:
            await self.dawdle()
            return path

        @self.app.agent("program")
        async def program(ctx, nodes: list):
            self.traces[ctx.name].append(trace := [])
            return await Run(self, ctx, trace).sequence("", nodes)

        self.echo, self.program = echo, program

    async def dawdle(self):
        self.on_activity()
        await asyncio.sleep(random.random() * 0.005)


class Run:
    def __init__(self, machine, ctx, trace):
        self.machine, self.ctx, self.trace = machine, ctx, trace

    async def node(self, node):
        kind, path, parts = node
        if parts:
            return await getattr(self, kind.replace("finally", "guarded"))(path, parts)
        self.trace.append((path, await self.leaf(kind, path)))
        return path

    async def leaf(self, kind, path):
        ctx = self.ctx
        match kind:
            case "step" | "fail" | "listen":
                return await ctx.step("work", self.work, kind, path)
            case "call":
                return await ctx.call(self.machine.echo, path)
            case "invoke":
                return await (await ctx.invoke(self.machine.echo, path)).result()
            case "receive":
                return (await ctx.receive({"const": path})).id
            case "uuid":
                return await ctx.uuid()
            case "sleep":
                return await ctx.sleep(0.002)
            case "timer":
                return await asyncio.sleep(0.002)
        return await ctx.progress(path)

    async def work(self, kind, path):
        async for event in (await self.ctx.relay.attach(self.ctx.name)).events(follow=False):
            if event.type.startswith("step.") and event.arguments == f'["{kind}","{path}"]':
                self.machine.repeated.append((self.ctx.name, path))
        if kind == "listen":
            await self.ctx.receive({"const": path})
        await self.machine.dawdle()
        if kind == "fail":
            raise OSError(path)
        return random.random()

    async def sequence(self, path, parts):
        return [await self.node(part) for part in parts]

    async def gather(self, path, parts):
        return await asyncio.gather(*map(self.node, parts))

    async def group(self, path, parts):
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self.node(part)) for part in parts]
        return [task.result() for task in tasks]

    async def as_completed(self, path, parts):
        return sorted([await each for each in asyncio.as_completed(map(self.node, parts))], key=str)

    async def first(self, path, parts):
        never = self.ctx.receive({"const": "never"}), self.ctx.sleep(1000), self.ctx.ask(path)
        return list(await self.ctx.first(*never, self.sequence(path, parts)))

    async def race(self, path, parts):
        with suppress(*ERRORS):
            self.trace.append((path, await self.ctx.first(*map(self.node, parts))))
        return path

    async def child(self, path, parts):
        child = await self.ctx.spawn(self.machine.program, parts)
        with suppress(AgentExited):  # It needs no message whose `receive` has lost a race.
            for message in messages_for(parts):
                await child.send(message)
        return await child.result()

    async def catch(self, path, parts):
        try:
            return await self.sequence(path, parts)
        except ERRORS:
            return f"{path} failed"

    async def guarded(self, path, parts):
        try:
            return await self.sequence(path, parts)
        finally:
            await self.node(["step", path, []])
