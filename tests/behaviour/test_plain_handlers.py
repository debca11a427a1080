"""A plain `def` handler reaches the loop through `ctx.from_thread`."""

import asyncio
import threading
from concurrent.futures import CancelledError

import pytest

from relay_actors import ActionFailed, RelayError


async def test_it_reports_progress_and_calls_on_a_worker_of_one_slot(app, relay, serve):
    @app.action("double")
    def double(ctx, number: int) -> int:
        return 2 * number

    @app.action("work")
    def work(ctx) -> int:
        ctx.from_thread(ctx.progress("half"))
        return ctx.from_thread(ctx.relay.call(double, 21))

    await serve(concurrency=1)
    assert await relay.call(work) == 42
    assert [event.data async for event in relay.events("action.progress", "oldest", follow=False)] == ["half"]


async def test_a_timeout_ends_its_wait_and_it_can_start_nothing_more(app, relay, serve):
    refusals, ended = [], threading.Event()

    @app.action("late", timeout=0.2)
    def late(ctx) -> None:
        for work in (asyncio.Event().wait(), ctx.progress("too late")):
            try:
                ctx.from_thread(work)
            except CancelledError as error:
                refusals.append(error)
        ended.set()

    await serve()
    with pytest.raises(RelayError, match="did not finish"):
        await relay.call(late)
    assert await asyncio.to_thread(ended.wait, 60)
    assert len(refusals) == 2
    assert [event async for event in relay.events("action.progress", "oldest", follow=False)] == []


async def test_on_the_loop_it_is_refused_and_does_not_hang(app, relay, serve):
    @app.action("confused")
    async def confused(ctx) -> None:
        ctx.from_thread(ctx.progress(1))

    await serve()
    with pytest.raises(ActionFailed, match="use await"):
        await relay.call(confused)
