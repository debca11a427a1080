import asyncio
from contextlib import aclosing
from datetime import timedelta

from relay_actors import Settings

CENTURY = timedelta(days=36500)
SETTINGS = Settings(call_retention=CENTURY, feed_retention=CENTURY, agent_retention=CENTURY, listener_absence=CENTURY)
PATIENCE = 60


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.02)


async def until_logged(agent, type, **data):
    async with asyncio.timeout(PATIENCE), aclosing(agent.events()) as events:
        async for event in events:
            if event.type == type and all(event.data[name] == value for name, value in data.items()):
                return
    raise AssertionError(f"{agent.name} ended with no {type}: {await agent.wait_for_exit()}")


async def logged(agent, type):
    """The data of those events so far."""
    return [event.data async for event in agent.events(follow=False) if event.type == type]


async def feed_of(relay):
    """Every event so far, while nothing else happens."""
    events, end = [], await relay.cursor()
    async with asyncio.timeout(PATIENCE), aclosing(relay.events(after="oldest")) as feed:
        while not events or events[-1].cursor != end:
            events.append(await anext(feed))
    return events
