"""Work that an instrument gave headers, in each place where they are stored."""

from contextlib import nullcontext
from dataclasses import dataclass

import pytest

from relay_actors import ActionFailed, App, Idle, Instrument, Worker
from tests.compatibility.support import PATIENCE, until


class Stamp(Instrument):
    def sending(self, work):
        return {"trace": f"of {work.name}"}


class Reader(Instrument):
    """It gives no headers, so those that it sees were stored."""

    def __init__(self):
        self.seen = set()

    def running(self, work):
        self.seen.add((work.name, work.headers.get("trace")))
        return nullcontext()


@dataclass
class Till:
    pass


app = App()


async def check(ctx) -> str:
    if ctx.deps != "mended":
        raise RuntimeError("broken")
    return "done"


async def take_a_message(ctx) -> str:
    return (await ctx.receive(str)).data


waiting = app.register_action("traced.waiting", check)
delayed = app.register_action("traced.delayed", check)
dead = app.register_action("traced.dead", check, retries=1, backoff=0.01)
turn = app.actor("till", state=Till).action("open")(check)
parked = app.agent("traced-parked")(take_a_message)
queued = app.agent("traced-queued")(take_a_message)


async def leave_unfinished(relay):
    with Stamp():
        async with Worker(app, relay):
            with pytest.raises(ActionFailed):
                await relay.call(dead)
            agent = await relay.spawn(parked, name="traced-parked")
            assert isinstance(await agent.wait_for_idle(PATIENCE), Idle)
        await relay.invoke(waiting, idempotency_key="traced")
        await relay.invoke(turn.key("front"), idempotency_key="traced")
        await relay.spawn(queued, name="traced-queued")


async def leave_delayed(relay):
    """Apart from the rest, since a worker that ran afterwards could fire its timer."""
    with Stamp():
        await relay.invoke(delayed, idempotency_key="traced", delay=1)


async def carry_on(relay):
    with_listener = App()
    with_listener.include(app)
    with_listener.listener(parked.spawned(), group="tracer")(lambda ctx, event: None)
    with Reader() as reader:
        async with Worker(with_listener, relay, deps="mended"):
            for action in (waiting, delayed, turn.key("front")):
                call = await relay.invoke(action, idempotency_key="traced")
                assert (call.created, await call.result(PATIENCE)) == (False, "done")
            (letter,) = [each for each in await relay.dead_letters() if each.name == dead.name]
            assert await (await relay.redrive(letter)).result(PATIENCE) == "done"
            for name in ("traced-parked", "traced-queued"):
                await relay.send(name, "go")
                assert await (await relay.attach(name)).result(PATIENCE) == "go"
            await until(lambda: "tracer" in dict(reader.seen))

    names = ["traced.waiting", "traced.delayed", "traced.dead", "till.open", "traced-parked", "traced-queued"]
    assert reader.seen == {*((name, f"of {name}") for name in names), ("tracer", "of traced-parked")}
