"""One agent for each input, with a bounded number in flight."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable, Mapping
from typing import Any

from ..model.errors import Conflict, InvalidInput, InvalidOutput, LimitExceeded
from ..model.results import Exited, MappedFailure, MappedResult, Result
from .handles.agent import AgentHandle

Spawner = Callable[[Any, str], Awaitable[AgentHandle[Any]]]

# In order, one slow input holds back the outcomes after it; this many times `concurrency` may pile up.
_LOOKAHEAD = 16


def check_inputs(inputs: object) -> None:
    if isinstance(inputs, str | bytes | Mapping):
        raise TypeError(f"map takes a list or a stream of inputs, got one {type(inputs).__name__}")


async def map_inputs(
    spawn: Spawner, inputs: Iterable[Any] | AsyncIterable[Any], name: str, concurrency: int, ordered: bool
) -> AsyncGenerator[MappedResult[Any] | MappedFailure]:
    check_inputs(inputs)
    running = asyncio.Semaphore(concurrency)
    untaken = asyncio.Semaphore(concurrency * (_LOOKAHEAD if ordered else 2))
    outcomes: asyncio.Queue[asyncio.Task[Any]] = asyncio.Queue()
    tasks: set[asyncio.Task[Any]] = set()

    async def start_all() -> None:
        index = 0
        async for input in _each(inputs):
            await untaken.acquire()
            await running.acquire()
            task = asyncio.create_task(_run_one(spawn, index, input, f"{name}-{index}"))
            task.add_done_callback(lambda _: running.release())
            tasks.add(task)
            if ordered:
                outcomes.put_nowait(task)
            else:
                task.add_done_callback(outcomes.put_nowait)
            index += 1

    starter = asyncio.create_task(start_all())
    starter.add_done_callback(outcomes.put_nowait)
    tasks.add(starter)
    try:
        while tasks:
            task = await outcomes.get()
            await asyncio.wait([task])
            tasks.remove(task)
            if task is not starter:
                untaken.release()
                yield task.result()
        # If the inputs themselves failed, those before the failure have been given first.
        starter.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _each(inputs: Iterable[Any] | AsyncIterable[Any]) -> AsyncIterator[Any]:
    if isinstance(inputs, AsyncIterable):
        async for input in inputs:
            yield input
    else:
        for input in inputs:
            yield input


async def _run_one(spawn: Spawner, index: int, input: Any, name: str) -> MappedResult[Any] | MappedFailure:
    created = False
    try:
        agent = await spawn(input, name)
        created = agent.created
        outcome = await agent.wait_for_result(final=True)
    except (InvalidInput, InvalidOutput, Conflict, LimitExceeded) as error:
        outcome = Exited("failed", str(error), error_type=type(error).__name__)
    if isinstance(outcome, Exited) and outcome.cause != "completed":
        return MappedFailure(index=index, input=input, name=name, outcome=outcome, created=created)
    result = outcome if isinstance(outcome, Result) else Result(None, final=True, result_id="", metadata=None)
    return MappedResult(index=index, input=input, name=name, outcome=result, created=created)
