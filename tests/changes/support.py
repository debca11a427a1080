from relay_actors import step_id

PATIENCE = 30


class World:
    """What steps touch. Each value tells which run of which work made it."""

    def __init__(self):
        self.ran, self.ids, self.broken = [], [], set()

    async def work(self, what: str) -> str:
        if what in self.broken:
            raise ConnectionError(f"{what} is down")
        self.ran.append(what)
        return f"{what}{self.ran.count(what)}"

    async def keyed(self, what: str) -> str:
        self.ids.append(step_id())
        return await self.work(what)


async def pause(ctx):
    await ctx.reply(await ctx.receive(int), "here")
    await ctx.receive(str)


async def paused(relay, **options):
    """An agent that has come to its `pause`. A text sends it on."""
    agent = await relay.spawn("main", **options)
    await agent.request(0, PATIENCE)
    await agent.wait_for_idle(PATIENCE)
    return agent


async def finish(agent):
    await agent.send("go")
    return await agent.result(PATIENCE)


async def log_of(agent):
    return [event async for event in agent.events(follow=False)]


async def next_event(agent, type, after=None):
    async for event in agent.events(after=after):
        if event.type == type:
            return event
    raise AssertionError(f"no {type} came before {await agent.wait_for_exit()}")


async def blocked(agent):
    await agent.send("go")
    return await next_event(agent, "agent.blocked")


async def failed(relay, **options):
    agent = await relay.spawn("main", **options)
    assert (await agent.wait_for_exit(PATIENCE)).cause == "failed"
    return agent
