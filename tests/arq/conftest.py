"""These run in the environment that has arq: `scripts/test tests/arq`."""

import asyncio
import os
import subprocess
import sys
from contextlib import AsyncExitStack, suppress

import pytest
from arq import create_pool
from arq.connections import RedisSettings
from arq.worker import create_worker

from tests.support.effects import VARIABLE, Effects
from tests.support.processes import ROOT


@pytest.fixture
def backend(server, namespace):
    return {"url": server.url, "namespace": namespace}


@pytest.fixture
def settings(server, namespace):
    """The start of an arq worker's settings."""
    return {"redis_settings": RedisSettings.from_dsn(server.url), "queue_name": namespace, "poll_delay": 0.05}


@pytest.fixture
async def pool(settings):
    pool = await create_pool(settings["redis_settings"], default_queue_name=settings["queue_name"])
    yield pool
    await pool.aclose(close_connection_pool=True)


@pytest.fixture
async def run_arq():
    """Starts a real arq worker in this process, and gives a function that stops it."""
    async with AsyncExitStack() as running:

        def start(settings):
            worker = create_worker(settings, handle_signals=False)
            main = asyncio.create_task(worker.async_run())

            async def stop():
                # arq closes without on_shutdown if it finds a job that was cancelled outside its function.
                worker.allow_pick_jobs = False
                while worker.job_counter:  # noqa: ASYNC110
                    await asyncio.sleep(0.02)
                await worker.close()
                with suppress(asyncio.CancelledError):
                    await main

            running.push_async_callback(stop)
            return stop

        yield start


@pytest.fixture
def effects(tmp_path):
    return Effects(tmp_path)


@pytest.fixture
def launch(server, namespace, tmp_path):
    """Starts the `arq` command on some settings in tests/arq/processes.py."""
    started = []

    def launch(name, **variables):
        given = {"RELAY_URL": server.url, "NAMESPACE": namespace, VARIABLE: str(tmp_path)}
        command = [sys.executable, "-m", "arq", f"tests.arq.processes.{name}"]
        started.append(subprocess.Popen(command, cwd=ROOT, env=os.environ | given | variables))
        return started[-1]

    yield launch
    for process in started:
        process.kill()
        process.wait()
