"""For worker processes: an action and a step that hold one shared permit until the test lets them go."""

from relay_actors import App, Limit
from tests.support.effects import outside

app = App()
only_one = Limit("only-one", concurrency=1)


async def hold(label: str) -> str:
    outside().record("began", label)
    await outside().pass_through("go")
    return label


@app.action("holder", limit=only_one)
async def action(ctx, label: str) -> str:
    return await hold(label)


@app.agent("holder")
async def agent(ctx, label: str) -> str:
    return await ctx.options(limit=only_one).step("hold", hold, label)
