"""A keyed call has all that a plain one has: events, cancelling, delays, keys, and callers of every type."""

import asyncio

import pytest

from relay_actors import ActionFailed, ActionNotFound, ActorAction, Conflict, InvalidInput, LimitExceeded, Settings
from tests.actors.bank import Deposited


@pytest.fixture
def held(bank):
    """An action that records 100 and then waits for `held.go`."""

    @bank.account.action("hold")
    async def hold(ctx) -> None:
        ctx.record(Deposited(100))
        hold.began.set()
        await hold.go.wait()

    hold.began, hold.go = asyncio.Event(), asyncio.Event()
    return hold


async def test_a_keyed_action_has_its_predicates(bank, relay, serve):
    @bank.account.action("count")
    async def count(ctx):
        yield 1
        yield 2

    await serve()
    await relay.call(bank.deposit.key("alice"), 5)
    await relay.call(count.key("alice"))
    with pytest.raises(InvalidInput):
        await relay.call(ActorAction("account", "deposit").key("alice"), "five")

    completed = await relay.once(bank.deposit.completed().called_by("sdk"), after="oldest")
    assert (completed.action, completed.input, completed.output) == ("account.deposit", 5, 5)
    assert (await relay.once(bank.deposit.invoked(), after="oldest")).invocation_id == completed.invocation_id
    assert (await relay.once(bank.deposit.failed(), after="oldest")).input == "five"
    assert (await relay.once(count.progress(), after="oldest")).data == 1


async def test_an_actor_is_reached_only_through_its_actions_and_a_key(bank, relay, serve):
    await serve()
    with pytest.raises(TypeError, match=r"\.key\("):
        await relay.call(bank.deposit, 5)
    with pytest.raises(ActionNotFound):
        await relay.call(ActorAction("account", "missing").key("alice"))
    with pytest.raises(Conflict, match="stateful actor"):
        await relay.send("account/alice", "hello")
    assert "do not spawn it" in (await (await relay.spawn("account")).wait_for_exit()).error


async def test_cancelling_a_running_turn_discards_it_and_spares_the_next(bank, held, relay, serve):
    await serve()
    calls = [await relay.invoke(action.key("alice"), input) for action, input in [(bank.deposit, 1), (held, None)]]
    after = await relay.invoke(bank.deposit.key("alice"), 2)
    await held.began.wait()
    assert await calls[1].cancel()
    assert await after.result() == 3
    with pytest.raises(ActionFailed, match="cancelled"):
        await calls[1].result()


async def test_a_cancelled_call_in_the_inbox_takes_no_effect(bank, held, relay, serve):
    await serve()
    first, cancelled, last = await asyncio.gather(
        relay.invoke(held.key("alice")), *(relay.invoke(bank.deposit.key("alice"), amount) for amount in (1, 2))
    )
    await held.began.wait()
    assert await cancelled.cancel()
    held.go.set()
    assert await last.result() == 102
    assert not await first.cancel()


async def test_cancels_that_race_with_turns_count_exactly_the_calls_that_completed(bank, relay, serve):
    await serve()

    async def deposit(amount):
        call = await relay.invoke(bank.deposit.key("alice"), amount)
        for _ in range(amount % 7):
            await relay.cursor()
        if amount % 2 and await call.cancel():
            return []
        await call.result()
        return [amount]

    kept = [amount for some in await asyncio.gather(*map(deposit, range(60))) for amount in some]
    assert (await relay.state(bank.account, "alice")).amounts == kept


async def test_a_delayed_call_joins_the_inbox_when_it_is_due(bank, relay, serve):
    never = await relay.invoke(bank.deposit.key("alice"), 100, delay=3600)
    later = await relay.invoke(bank.deposit.key("alice"), 1, delay=0.05)
    await relay.invoke(bank.deposit.key("alice"), 2)
    await serve()
    assert await later.result() == 3
    assert await never.cancel()


async def test_an_idempotency_key_makes_one_turn(bank, relay, serve):
    await serve()
    deposit = bank.deposit.key("alice")
    assert await asyncio.gather(*(relay.call(deposit, 5, idempotency_key="pay-1") for _ in range(3))) == [5, 5, 5]
    assert not (await relay.invoke(deposit, 5, idempotency_key="pay-1")).created
    with pytest.raises(Conflict):
        await relay.call(deposit, 6, idempotency_key="pay-1")


