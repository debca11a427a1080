"""One turn at a time, and all of a turn or none of it."""

import asyncio

import pytest

from relay_actors import ActionDenied, ActionFailed, InvalidInput, InvalidOutput, NotFound
from tests.actors.bank import Balance, Deposited


async def test_calls_to_one_key_run_one_at_a_time_in_order(bank, relay, serve):
    inside = []

    @bank.account.action("slow")
    async def slow(ctx, amount: int) -> int:
        inside.append(amount)
        await asyncio.sleep(0)
        ctx.record(Deposited(inside.pop()))
        return len(inside)

    await serve()
    await serve()
    overlaps = await asyncio.gather(*(relay.call(slow.key("alice"), amount) for amount in range(300)))
    assert set(overlaps) == {0}
    assert (await relay.state(bank.account, "alice")).amounts == list(range(300))


async def test_a_held_key_does_not_hold_up_another(bank, relay, serve):
    go = asyncio.Event()

    @bank.account.action("hold")
    async def hold(ctx) -> str:
        await go.wait()
        return ctx.key

    await serve()
    held = await relay.invoke(hold.key("alice"))
    assert await relay.call(bank.deposit.key("bob"), 5) == 5
    go.set()
    assert await held.result() == "alice"


async def test_an_actor_whose_inbox_never_empties_shares_a_full_worker(app, bank, relay, serve):
    @bank.account.action("spin")
    async def spin(ctx) -> None:
        await ctx.relay.invoke(spin.key(ctx.key))

    await serve(concurrency=1)
    await relay.call(spin.key("alice"))
    assert await relay.call(bank.deposit.key("bob"), 5, timeout=30) == 5


@pytest.mark.parametrize(("ending", "error"), [("raise", ActionFailed), ("bad output", InvalidOutput)])
async def test_a_turn_that_fails_leaves_nothing_behind(app, bank, relay, serve, ending, error):
    notified = []
    notify = app.register_action("notify", lambda ctx, text: notified.append(text))

    @app.agent("clerk")
    async def clerk(ctx) -> str:
        return (await ctx.receive()).data

    @bank.account.action("everything")
    async def everything(ctx, how: str) -> str:
        ctx.record(Deposited(100))
        call = await ctx.invoke(notify, how)
        await ctx.spawn(clerk, name=f"clerk: {how}")
        await ctx.send("waiting", how)
        if how == "raise":
            raise ValueError("no")
        return 7 if how == "bad output" else call

    await serve()
    waiting = await relay.spawn(clerk, name="waiting")
    with pytest.raises(error):
        await relay.call(everything.key("alice"), ending)
    call = await relay.call(everything.key("alice"), "well")
    assert (await relay.once(notify.completed(), after="oldest")).invocation_id == call

    assert await waiting.result() == "well"
    assert notified == ["well"]
    assert await relay.state(bank.account, "alice") == Balance(100, [100])
    with pytest.raises(NotFound):
        await relay.attach(f"clerk: {ending}")


async def test_changes_made_without_an_event_end_with_the_turn(bank, relay, serve):
    @bank.account.action("meddle")
    async def meddle(ctx) -> int:
        ctx.state.total = 1000
        ctx.record(Deposited(1))
        return ctx.state.total

    await serve()
    assert await relay.call(meddle.key("alice")) == 1001
    assert await relay.call(bank.deposit.key("alice"), 1) == 2


async def test_an_event_that_fits_only_the_turns_own_copy_fails_that_turn_alone(bank, relay, serve):
    class Undone(Deposited):
        pass

    @bank.account.apply("undone")
    def undone(state, event: Undone):
        state.total -= event.amount
        state.amounts.remove(event.amount)
        return state

    @bank.account.action("meddle")
    async def meddle(ctx) -> None:
        ctx.state.amounts.append(9)
        ctx.record(Deposited(50))
        ctx.record(Undone(9))

    await serve()
    calls = [(bank.deposit, 1), (meddle, None), (bank.deposit, 2)]
    first, failed, last = await asyncio.gather(
        *(relay.call(action.key("alice"), input, timeout=30) for action, input in calls), return_exceptions=True
    )
    assert (first, failed.error_type, last) == (1, "ValueError", 3)
    assert await relay.state(bank.account, "alice") == Balance(3, [1, 2])


async def test_a_context_is_of_no_use_after_its_turn(bank, relay, serve):
    kept = []
    keep = bank.account.action("keep")(lambda ctx: kept.append(ctx))
    await serve()
    await relay.call(keep.key("alice"))
    with pytest.raises(RuntimeError, match="has ended"):
        kept[0].record(Deposited(1))
    with pytest.raises(RuntimeError, match="has ended"):
        await kept[0].send("#news", "late")


async def test_each_attempt_starts_from_the_committed_state(bank, relay, serve):
    @bank.account.action("flaky", retries=2, backoff=0.001)
    def flaky(ctx) -> list[int]:
        ctx.record(Deposited(ctx.attempt))
        if ctx.attempt < 3:
            raise ConnectionError
        return ctx.state.amounts

    await serve()
    assert await relay.call(flaky.key("alice")) == [3]


async def test_a_turn_that_times_out_is_discarded(bank, relay, serve):
    @bank.account.action("stuck", timeout=0.02)
    async def stuck(ctx) -> None:
        ctx.record(Deposited(100))
        await asyncio.Event().wait()

    await serve()
    with pytest.raises(ActionFailed) as raised:
        await relay.call(stuck.key("alice"))
    assert raised.value.code == "timeout"
    assert await relay.call(bank.deposit.key("alice"), 1) == 1


async def test_a_policy_sees_the_state(bank, relay, serve):
    @bank.account.action("withdraw", policy=lambda ctx, amount: amount <= ctx.state.total or "too little money")
    async def withdraw(ctx, amount: int) -> None:
        ctx.record(Deposited(-amount))

    await serve()
    await relay.call(bank.deposit.key("alice"), 5)
    await relay.call(withdraw.key("alice"), 3)
    with pytest.raises(ActionDenied, match="too little money"):
        await relay.call(withdraw.key("alice"), 3)
    assert (await relay.state(bank.account, "alice")).total == 2


@pytest.mark.parametrize(("event", "message"), [("text", "no @apply function for str"), (Deposited("x"), "amount")])
async def test_an_event_that_cannot_be_stored_fails_the_turn(bank, relay, serve, event, message):
    bad = bank.account.action("bad")(lambda ctx: ctx.record(event))
    await serve()
    with pytest.raises((ActionFailed, InvalidInput), match=message):
        await relay.call(bad.key("alice"))
    assert await relay.state(bank.account, "alice") == Balance()


async def test_a_timeout_in_the_midst_of_progress_runs_no_turn_again(bank, relay, serve):
    ran = []

    @bank.account.action("chatty", timeout=1e-9)
    async def chatty(ctx, number: int) -> None:
        ran.append(number)
        await ctx.progress(number)

    await serve()
    calls = (relay.call(chatty.key("alice"), number, timeout=30) for number in range(20))
    assert {error.code for error in await asyncio.gather(*calls, return_exceptions=True)} == {"timeout"}
    assert ran == list(range(20))
