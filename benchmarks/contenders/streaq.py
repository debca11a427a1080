from contextlib import asynccontextmanager

from streaq import Worker

from . import payload


async def echo(value):
    return value


def make(url, concurrency):
    worker = Worker(url, concurrency=concurrency, handle_signals=False, redis_kwargs={"max_connections": 2048})
    return worker, worker.task(echo, name="echo", silent=True)


async def serve(url, concurrency):
    worker, _ = make(url, concurrency)
    await worker.run_async()


@asynccontextmanager
async def client(url, concurrency):
    worker, task = make(url, concurrency)
    async with worker:
        subscribe = worker.redis.pubsub

        def pubsub(**options):
            """Otherwise every wait ends by sitting out a timeout of 100 ms, which says nothing about the queue."""
            subscription = subscribe(**options)
            subscription._unsubscription_timeout = 0
            return subscription

        worker.redis.pubsub = pubsub

        async def call(number):
            sent = await task.enqueue(payload(number))
            return (await sent.result()).result["number"]

        yield call
