"""Settings for arq workers in processes of their own."""

import asyncio
import os
import signal
import time

import time_machine
from arq.connections import RedisSettings

from relay_actors import Action, App, Relay
from relay_actors.integrations.arq import host, schedule
from tests.support.effects import outside

if skew := os.environ.get("SKEW"):
    time_machine.travel(time.time() + float(skew)).start()

namespace = os.environ["NAMESPACE"]
common = {"redis_settings": RedisSettings.from_dsn(os.environ["RELAY_URL"]), "queue_name": namespace}


def die(tick):
    outside().record("died", tick)
    os.kill(os.getpid(), signal.SIGKILL)


class Doomed(Relay):
    async def invoke(self, action, input, **options):
        if os.environ.get("DIE") == "before":
            die(input)
        invocation = await super().invoke(action, input, **options)
        if os.environ.get("DIE") == "after":
            die(input)
        return invocation


ticks = schedule(
    "ticks",
    os.environ.get("WHEN", "* * * * * *"),
    Action("note"),
    lambda tick: int(tick.timestamp()),
    catch_up=float(os.environ.get("CATCH_UP", 0)),
)


async def after_job_end(ctx):
    outside().record("job ended")


scheduler = host(
    common | {"cron_jobs": [ticks], "poll_delay": 0.05, "after_job_end": after_job_end},
    relay=Doomed(namespace=namespace),
)

app = App()


@app.action("slow")
async def slow(ctx):
    outside().record("began")
    await outside().pass_through("finish")
    await asyncio.sleep(0.5)
    outside().record("life", "finished")
    return "done"


async def on_shutdown(ctx):
    outside().record("life", "shut down")


async def idle(ctx):
    pass


hosting = host(common | {"functions": [idle], "on_shutdown": on_shutdown}, app, relay=Relay(namespace=namespace))
