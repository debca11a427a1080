"""A call over time: retries, timeouts, delays, cancelling, idempotency keys and retention."""

import asyncio
import threading
import time
from datetime import timedelta

import pytest

from relay_actors import Action, ActionFailed, Conflict, NotFound, Relay, Worker
from tests.behaviour.support import Hold, Saved, Score, echo, history, phases, save
from tests.support.effects import until


async def test_retries_keep_the_id_back_off_and_show_one_outcome(app, relay, serve):
    attempts = []

    @app.action("flaky", retries=2, backoff=0.1)
    async def flaky(ctx) -> int:
        attempts.append((ctx.id, ctx.attempt, time.time()))
        if ctx.attempt < 3:
            raise ConnectionError
        return ctx.attempt

    await serve()
    invocation = await relay.invoke(flaky)

    assert await invocation.result() == 3
    ids, numbers, (first, second, third) = zip(*attempts, strict=True)
    assert (set(ids), numbers) == ({invocation.id}, (1, 2, 3))
    assert second - first >= 0.099
    assert third - second >= 0.199
    assert await phases(relay) == ["invoked", "completed"]


async def test_a_call_that_uses_up_its_retries_fails_with_the_last_error_and_is_a_dead_letter(app, relay, serve):
    @app.action("broken", retries=2, backoff=0)
    async def broken(ctx, value):
        raise ValueError(f"attempt {ctx.attempt}")

    await serve()

    with pytest.raises(ActionFailed, match="attempt 3"):
        await relay.call(broken, 7)
    assert await phases(relay) == ["invoked", "failed"]
    assert [(letter.name, letter.payload) for letter in await relay.dead_letters()] == [("broken", 7)]


async def test_a_call_that_waits_to_be_retried_holds_no_slot(app, relay, serve):
    failed = asyncio.Event()

    @app.action("broken", retries=1, backoff=600)
    async def broken(ctx):
        failed.set()
        raise ValueError

    other = app.register_action("other", echo)
    await serve(concurrency=1)
    await relay.invoke(broken)
    await failed.wait()

    assert await relay.call(other, 1, timeout=30) == 1


async def test_a_timeout_cancels_the_attempt_and_is_retried(app, relay, serve):
    hold = Hold()
    slow = app.register_action("slow", hold, timeout=timedelta(milliseconds=100), retries=1, backoff=0)
    await serve()

    with pytest.raises(ActionFailed, match=r"did not finish within 0\.1 s") as failed:
        await relay.call(slow)

    assert failed.value.code == "timeout"
    assert hold.attempts == [1, 2]
    assert hold.cancelled.is_set()


async def test_a_plain_function_times_out_though_its_thread_goes_on(app, relay, serve):
    go = threading.Event()
    slow = app.register_action("slow", lambda ctx: go.wait(30), timeout=0.05)
    await serve()

    with pytest.raises(ActionFailed, match="did not finish"):
        await relay.call(slow)
    go.set()
    assert await phases(relay) == ["invoked", "failed"]


async def test_a_wait_that_runs_out_stops_nothing(app, relay, serve):
    hold = Hold()
    slow = app.register_action("slow", hold)
    await serve()

    with pytest.raises(TimeoutError, match="it goes on"):
        await relay.call(slow, idempotency_key="one", timeout=0.05)
    invocation = await relay.invoke(slow, idempotency_key="one")
    with pytest.raises(TimeoutError):
        await invocation.result(timeout=0)
    hold.go.set()

    assert await invocation.result() == "done"
    assert await invocation.result(timeout=0) == "done"
    assert hold.attempts == [1]


async def test_a_delayed_call_is_invoked_at_once_and_runs_no_sooner_than_it_is_due(app, relay, serve):
    action = app.register_action("echo", echo)
    await serve()

    late = await relay.invoke(action, "late", delay=timedelta(days=1))
    soon = await relay.invoke(action, "soon", delay=0.3)

    assert await soon.result() == "soon"
    invoked, completed = (event for event in await history(relay, "action.*") if event.input == "soon")
    assert completed.at - invoked.at >= timedelta(seconds=0.29)
    assert await phases(relay, late) == ["invoked"]


@pytest.mark.parametrize("delay", [None, 0.05], ids=["queued", "delayed"])
async def test_a_call_cancelled_before_it_starts_never_runs(app, relay, serve, delay):
    ran = []
    note = app.register_action("note", lambda ctx, value: ran.append(value))
    invocation = await relay.invoke(note, "cancelled", delay=delay)

    assert await invocation.cancel()
    await serve()
    await (await relay.invoke(note, "kept", delay=delay)).result()

    with pytest.raises(ActionFailed) as failed:
        await invocation.result()
    assert failed.value.code == "cancelled"
    assert ran == ["kept"]


async def test_cancelling_from_another_client_stops_the_handler_and_frees_its_slot(app, relay, connect, serve):
    hold = Hold()
    slow, other = app.register_action("slow", hold, retries=3, backoff=0), app.register_action("other", echo)
    await serve(concurrency=1)
    invocation = await relay.invoke(slow)
    await hold.began.wait()

    assert await (await connect()).invocation(invocation.id).cancel()

    await hold.cancelled.wait()
    assert await relay.call(other, 1) == 1
    assert await phases(relay, invocation) == ["invoked", "failed"]
    assert hold.attempts == [1]


