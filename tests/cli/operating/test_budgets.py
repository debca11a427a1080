"""`why` names the budget or the limit on tokens that holds an agent, and its command lets the agent go on."""

from functools import partial

import pytest

from relay_actors import Limit, Usage
from tests.cli.operating.conftest import suggested

USE = Usage(input_tokens=100, usd=1)


@pytest.fixture
def kinds(app):
    @app.agent("twice")
    async def twice(ctx, tokens: str) -> None:
        for _ in range(2):
            await ctx.options(reserve=USE, limit=Limit("api", tokens=tokens)).step("ask", partial(ctx.spend, USE))

    @app.agent("sponsor")
    async def sponsor(ctx) -> None:
        await (await ctx.spawn(twice, "1M/s", name="child")).wait_for_exit()


@pytest.mark.parametrize(
    ("cap", "detail"),
    [(("--max-tokens", "100"), "100 tokens of a budget of 100"), (("--max-usd", "1"), "$1 of a budget of $1")],
)
async def test_a_spent_budget(cap, detail, kinds, cli, relay, serve, waiting):
    await serve()
    await cli("spawn", "sponsor", "--name", "run", *cap, "--on-exceeded", "pause")
    await waiting("run", "larger_budget")
    await waiting("child", "pause")

    (reason,) = (await cli("why", "child", "--json")).rows
    assert reason["summary"] == "is paused, because the budget of run is spent."
    assert reason["detail"] == f"'run' is out of budget: it spent {detail}"
    assert "needs a larger budget" in (await cli("resume", "run", exit_code=2)).stderr
    assert (await cli(*suggested(reason, N="200", USD="2"))).stdout == "Resumed run.\n"
    assert (await (await relay.attach("run")).wait_for_exit(30)).cause == "completed"


async def test_a_limit_whose_tokens_are_too_few_for_a_request(kinds, cli, relay, serve, eventually):
    await serve()
    run = await relay.spawn("twice", "150/hour", name="run")

    async def held():
        return [each for each in (await cli("why", "run", "--json")).rows if each["type"] == "limit"]

    (reason,) = await eventually(held)
    assert "of the limit 'api', which allows 150/hour. 100 are used or reserved." in reason["summary"]
    assert "100 of 150/hour" in (await cli("limits")).stdout
    await cli(*suggested(reason, RATE="2M/min"))
    assert (await run.wait_for_exit(30)).cause == "completed"
