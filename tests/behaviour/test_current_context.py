"""Code that is not handed a context finds it."""

from dataclasses import dataclass

from relay_actors import current_context


@dataclass
class Empty:
    pass


async def test_each_kind_of_code_finds_its_own_context(app, relay, serve):
    found = {}

    @app.action("look")
    def look(ctx) -> None:
        found["action, in a thread"] = current_context() is ctx

    @app.actor("door", state=Empty).action("knock")
    async def knock(ctx) -> None:
        found["actor"] = current_context() is ctx

    @app.listener(look.completed(), group="watch")
    async def watch(ctx, event):
        found["listener"] = current_context() is ctx

    @app.agent("finder")
    async def finder(ctx) -> str:
        found["agent"] = current_context() is ctx
        found["step"] = await ctx.step("look", lambda: current_context() is ctx)
        await ctx.call(look)
        await ctx.call(knock.key("front"))
        return "done"

    worker = await serve()
    await (await relay.spawn(finder)).result(60)
    await worker.catch_up()

    assert found == dict.fromkeys(["agent", "step", "action, in a thread", "actor", "listener"], True)
    assert current_context() is None
