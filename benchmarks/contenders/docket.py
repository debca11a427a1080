from contextlib import asynccontextmanager
from datetime import timedelta

from docket import Docket, Worker

from . import payload


async def echo(value):
    return value


async def serve(url, concurrency, check_ms):
    check = timedelta(milliseconds=check_ms)
    async with Docket(url=f"{url}?max_connections=2048") as docket:
        docket.register(echo)
        async with Worker(docket, concurrency=concurrency, minimum_check_interval=check) as worker:
            await worker.run_forever()


@asynccontextmanager
async def client(url, **_):
    async with Docket(url=f"{url}?max_connections=2048") as docket:

        async def call(number):
            execution = await docket.add(echo)(payload(number))
            return (await execution.get_result())["number"]

        yield call
