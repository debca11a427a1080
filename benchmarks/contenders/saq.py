import asyncio
from contextlib import asynccontextmanager, suppress

from saq import Queue, Worker

from . import payload


async def echo(ctx, *, value):
    return value


async def serve(url, concurrency, **_):
    await Worker(Queue.from_url(url), functions=[("echo", echo)], concurrency=concurrency).start()


@asynccontextmanager
async def client(url, result_poll, **_):
    queue = Queue.from_url(url)

    async def call(number):
        job = await queue.enqueue("echo", value=payload(number))
        while not job.completed:
            if result_poll is None:
                with suppress(TimeoutError):  # Its pub/sub wait can miss the end, and would then never return.
                    await job.refresh(until_complete=0.05)
            else:
                await asyncio.sleep(result_poll)
                await job.refresh()
        return job.result["number"]

    yield call
