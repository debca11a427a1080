from relay_actors import AgentContext, Relay, Worker


async def walk(page):
    step_with_options = await page.fragment("ctx.options(")

    @page["app"].agent("careful")
    async def careful(ctx: AgentContext) -> list[str]:
        return (await step_with_options(ctx=ctx, company="Acme"))["facts"]

    async with Relay() as relay, Worker(page["app"], relay):
        assert await (await relay.spawn(careful)).result() == ["Acme is hiring"]
