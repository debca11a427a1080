from contextlib import asynccontextmanager

from arq import Worker, create_pool
from arq.connections import RedisSettings
from arq.worker import func

from . import payload


async def echo(ctx, value):
    return value


async def serve(url, jobs, poll, **_):
    settings = RedisSettings.from_dsn(url)
    functions = [func(echo, name="echo")]
    await Worker(functions, redis_settings=settings, max_jobs=jobs, poll_delay=poll, handle_signals=False).main()


@asynccontextmanager
async def client(url, result_poll, **_):
    pool = await create_pool(RedisSettings.from_dsn(url))

    async def call(number):
        job = await pool.enqueue_job("echo", payload(number))
        return (await job.result(poll_delay=result_poll))["number"]

    yield call
