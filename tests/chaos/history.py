"""All that is known after a run: what the client saw, what Redis holds, and what happened outside it."""

import asyncio
import re
from dataclasses import dataclass

from relay_actors.store import keys
from relay_actors.store.streams import read_stream
from tests.chaos.workload import Job


@dataclass
class History:
    """Streams are read raw, since the API stops at an agent's exit and would hide what came after."""

    jobs: list[Job]
    feeds: list[list[dict]]
    logs: dict[str, list[dict]]
    dead_letters: list[dict]
    effects: dict[str, list]
    troubles: list[str]

    @property
    def events(self):
        return [event for feed in self.feeds for event in feed]

    @property
    def operations(self):
        """The invocations, spawns, messages and steps that were recorded."""
        begun = sum(event["type"] in ("action.invoked", "agent.spawned", "message.created") for event in self.events)
        return begun + sum(entry["type"] == "step.completed" for log in self.logs.values() for entry in log)


async def gather_history(relay, jobs, workers, troubles):
    store = relay._store

    async def read(shard, stream):
        return [fields async for _, fields in read_stream(shard, stream)]

    feeds = [await read(shard, "feed") for shard in store.shards]
    names = list({event["agent"] for feed in feeds for event in feed if "agent" in event})
    logs = await asyncio.gather(*(read(store.shard_named(name), keys.log(name)) for name in names))
    errors = [line for worker in workers.started for line in re.findall(r" (?:ERROR|CRITICAL) .*", worker.log)]
    return History(
        jobs=jobs,
        feeds=feeds,
        logs=dict(zip(names, logs, strict=True)),
        dead_letters=[letter for shard in store.shards for letter in await read(shard, "dead")],
        effects={what: workers.effects.values(what) for what in ("work", "step", "heard")},
        troubles=[*troubles, *(f"a worker logged{line}" for line in errors)],
    )
