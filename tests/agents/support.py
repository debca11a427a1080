import asyncio
from collections import Counter, defaultdict

from relay_actors import Idle

PATIENCE = 60


class World:
    """What steps do outside. A label is counted each time that its step runs, which goes on once its gate is open."""

    def __init__(self, *, shut=(), failing=()):
        self.runs, self.cancelled, self.failing = Counter(), Counter(), set(failing)
        self._shut = {label: asyncio.Event() for label in shut}
        self._began = defaultdict(asyncio.Event)

    async def do(self, label: str) -> str:
        self.runs[label] += 1
        self._began[label].set()
        try:
            if label in self._shut:
                await self._shut[label].wait()
        except asyncio.CancelledError:
            self.cancelled[label] += 1
            raise
        if label in self.failing:
            raise OSError(f"{label} is down")
        return label

    def step(self, ctx, label):
        return ctx.step(label, self.do, label)

    def open(self, label):
        self._shut[label].set()

    async def began(self, label):
        await asyncio.wait_for(self._began[label].wait(), PATIENCE)


async def log_of(agent, *types, **options):
    """The events that the log holds now; with `types`, only those."""
    return [event async for event in agent.events(follow=False, **options) if not types or event.type in types]


async def logged(agent, event_type, count=1):
    """The `count`th event of that type, once the log has it."""
    async with asyncio.timeout(PATIENCE):
        async for event in agent.events():
            count -= event.type == event_type
            if not count:
                return event
    raise AssertionError(f"{agent} exited without {event_type}: {await agent.wait_for_exit()}")


async def idle(agent):
    assert isinstance(outcome := await agent.wait_for_idle(PATIENCE), Idle), outcome


async def eventually(read, wanted):
    """For what has no event of its own."""
    async with asyncio.timeout(PATIENCE):
        while await read() != wanted:  # noqa: ASYNC110
            await asyncio.sleep(0.01)


async def stop(worker):
    await worker.__aexit__()
