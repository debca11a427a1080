"""Format 1 trimmed the feed and left no note of it."""

from contextlib import aclosing

import pytest

from relay_actors import NotFound, Relay, Worker


@pytest.mark.parametrize("left", [0, 1, None], ids=["none left", "one left", "untrimmed"])
async def test_a_cursor_that_format_1_trimmed_past_has_expired(left, app, server, namespace):
    @app.action("echo")
    async def echo(ctx, number: int) -> int:
        return number

    async with Relay(server.url, namespace=namespace, shards=1) as relay, Worker(app, relay):
        early = await relay.cursor()
        await relay.call(echo, 1, timeout=60)
        late = await relay.cursor()
    server.ask("HSET", f"{namespace}:{{0}}:namespace", "format", 1)
    if left is not None:
        server.ask("XTRIM", f"{namespace}:{{0}}:feed", "MAXLEN", left)

    async def first_after(cursor):
        async with aclosing(relay.events(echo.completed(), after=cursor)) as events:
            return (await anext(events)).output

    async with Relay(server.url, namespace=namespace) as relay, Worker(app, relay):
        await relay.call(echo, 2, timeout=60)
        assert await first_after(late) == 2
        if left is None:
            assert await first_after(early) == 1
        else:
            with pytest.raises(NotFound):
                await first_after(early)
