import redis

from relay_actors import ActionContext, AgentContext, App, Relay, Worker

app = App()


async def research(company: str) -> int:
    return 120


@app.action("scoring.submit")
async def submit(ctx: ActionContext, score: dict) -> bool:
    return True


@app.agent("scorer")
async def scorer(ctx: AgentContext, lead: dict) -> dict:
    await ctx.step("research", research, lead["company"])
    await ctx.call(submit, {"points": 82})
    return {"points": 82}


async def walk(page):
    async with Relay() as relay, Worker(app, relay, linger=60):
        await (await relay.spawn(scorer, {"company": "Acme"}, name="lead-17")).wait_for_exit()
    assert "agent.exited" in await page.run("XRANGE")

    story = ""
    for id, fields in redis.from_url(page.url, decode_responses=True, protocol=2).xrange("relay:{0}:log:lead-17"):
        if "worker" in fields:
            fields["worker"] = "web-1"
        story += " ".join(
            [
                id,
                *(
                    f"{name} {value}"
                    for name, value in fields.items()
                    if value and name not in ("op", "operation", "digests")
                ),
            ]
        )
        story += "\n"
    await page.shows("agent.spawned", story)
