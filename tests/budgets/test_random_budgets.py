"""Seeded trees of budgets, with work inside steps and requests that are cancelled: all end, and every budget holds."""

import asyncio
import os
from random import Random

import pytest

from relay_actors import Budget, Usage
from tests.agents.support import eventually

LARGEST = 100
SEEDS = range(int(os.environ.get("RELAY_TEST_SEEDS", 6)))


@pytest.mark.parametrize("backend", ["four-shards"], indirect=True)
@pytest.mark.parametrize("seed", SEEDS)
async def test_every_budget_of_a_random_tree_holds_and_counts_all_that_was_paid(seed, app, relay, serve):
    paid, budgets = [], {"top": Random(seed).randrange(200, 4000)}

    @app.agent("node")
    async def node(ctx) -> None:
        async def child(name: str) -> None:
            random = Random(f"{seed}{name}")
            tokens = budgets[name] = random.choice([None, random.randrange(1, 900)])
            await (await ctx.spawn(node, name=name, budget=tokens and Budget(tokens=tokens))).wait_for_exit()

        async def send(meter, hangs: bool = False) -> None:
            paid.append((ctx.name, meter.report(Usage(output_tokens=meter.max_output_tokens - 2)).tokens))
            await asyncio.sleep(60 if hangs else 0.002)

        async def inner_request(size: int) -> None:
            async with ctx.meter("m", "", max_output_tokens=size) as meter:
                await send(meter)

        async def branch(name: str) -> None:
            random = Random(f"{seed}{name} does")
            sorts = ["request", "cancelled", "requests in a step"] + ["child", "children in a step"] * (
                name.count("/") < 3
            )
            sort, size = random.choice(sorts), random.randrange(3, LARGEST)
            meter = ctx.meter("m", "", max_output_tokens=size)
            outer = ctx.options(reserve=Usage(input_tokens=random.randrange(600)), id=name)
            if sort == "request":
                await ctx.options(reserve=meter, id=name).step("request", send, meter)
            elif sort == "cancelled":
                await ctx.first(ctx.options(reserve=meter, id=name).step("request", send, meter, True), ctx.sleep(0.05))
            elif sort == "child":
                await child(name)
            else:

                async def work() -> None:
                    await asyncio.gather(
                        *(child(f"{name}.{n}") if "children" in sort else inner_request(size) for n in range(3))
                    )

                await outer.step("outer", work)

        await asyncio.gather(*(branch(f"{ctx.name}/{number}") for number in range(4)))

    await serve(concurrency=3)
    await serve(concurrency=3)
    top = await relay.spawn(node, name="top", budget=Budget(tokens=budgets["top"]))
    assert (await top.wait_for_exit(60)).cause in ("completed", "budget")

    async def is_settled():
        has_ended = all(each.state == "exited" for each in await relay.agents(limit=1000))
        return has_ended and (await top.status()).usage.tokens == sum(tokens for _, tokens in paid)

    await eventually(is_settled, True)
    for name, budget in budgets.items():
        spent = sum(tokens for payer, tokens in paid if f"{payer}/".startswith(f"{name}/"))
        assert budget is None or spent < budget + LARGEST, name
