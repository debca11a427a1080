"""One kind of agent, as it was deployed and as it might be next."""

from contextlib import asynccontextmanager

from relay_actors import App

ran, opened = [], []


async def do(what: str) -> str:
    ran.append(what)
    return f"{what} {len(ran)}"


@asynccontextmanager
async def lifespan():
    opened.append(True)
    yield "reserve"


def version(first):
    app = App(lifespan=lifespan)
    app.register_action("mail", lambda ctx, text: "sent")

    @app.agent("order")
    async def order(ctx, item: str) -> list[str]:
        done = [await first(ctx, item), await ctx.step("charge", do, "card")]
        await ctx.call("mail", item.upper() if first is _shouting else item)
        await ctx.receive()
        return done

    return app


async def _shouting(ctx, item):
    print("noise")
    return await ctx.step("reserve", do, item)


async def _patched(ctx, item):
    return await ctx.step("hold" if await ctx.patched("hold") else "reserve", do, item)


async def _added(ctx, item):
    await ctx.step("greet", do, "hello")
    return await ctx.step("reserve", do, item)


deployed = version(lambda ctx, item: ctx.step("reserve", do, item))
renamed = version(lambda ctx, item: ctx.step("hold", do, item))
only_tea = version(lambda ctx, item: ctx.step("reserve", do, item.replace("tea", "chai")))
with_deps = version(lambda ctx, item: ctx.step(ctx.deps.lower(), do, item))
patched, added, shouting = version(_patched), version(_added), version(_shouting)
