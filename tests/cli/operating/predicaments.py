"""An app with an agent for each way of waiting or going wrong."""

import asyncio
from dataclasses import dataclass, replace
from typing import Literal

from relay_actors import Action, App, Limit, Usage


@dataclass
class Order:
    item: str
    count: int = 1


@dataclass(frozen=True)
class Balance:
    total: int = 0


def build(faults=frozenset()):
    """`faults` may change while it runs. With "broken" some of it raises; with "edited" a step has new arguments."""
    app = App()
    one_at_a_time = Limit("till", concurrency=1)

    def check(text: str) -> str:
        if "broken" in faults:
            raise ValueError(f"cannot handle {text}")
        return text

    async def for_ever() -> None:
        await asyncio.Event().wait()

    @app.action("price", description="What an order costs.")
    async def price(ctx, order: Order) -> int:
        return 3 * order.count

    @app.action("fragile", retries=1, backoff=0.01)
    async def fragile(ctx, text: str) -> str:
        return check(text)

    @app.action("private", available_to=["billing"])
    async def private(ctx) -> str:
        return ctx.caller.name

    @app.action("endless")
    async def endless(ctx) -> None:
        await for_ever()

    account = app.actor("account", state=Balance)

    @account.apply("deposited")
    def deposited(state: Balance, event: Order) -> Balance:
        return replace(state, total=state.total + event.count)

    @account.action("deposit")
    async def deposit(ctx, amount: int) -> int:
        ctx.record(Order("cash", amount))
        return ctx.state.total

    @app.agent("checker")
    async def checker(ctx, text: str) -> str:
        await ctx.spend(Usage(input_tokens=1200, output_tokens=34, usd=0.02))
        await ctx.call(price, Order(text))
        return await ctx.step("check", check, text)

    @app.agent("asker")
    async def asker(ctx, text: str) -> bool:
        return await ctx.ask(text, details={"about": text}, timeout=3600)

    @app.agent("chooser")
    async def chooser(ctx) -> list[str]:
        return await asyncio.gather(ctx.ask("Which?", type=Literal["red", "blue"]), ctx.ask("Why?", type=str))

    @app.agent("boss")
    async def boss(ctx, text: str) -> bool:
        await (await ctx.spawn(checker, text, name=f"{ctx.name}-check")).wait_for_exit()
        return await (await ctx.spawn(asker, text, name=f"{ctx.name}-ask")).result()

    @app.agent("parrot")
    async def parrot(ctx) -> None:
        while True:
            message = await ctx.receive()
            await ctx.reply(message, message.data)

    @app.agent("sleeper")
    async def sleeper(ctx) -> None:
        await asyncio.gather(ctx.sleep(3600), asyncio.sleep(7200))

    @app.agent("caller")
    async def caller(ctx, action: str) -> None:
        await ctx.call(Action(action))

    @app.agent("cashier")
    async def cashier(ctx) -> None:
        await ctx.options(limit=one_at_a_time).step("count", for_ever)

    @app.agent("watcher")
    async def watcher(ctx) -> None:
        await (await ctx.attach((await ctx.receive(str)).data)).wait_for_exit()

    @app.agent("rationed", rate="1/hour")
    async def rationed(ctx) -> None:
        pass

    @app.agent("drifter")
    async def drifter(ctx) -> str:
        await ctx.step("check", check, "new" if "edited" in faults else "old")
        return (await ctx.receive(str)).data

    @app.listener(price.completed(), group="audit")
    async def audit(ctx, event):
        pass

    return app