async def test_a_handler_that_outlasts_its_cancellation_records_nothing(app, relay, serve):
    hold = Hold()

    @app.action("stubborn")
    async def stubborn(ctx):
        try:
            await hold(ctx)
        except asyncio.CancelledError:
            return "anyway"

    other = app.register_action("other", echo)
    await serve(concurrency=1)
    invocation = await relay.invoke(stubborn)
    await hold.began.wait()

    await invocation.cancel()
    await relay.call(other)

    assert await phases(relay, invocation) == ["invoked", "failed"]


async def test_cancelling_a_finished_call_changes_nothing(app, relay, serve):
    action = app.register_action("echo", echo)
    await serve()
    invocation = await relay.invoke(action, 1)
    await invocation.result()

    assert not await invocation.cancel()
    assert await invocation.result() == 1
    with pytest.raises(NotFound):
        await relay.invocation("no-such-id").cancel()


async def test_calls_that_race_their_cancellation_each_have_the_one_outcome_that_cancel_reports(app, relay, serve):
    action = app.register_action("echo", echo)
    await serve()

    async def race(number):
        invocation = await relay.invoke(action, number)
        await asyncio.sleep(number % 10 / 500)
        return invocation.id, "action.failed" if await invocation.cancel() else "action.completed"

    expected = await asyncio.gather(*map(race, range(60)))

    ends = await history(relay, action.completed() | action.failed())
    assert sorted((event.invocation_id, event.type) for event in ends) == sorted(expected)


async def test_racing_calls_with_one_key_make_one_call(app, relay, connect, serve):
    submit = app.register_action("submit", save)
    await serve()
    other = await connect()

    invocations = await asyncio.gather(
        *(relay.invoke(submit, Score(lead="acme", score=90), idempotency_key="acme") for _ in range(5)),
        *(other.invoke("submit", {"score": 90, "lead": "acme"}, idempotency_key="acme") for _ in range(5)),
    )

    assert len({each.id for each in invocations}) == 1
    assert sum(each.created for each in invocations) == 1
    assert await invocations[0].result() == Saved(hot=True)
    assert await phases(relay) == ["invoked", "completed"]


async def test_a_key_binds_its_input_within_its_own_action(relay):
    await relay.invoke(Action("first"), 1, idempotency_key="key")

    with pytest.raises(Conflict, match="other input"):
        await relay.invoke(Action("first"), 2, idempotency_key="key")
    assert (await relay.invoke(Action("second"), 2, idempotency_key="key")).created


async def test_a_key_gives_a_failure_again_without_running_again(app, relay, serve):
    broken = app.register_action("broken", lambda ctx: 1 / 0)
    await serve()

    for _ in range(2):
        with pytest.raises(ActionFailed, match="ZeroDivisionError"):
            await relay.call(broken, idempotency_key="key")
    assert await phases(relay) == ["invoked", "failed"]


async def test_any_client_gets_the_outcome_by_id(app, relay, connect, serve):
    submit = app.register_action("submit", save)
    await serve()
    invocation = await relay.invoke(submit, Score(lead="acme", score=90))
    other = await connect()

    assert await other.invocation(invocation.id, submit).result() == Saved(hot=True)
    assert await other.invocation(invocation.id).result() == {"hot": True}


async def test_after_its_retention_a_call_is_not_found_and_its_key_is_free(app, relay, serve):
    brief = app.register_action("brief", echo, retention=0.2)
    invocation = await relay.invoke(brief, 1, idempotency_key="key")
    await serve()
    await relay.once(brief.completed(), after="oldest")
    await asyncio.sleep(0.25)

    with pytest.raises(NotFound):
        await invocation.result()
    assert (await relay.invoke(brief, 2, idempotency_key="key")).created


async def test_calls_that_end_together_take_only_their_own_entries_from_the_mailbox(app, server, namespace):
    """Entries go in one trim, which must spare an older call that runs and later ones that are unread."""
    gates, began = [asyncio.Event() for _ in range(3)], []

    @app.action("gated")
    async def gated(ctx, gate: int):
        began.append(ctx.id)
        await gates[gate].wait()

    async with Relay(server.url, namespace=namespace) as relay:
        order = [0] * 10 + [1] + [0] * 10 + [1] + [0] * 10 + [2] * 50
        calls = list(zip(order, await asyncio.gather(*(relay.invoke(gated, gate) for gate in order)), strict=True))
        async with Worker(app, relay, concurrency=32, drain=0):
            await until(lambda: len(began) == 32)
            for opened, gate in enumerate(gates):
                gate.set()
                await asyncio.gather(*(call.result(30) for waits_at, call in calls if waits_at == opened))
                with server.client() as redis:
                    left = [fields["call"] for _, fields in redis.xrange(*redis.keys(f"{namespace}:*:mailbox:gated"))]
                assert left == [call.id for waits_at, call in calls if waits_at > opened]
