from contextlib import asynccontextmanager

from taskiq.api import run_receiver_task
from taskiq_redis import RedisAsyncResultBackend, RedisStreamBroker

from . import payload


async def echo(value):
    return value


def make(url, pool):
    results = RedisAsyncResultBackend(url, max_connection_pool_size=pool)
    broker = RedisStreamBroker(url, max_connection_pool_size=pool, consumer_id="0").with_result_backend(results)
    return broker, broker.register_task(echo, "echo")


async def serve(url, pool, tasks, **_):
    broker, _ = make(url, pool)
    await run_receiver_task(broker, max_async_tasks=tasks, max_prefetch=tasks, run_startup=True)


@asynccontextmanager
async def client(url, pool, result_poll, **_):
    broker, task = make(url, pool)
    await broker.startup()

    async def call(number):
        sent = await task.kiq(payload(number))
        return (await sent.wait_result(check_interval=result_poll)).return_value["number"]

    yield call
