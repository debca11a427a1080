"""What to look at when something hangs. It reads keys by their type, and so needs no word of their formats."""

import asyncio

from relay_actors import RelayError

JOBS, ENTRIES, WIDTH = 8, 6, 400
OF_A_SHARD = ("outbox", "courier", "delivered", "timers", "mailbox", "ready", "workers", "trials")
OF_WORK = ("agent", "log", "inbox", "waits", "call")


async def diagnose(relay, servers, jobs):
    """Lines on these jobs, and on every outbox, timer and queue that is not empty. The workers must still run."""
    jobs, lines = jobs[:JOBS], []
    for job in jobs:
        lines.append(f"{job.name} has answers for {list(job.answers)}, and waits for {job.awaited}")
        for name in job.agents:
            try:
                async with asyncio.timeout(5):
                    status = await (await relay.attach(name)).status()
                lines.append(f"  {name} is {status.state} on {status.worker}, waiting on {status.waiting_on}")
            except (RelayError, TimeoutError) as error:
                lines.append(f"  {name} has no status: {error!r}")
    names = {name for job in jobs for name in (*job.agents, job.awaited)}
    for primary in servers.primaries:
        with primary.client() as client:
            for key in sorted(key for key in client.scan_iter(count=10_000) if _matters(key, names)):
                lines += (line[:WIDTH] for line in _describe(client, key))
    return lines


def _matters(key, names):
    family, _, name = key.partition("}:")[2].partition(":")
    return family.startswith(OF_A_SHARD) or (family in OF_WORK and name in names)


def _describe(client, key):
    match client.type(key):
        case "stream" if length := client.xlen(key):
            held = [client.xpending(key, group["name"])["consumers"] for group in client.xinfo_groups(key)]
            yield f"{key}: {length} entries" + (f", held by {held}" if held else "")
            entries = (
                client.xrevrange(key, count=ENTRIES)[::-1] if ":log:" in key else client.xrange(key, count=ENTRIES)
            )
            yield from (f"  {position} {fields}" for position, fields in entries)
        case "zset":
            yield f"{key}: {client.zcard(key)} members, at {client.time()[0]}000"
            yield from (f"  {score:.0f} {each}" for each, score in client.zrange(key, 0, ENTRIES - 1, withscores=True))
        case "hash":
            yield f"{key}: {client.hgetall(key)}"
        case "string":
            yield f"{key}: {client.get(key)}"
