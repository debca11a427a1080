from relay_actors import AgentContext, App, Relay, Worker

app = App()


async def walk(page):
    cleaned = []

    async def clean_up() -> None:
        cleaned.append(True)

    async def summarize(prompt: str) -> str:
        return prompt[:4]

    page.give(app=app, AgentContext=AgentContext, clean_up=clean_up, summarize=summarize)
    wait_then_clean = await page.fragment('"clean up"')
    summarize_by_id = await page.fragment('id="summary"')
    prompt, thought = "first prompt", "old"

    @app.agent("thinker")
    async def thinker(ctx: AgentContext) -> str:
        names = await summarize_by_id(ctx=ctx, prompt=prompt)
        await ctx.step("think", summarize, thought)
        await wait_then_clean(ctx=ctx)
        return names["summary"]

    async with Relay() as relay:
        async with Worker(app, relay):
            agent = await relay.spawn(thinker, name="lead-17")
            await agent.wait_for_idle()
        assert cleaned == []

        prompt, thought = "second prompt", "new"
        async with Worker(app, relay):
            start = await relay.cursor()
            await agent.send("go")
            await page.shows("The log has step", (await relay.once(agent.blocked(), after=start)).error)
            thought = "old"
            await relay.resume("lead-17")
            assert (await agent.result(), cleaned) == ("firs", [True])

            await page.run("continue_as_new")
            counter = await relay.spawn(page["counter"], 10)
            for _ in range(100):
                await counter.send(1)
            assert await counter.request(1) == 111
            assert "agent.continued" in [event.type async for event in counter.events(follow=False)]
