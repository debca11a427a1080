"""An agent that has left its worker is freed at once: a busy worker collects its oldest garbage only rarely."""

import asyncio
import gc
import weakref

import pytest

from tests.behaviour.support import echo
from tests.support.effects import until


@pytest.fixture
def backend(server, namespace):
    return {"url": server.url, "namespace": namespace}


@pytest.fixture(autouse=True)
def no_collector():
    gc.disable()
    yield
    gc.enable()


WAITS = {
    "call": lambda ctx: ctx.call("echo", 1),
    "invocation": lambda ctx: then(ctx.invoke("echo", 1), lambda call: call.result(60)),
    "child": lambda ctx: then(ctx.spawn("child", 1), lambda child: child.result(60)),
    "step": lambda ctx: ctx.options(retries=1).step("echo", echo, None, 1),
    "sleep": lambda ctx: asyncio.sleep(0.01),
    "race": lambda ctx: ctx.first(ctx.ask("Go on?"), ctx.receive(timeout=60), ctx.sleep(0.01)),
}


async def then(first, second):
    return await second(await first)


@pytest.mark.parametrize("wait", WAITS)
async def test_an_agent_is_freed_without_the_collector(app, relay, serve, wait):
    stays = []
    app.register_action("echo", echo)
    app.agent("child")(echo)

    @app.agent("waiter")
    async def waiter(ctx) -> int:
        stays.append(weakref.ref(ctx._journal))  # It holds the log, which is what takes the memory.
        await WAITS[wait](ctx)
        return 1

    await serve(linger=0)
    assert await (await relay.spawn(waiter)).result(30) == 1

    await until(lambda: not any(stay() for stay in stays))