async def test_an_idempotency_key_belongs_to_one_actor_even_if_two_names_hash_alike(bank, relay):
    for key in ("plumless", "buckeroo"):  # They have the same CRC-32.
        assert (await relay.invoke(bank.deposit.key(key), 5, idempotency_key="open")).created


async def test_a_full_inbox_refuses_calls_until_there_is_room(bank, connect, serve):
    relay = await connect(settings=Settings(max_inbox=2))
    calls = [await relay.invoke(bank.deposit.key("alice"), 1) for _ in range(2)]
    with pytest.raises(LimitExceeded, match="max_inbox"):
        await relay.invoke(bank.deposit.key("alice"), 1)
    await serve()
    await calls[1].result()
    assert await relay.call(bank.deposit.key("alice"), 1) == 3


@pytest.mark.parametrize("force_replay", [False, True])
async def test_an_agent_calls_an_actor_once_for_each_call_in_its_code(app, bank, relay, serve, force_replay):
    @app.agent("saver")
    async def saver(ctx) -> list[int]:
        first = await ctx.call(bank.deposit.key("alice"), 5)
        second = await ctx.invoke(bank.deposit.key("alice"), 5)
        return [first, await second.result(), await ctx.call(bank.deposit.key("bob"), 5)]

    await serve(force_replay=force_replay, linger=0)
    assert await (await relay.spawn(saver)).result() == [5, 10, 5]


@pytest.fixture
def forward(app, bank):
    """Calls along a path of keys, where "plain" stands for a plain action."""

    async def follow(ctx, path: list[str]) -> str:
        if not path:
            return "arrived"
        return await ctx.relay.call(plain if path[0] == "plain" else keyed.key(path[0]), path[1:])

    plain, keyed = app.register_action("plain", follow), bank.account.action("forward")(follow)
    return keyed


@pytest.mark.parametrize(
    ("path", "cycle"),
    [
        (["a"], "account/a -> account/a"),
        (["b", "a"], "account/a -> account/b -> account/a"),
        (["plain", "b", "plain", "a"], "account/a -> account/b -> account/a"),
    ],
)
async def test_a_call_to_a_key_in_its_own_chain_fails_and_shows_the_cycle(forward, relay, serve, path, cycle):
    await serve()
    with pytest.raises(ActionFailed, match=cycle):
        await relay.call(forward.key("a"), path, timeout=30)
    assert await relay.call(forward.key("a"), []) == "arrived"


async def test_a_chain_of_actors_runs_on_a_worker_with_one_slot(forward, relay, serve):
    await serve(concurrency=1)
    for _ in range(2):
        assert await relay.call(forward.key("a"), ["b", "plain", "c"], timeout=30) == "arrived"


async def test_an_actor_may_invoke_itself(bank, relay, serve):
    @bank.account.action("later")
    async def later(ctx) -> str:
        return await ctx.invoke(bank.deposit.key(ctx.key), 5)

    await serve()
    call = await relay.call(later.key("alice"))
    completed = await relay.once(bank.deposit.completed(), after="oldest")
    assert (completed.invocation_id, completed.caller.name, completed.output) == (call, "account/alice", 5)


async def test_an_actors_action_cannot_be_unregistered(bank):
    with pytest.raises(TypeError, match="belongs to a stateful actor"):
        await bank.deposit.unregister()


async def test_a_call_by_bare_name_is_told_how_to_give_a_key(bank, relay, serve):
    await serve()
    with pytest.raises(ActionNotFound, match=r"stateful actor: call ActorAction\('account', 'deposit'\)\.key"):
        await relay.call("account.deposit", 5)


async def test_the_catalog_lists_an_actors_actions_apart_from_plain_ones(bank, relay, serve):
    await serve()
    catalog = await relay.catalog()
    assert catalog.actors["account"]["account.deposit"].input == {"type": "integer"}
    assert "account" not in catalog.agents
    assert "account.deposit" not in catalog.actions
