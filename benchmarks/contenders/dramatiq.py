import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import dramatiq
from dramatiq.brokers.redis import RedisBroker
from dramatiq.results import Results
from dramatiq.results.backends import RedisBackend
from redis import ConnectionPool, Redis

from . import payload


def make(url):
    connection = Redis(connection_pool=ConnectionPool.from_url(url, max_connections=1024))
    broker = RedisBroker(client=connection)
    broker.add_middleware(Results(backend=RedisBackend(client=connection)))
    dramatiq.set_broker(broker)
    return broker, dramatiq.actor(lambda value: value, actor_name="echo", broker=broker, store_results=True)


async def serve(url, threads, timeout_ms, **_):
    broker, _ = make(url)
    dramatiq.Worker(broker, worker_threads=threads, worker_timeout=timeout_ms).start()
    await asyncio.Event().wait()


@asynccontextmanager
async def client(url, client_threads, **_):
    """Its client blocks, so calls in flight are threads; a lone call is made with none."""
    _, actor = make(url)
    threads = ThreadPoolExecutor(client_threads or 1)

    def send_and_wait(number):
        return actor.send(payload(number)).get_result(block=True, timeout=60_000)["number"]

    async def call(number):
        if not client_threads:
            return send_and_wait(number)
        return await asyncio.get_running_loop().run_in_executor(threads, send_and_wait, number)

    yield call
