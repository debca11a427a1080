from relay_actors import ActorContext, Conflict, Relay, Worker
from tests.docs.pages._errors import error_of


async def walk(page):
    await page.run("class Balance")

    @page["account"].action("forward")
    async def forward(ctx: ActorContext, keys: list[str]) -> None:
        await ctx.call(forward.key(keys[0]), keys[1:])

    async with Relay() as relay:
        async with Worker(page["app"], relay):
            await relay.call(page["deposit"].key("alice"), 5)
            cycle = await error_of(relay.call(forward.key("a"), ["b", "a"]), Exception)
        assert Conflict.__name__ in cycle.traceback
        await page.shows("would wait for a turn", str(cycle)[str(cycle).index("account.forward would") :])

        await page.run("upcast")
        assert (await relay.state(page["account"], "alice")).total == 500
