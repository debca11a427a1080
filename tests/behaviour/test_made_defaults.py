"""A default that a factory makes for a call's input."""

import uuid
from dataclasses import dataclass, field


@dataclass
class Order:
    id: str = field(default_factory=lambda: uuid.uuid4().hex)


async def test_every_attempt_gets_the_default_that_the_first_had(app, relay, serve):
    seen = []

    @app.action("place", retries=2, backoff=0.001)
    async def place(ctx, order: Order) -> str:
        seen.append(order.id)
        if ctx.attempt < 3:
            raise ConnectionError
        return order.id

    await serve()

    assert [await relay.call("place", {})] * 3 == seen
