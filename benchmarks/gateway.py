"""One gateway process, with 2,000 readers of event streams."""

import asyncio
import resource
import subprocess
import sys
import time
from statistics import median

import psutil

from .report import Finding
from .rig import many, rig, run_all
from .subjects import sleeper
from .trial import cpu_of, process

READERS = 2000
TOKEN = "benchmark"


async def open_stream(port, path):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(f"GET {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n\r\n".encode())
    await reader.readuntil(b'"agent.idle"')
    return reader, writer


async def readers_of(server, rounds, agents):
    """Each agent gets a message, and each of its readers must see the reply."""
    label = f"{READERS:,} readers of {agents:,} agent{'s' * (agents > 1)}"
    command = (sys.executable, "-m", "relay_actors", "serve", "--url", server.url, "--port", "0", "--token", TOKEN)
    async with rig(server) as made, asyncio.timeout(600):
        handles = await asyncio.gather(*(made.relay.spawn(sleeper, n, name=f"sleeper-{n}") for n in range(agents)))
        await asyncio.gather(*(handle.wait_for_idle() for handle in handles))
        others = made.redis.info("clients")["connected_clients"]
        with process(*command, stdout=subprocess.PIPE, longest=900) as gateway:
            port = int((await asyncio.to_thread(gateway.stdout.readline)).rpartition(":")[2])
            memory, streams = psutil.Process(gateway.pid).memory_info, []
            empty = memory().rss

            async def join(number):
                streams.append(await open_stream(port, f"/api/agents/sleeper-{number % agents}/stream"))

            async def reply_reaches_all():
                began, cpu = time.perf_counter(), cpu_of(gateway.pid)
                await asyncio.gather(
                    *(handle.send("wake") for handle in handles),
                    *(reader.readuntil(b'"message.replied"') for reader, _ in streams),
                )
                seconds = time.perf_counter() - began
                await asyncio.gather(*(reader.readuntil(b'"agent.idle"') for reader, _ in streams))
                return seconds, cpu_of(gateway.pid) - cpu

            await many(READERS, join, in_flight=100)
            seconds, cpu = map(median, zip(*[await reply_reaches_all() for _ in range(3 * rounds)], strict=True))
            connections = made.redis.info("clients")["connected_clients"] - others
            yield Finding(f"{label}: the gateway's Redis connections", connections, at_most=5)
            yield Finding(f"{label}: KiB of memory for each", (memory().rss - empty) / READERS / 1024)
            yield Finding(f"{label}: ms from a message to its reply at the last reader", seconds * 1000)
            yield Finding(f"{label}: µs of the gateway's CPU for each event sent", cpu / READERS / 3 * 1e6)
            for _, writer in streams:
                writer.close()


def one_agent(server, rounds):
    return readers_of(server, rounds, agents=1)


def an_agent_each(server, rounds):
    return readers_of(server, rounds, agents=READERS)


def run(server, options):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * READERS), hard))
    return run_all([one_agent, an_agent_each], server, options)
