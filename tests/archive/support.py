"""Looking at what Redis and the archive hold, and standing in for days that pass."""

import json

import pytest

from relay_actors.store.archive.filing import apply_all_filings
from tests.support.effects import until

AT_ONCE = {"archive_after": 0, "hibernate_after": 0}

one_database = pytest.mark.parametrize("archive", ["sqlite"], indirect=True)
"""For a test in which the database makes no difference."""


async def story(handle, **options):
    return [(event.id, event.type) async for event in handle.events(follow=False, **options)]


class Inspector:
    def __init__(self, redis, relay):
        self.redis, self.relay, self.store = redis, relay, relay._store

    def key(self, family, name):
        return f"{self.store.shard_named(name)._prefix}{family}:{name}"

    def head(self, name):
        return json.loads(self.redis.get(self.key("agent", name)) or "{}")

    def all_keys(self):
        return list(self.redis.scan_iter(f"{self.relay.namespace}:*", count=1000))

    def bytes(self):
        return sum(self.redis.memory_usage(key, samples=0) or 0 for key in self.all_keys())

    async def moved(self, *names):
        """Wait until Redis has none of their logs."""
        for name in names:
            await until(lambda: self.head(name).get("moved") and not self.redis.exists(self.key("log", name)))  # noqa: B023

    def end_retention(self, name):
        timers = self.store.shard_named(name)._prefix + "timers"
        for timer in self.redis.zrange(timers, 0, -1):
            if json.loads(timer)["type"] == "expire" and json.loads(timer)["agent"] == name:
                self.redis.zadd(timers, {timer: 0}, xx=True)
        for worker in self.redis.zrange(self.store.shard_named(name)._prefix + "workers", 0, -1):
            self.redis.publish(
                f"{self.relay.namespace}:to:{worker}", f"work\t{self.store.shard_named(name).index}\tchores"
            )

    async def lose_heads(self, *names):
        """As when their week in Redis is over."""
        await self.moved(*names)
        for name in names:
            self.end_retention(name)
        await until(lambda: not any(map(self.head, names)))

    async def sql(self, query, **parameters):
        """`:namespace` is this test's id in the archive."""
        import sqlalchemy

        def run(tables):
            result = tables.runs._execute(sqlalchemy.text(query), {"namespace": self.store.archive.id, **parameters})
            return [tuple(row) for row in result] if result.returns_rows else None

        await apply_all_filings(self.store)
        return await self.store.archive.run(run, writes=True)

    async def count(self, table):
        return (await self.sql(f"SELECT count(*) FROM relay_{table} WHERE namespace = :namespace"))[0][0]
