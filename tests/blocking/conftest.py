import asyncio
import threading
from concurrent.futures import Future
from contextlib import contextmanager

import pytest

from relay_actors import BlockingRelay, Relay, Worker
from tests.blocking.app import app


@contextmanager
def worker_on(url, namespace):
    started = Future()

    async def serve():
        async with Relay(url, namespace=namespace) as relay, Worker(app, relay, drain=0):
            stop = Future()
            started.set_result(stop)
            await asyncio.wrap_future(stop)

    thread = threading.Thread(target=lambda: asyncio.run(serve()), daemon=True)
    thread.start()
    stop = started.result(60)
    try:
        yield
    finally:
        stop.set_result(None)
        thread.join()


@pytest.fixture
def url(server):
    return server.url


@pytest.fixture
def worker(url, namespace):
    with worker_on(url, namespace):
        yield


@pytest.fixture
def relay(url, namespace, worker):
    with BlockingRelay(url, namespace=namespace) as relay:
        yield relay
