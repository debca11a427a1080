"""The program that a `WorkerProcess` runs."""

import asyncio
import faulthandler
import logging
import multiprocessing
import os
import pkgutil
import signal
import threading

from relay_actors import Relay, Settings, Worker


def die_with_the_test():
    multiprocessing.parent_process().join()
    print("worker process: its test has gone", flush=True)
    os._exit(1)


async def serve(app, relay, settings, worker, held):
    stopping, released = asyncio.Event(), asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, released.set)
    app = pkgutil.resolve_name(app)
    async with Relay(**relay, settings=Settings(**settings)) as connection:
        if held:
            print("worker process: held", flush=True)
            await released.wait()
        async with Worker(app, connection, **worker) as running:
            print(f"worker process: ready as {running.id}", flush=True)
            await stopping.wait()
            print("worker process: draining", flush=True)


def main(arguments):
    faulthandler.enable()  # Or a crash in C would leave nothing in the log.
    threading.Thread(target=die_with_the_test, daemon=True).start()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    asyncio.run(serve(**arguments))
