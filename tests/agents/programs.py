"""Random agent programs. They are real source code, since a retry tells some operations apart by their lines."""

import asyncio
import linecache
import random
from contextlib import suppress
from functools import partial

from relay_actors import ActionFailed, AgentExited, StepFailed

ERRORS = (StepFailed, ActionFailed, AgentExited, ExceptionGroup)
LEAVES = [
    *("step", "step", "step_with_id", "call", "invoke", "receive", "receive", "listen", "ask", "now", "uuid", "uuid"),
    *("sleep", "timer", "progress", "patched", "flaky_step", "flaky_step", "flaky_step", "flaky_call", "flaky_invoke"),
]
COMBINATORS = [
    *("gather", "group", "wait", "as_completed", "shield", "queue", "lock", "twins", "loop", "child", "told_child"),
    *("first", "race", "wait_for", "timeout"),
]
STATEMENTS = ["sequence", "sequence", "sequence", "catch", "catch", "finally"]


def generate(chance, depth=3, name="n"):
    """A node is its kind, its name and its parts."""
    if depth == 0 or (len(name) > 1 and chance.random() < 0.45):
        return chance.choice(LEAVES), name, []
    parts = [generate(chance, depth - 1, f"{name}{index}") for index in range(chance.choice([1, 2, 2, 2, 3]))]
    return chance.choice(COMBINATORS + STATEMENTS), name, parts


def source_of(node):
    """A function for each node. It takes a `Run`, and gives a value that depends on neither timing nor failures."""
    kind, name, parts = node
    names = [part[1] for part in parts]
    calls = [f"await {each}(run)" for each in names]
    if not parts:
        body = f"return await run.leaf({kind!r}, {name!r})"
    elif kind == "sequence":
        body = "return [\n" + "".join(f"        {call},\n" for call in calls) + "    ]"
    elif kind == "catch":
        body = f"try:\n        {'; '.join(calls[:-1] or calls)}\n    except ERRORS:\n        "
        body += calls[-1] if calls[1:] else "pass"
    elif kind == "finally":
        body = f"try:\n        return {calls[0]}\n    finally:\n        {'; '.join(calls[1:]) or 'pass'}"
    else:
        body = f"return await {kind}(run, {name!r}, [{', '.join(names)}])"
    return f"async def {name}(run):\n    {body}\n" + "".join(map(source_of, parts))


class Program:
    def __init__(self, seed, node=None):
        chance = random.Random(seed)
        self.laps, self.ends_badly = chance.choice([1] * 7 + [2]), chance.random() < 0.5
        self.source, self.file = source_of(node or generate(chance)), f"program-{seed}.py"
        linecache.cache[self.file] = 0, None, self.source.splitlines(keepends=True), self.file
        self.functions = dict(globals())
        exec(compile(self.source, self.file, "exec"), self.functions)


async def in_turn(run, parts):
    return [await part(run) for part in parts]


async def gather(run, name, parts):
    return await asyncio.gather(*(part(run) for part in parts))


async def group(run, name, parts):
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(part(run)) for part in parts]
    return [task.result() for task in tasks]


async def wait(run, name, parts):
    pending = tasks = [asyncio.create_task(part(run)) for part in parts]
    while pending:
        done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            await run.leaf("step", f"{name}-after{tasks.index(task)}")
    return [task.result() for task in tasks]


async def as_completed(run, name, parts):
    values = [await each for each in asyncio.as_completed([part(run) for part in parts])]
    run.trace.append(values)
    return sorted(values, key=str)


async def shield(run, name, parts):
    return await asyncio.shield(in_turn(run, parts))


async def queue(run, name, parts):
    """Which of two branches gets a part depends on timing."""
    todo, values = asyncio.Queue(), {}

    async def serve():
        while part := await todo.get():
            values[part] = await part(run)

    for part in [*parts, None, None]:
        todo.put_nowait(part)
    await asyncio.gather(serve(), serve())
    return [values[part] for part in parts]


async def lock(run, name, parts):
    lock = asyncio.Lock()

    async def then_alone(part):
        value = await part(run)
        async with lock:
            return [value, await run.leaf("uuid", f"{part.__name__}-locked")]

    return await asyncio.gather(*map(then_alone, parts))


async def twins(run, name, parts):
    """Steps with the same name and arguments, two in each branch."""

    async def then_twice(part):
        return [await part(run)] + [await run.leaf("step", name, f"{part.__name__}-{each}") for each in "ab"]

    return await asyncio.gather(*map(then_twice, parts))


async def loop(run, name, parts):
    return [await in_turn(run.within(round), parts) for round in "ab"]


async def child(run, name, parts, told=False):
    order = run.order | {"functions": [part.__name__ for part in parts], "within": run.prefix, "told": told}
    child = await run.ctx.spawn(run.ctx.kind, order)
    if told:
        await child.send("begin")
    return await child.result()


told_child = partial(child, told=True)


async def first(run, name, parts):
    never = run.ctx.receive({"const": "never"}), run.ctx.sleep(1000)
    return list(await run.ctx.first(*never, in_turn(run, parts)))


async def race(run, name, parts):
    run.trace.append(await run.ctx.first(*(part(run) for part in parts)))


async def wait_for(run, name, parts):
    with suppress(TimeoutError):
        run.trace.append(await asyncio.wait_for(in_turn(run, parts), 0.03))


async def timeout(run, name, parts):
    with suppress(TimeoutError):
        async with asyncio.timeout(0.03):
            await in_turn(run, parts)
