import json

from relay_actors import Agent, Relay
from tests.support.servers import RedisServer


async def walk(page):
    async with Relay(shards=2) as relay:
        await relay.spawn(Agent("clerk"), name="clerk-1")
    with RedisServer(page.folder / "new") as new:
        page.replace("redis://new:6379", new.url)
        await page.run("relay-actors import")
        async with Relay(new.url) as relay:
            assert [status.name for status in await relay.agents()] == ["clerk-1"]

    shown = map(json.loads, (await page.take("relay_actors_export")).splitlines())
    written = [set(json.loads(line)) for line in (page.folder / "relay.jsonl").read_text().splitlines()]
    assert all(set(line) in written for line in shown)
