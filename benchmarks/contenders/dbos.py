"""A workflow of three steps on PostgreSQL, started in the calling process, which is DBOS's fastest way."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

from dbos import DBOS

from . import payload


@DBOS.step()
def step(value):
    return value


@DBOS.workflow()
def three_steps(value):
    return step(step(step(value)))


async def serve(url, **_):
    await asyncio.Event().wait()


@asynccontextmanager
async def client(url, threads):
    DBOS(config={"name": "bench", "system_database_url": url, "sys_db_pool_size": threads + 4, "log_level": "ERROR"})
    DBOS.launch()
    pool = ThreadPoolExecutor(threads)

    async def call(number):
        return (await asyncio.get_running_loop().run_in_executor(pool, three_steps, payload(number)))["number"]

    yield call
