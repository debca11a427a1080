"""Payload types and small tools for the behaviour tests."""

import asyncio
from contextlib import aclosing

from pydantic import BaseModel, Field

from relay_actors import Action
from relay_actors.store.ids import route_of_id


class Score(BaseModel):
    lead: str
    score: int = Field(le=100)


class Saved(BaseModel):
    hot: bool


async def save(ctx, score: Score) -> Saved:
    return Saved(hot=score.score >= 80)


async def echo(ctx, value):
    return value


async def take(events, count):
    """The next `count` items of a queue or an async iterator."""
    following = events.get if isinstance(events, asyncio.Queue) else events.__anext__
    async with asyncio.timeout(30):
        return [await following() for _ in range(count)]


async def history(relay, predicate="*"):
    """All that the feed holds so far. A marker in every shard shows where to stop, so that absence can be asserted."""
    marker, found = Action("marker"), []
    markers, shards = set(), len(relay._store.shards)
    while len({route_of_id(id) % shards for id in markers}) < shards:
        markers.add((await relay.invoke(marker)).id)
    async with aclosing(relay.events(marker.invoked() | predicate, after="oldest")) as events:
        while markers:
            (event,) = await take(events, 1)
            if getattr(event, "action", None) == "marker":
                markers.discard(event.invocation_id)
            else:
                found.append(event)
    return found


async def phases(relay, invocation=None):
    """The types of the action events so far, without `action.`."""
    events = await history(relay, "action.*")
    return [each.type.partition(".")[2] for each in events if invocation is None or each.invocation_id == invocation.id]


class Hold:
    """A handler that waits until it is let go."""

    def __init__(self):
        self.began, self.cancelled, self.go = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self.attempts = []

    async def __call__(self, ctx, value=None):
        self.attempts.append(ctx.attempt)
        self.began.set()
        try:
            await self.go.wait()
        except asyncio.CancelledError:
            self.cancelled.set()
            raise
        return "done"


async def fail_in_a_task_group(error):
    """Before Python 3.13 this leaves `Task.cancelling()` raised, as though someone had cancelled the caller."""

    async def fail():
        raise error

    async with asyncio.TaskGroup() as group:
        group.create_task(fail())


def tasks_now():
    """All tasks but those that come and go with a Relay's connections."""
    of_connections = ("Signals.", "Pipeline.")
    return {task for task in asyncio.all_tasks() if not task.get_coro().__qualname__.startswith(of_connections)}
