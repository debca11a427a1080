"""State from the log: snapshots, the past, and events whose type has changed."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta

import pytest

from relay_actors import ActionFailed, App, InvalidSchema
from tests.actors.bank import Balance, define_bank


@pytest.fixture
async def saved(bank, relay, serve):
    """Alice has deposited 1, 2 and 3, and the worker has gone."""
    worker = await serve(drain=30)
    for amount in (1, 2, 3):
        await relay.call(bank.deposit.key("alice"), amount)
    await worker.__aexit__()


def in_cents(app, *, upcast=True):
    """A later release, in which `deposited` is at its third version."""

    @dataclass
    class Paid:
        cents: int
        currency: str

    account = app.actor("account", state=dict[str, int], version=2)

    @account.apply("deposited", version=3)
    def paid(state, event: Paid):
        return state | {event.currency: state.get(event.currency, 0) + event.cents}

    @account.action("pay")
    async def pay(ctx, cents: int) -> dict[str, int]:
        ctx.record(Paid(cents, "EUR"))
        return ctx.state

    account.upcast("deposited", from_version=1)(lambda event: {"cents": 100 * event["amount"]})
    if upcast:
        account.upcast("deposited", from_version=2)(lambda event: event | {"currency": "USD"})
    return account, pay


async def test_a_predicate_gives_an_actors_events_typed_and_upcast(saved, relay):
    account, _ = in_cents(App())
    [paid] = account._by_class
    events = [event async for event in relay.events(account.recorded(paid), "oldest", follow=False)]
    assert [(event.agent, event.data, event.version) for event in events] == [
        ("account/alice", paid(cents, "USD"), 3) for cents in (100, 200, 300)
    ]
    with pytest.raises(TypeError, match="no @apply function for Balance"):
        account.recorded(Balance)


async def test_the_saved_state_needs_no_code_and_says_when_it_is_behind(saved, bank, relay, serve):
    first = await relay.saved_state("account/alice")
    assert (first.data["total"], first.current) == (6, True)
    await serve(linger=600)
    await relay.call(bank.deposit.key("alice"), 4)
    assert await relay.saved_state("account/alice") == replace(first, current=False)
    assert await relay.saved_state("account/nobody") is None


async def test_turns_that_only_record_share_a_copy_that_no_other_turn_spoils(app, relay, serve):
    copies = []

    @dataclass
    class Findings:
        items: list[int] = field(default_factory=list)

        def __deepcopy__(self, memo):
            copies.append(len(self.items))
            return Findings(list(self.items))

    audit = app.actor("audit", state=Findings)

    @audit.apply("found")
    def found(state, event: int):
        state.items.append(event)
        if event < 0:
            raise ValueError("half applied")
        return state

    @audit.action("turn")
    async def turn(ctx, what: int | str) -> list[int] | None:
        if what == "read":
            return ctx.state.items
        if what == "scribble":
            return ctx.state.items.append(99)
        with suppress(ValueError):
            return ctx.record(what)

    @audit.action("fail")
    async def fail(ctx) -> None:
        ctx.record(77)
        raise OSError

    await serve(linger=600)
    for number in range(20):
        await relay.call(turn.key("a"), number)
    assert copies == [0]
    for action, input in [(turn, "scribble"), (turn, -1), (fail, None)]:
        await relay.call(turn.key("a"), 20)
        with suppress(ActionFailed):
            await relay.call(action.key("a"), input)
        assert set(await relay.call(turn.key("a"), "read")) == set(range(21))


async def test_a_key_that_was_never_called_has_the_first_state(bank, relay):
    assert await relay.state(bank.account, "nobody") == Balance()
    assert [event async for event in relay.history(bank.account, "nobody")] == []


@pytest.mark.parametrize(("version", "applied_again"), [(1, []), (2, [1, 2, 3])])
async def test_a_snapshot_spares_the_log_until_the_version_changes(saved, relay, serve, version, applied_again):
    app = App()
    later = define_bank(app, version=version)
    await serve(app)
    assert await relay.call(later.deposit.key("alice"), 10) == 16
    assert [amount for amount in later.applied if amount != 10] == applied_again


async def test_a_busy_actor_takes_snapshots_as_it_goes(bank, relay, serve):
    await serve(linger=60)
    await asyncio.gather(*(relay.call(bank.deposit.key("alice"), 1) for _ in range(400)))
    reader = define_bank(App())
    assert (await relay.state(reader.account, "alice")).total == 400
    assert len(reader.applied) < 100


async def test_a_snapshot_of_another_shape_is_passed_over(saved, relay):
    account = App().actor("account", state=int)

    @account.apply("deposited")
    def deposited(state, event: dict):
        return state + event["amount"]

    assert await relay.state(account, "alice") == 6


async def test_state_as_of_any_event(saved, bank, relay):
    events = [event async for event in relay.history(bank.account, "alice")]
    assert [(event.type, event.version, event.data) for event in events] == [
        ("deposited", 1, {"amount": amount}) for amount in (1, 2, 3)
    ]
    for event, total in zip(events, (1, 3, 6), strict=True):
        for at in (event, event.id, event.cursor):
            assert (await relay.state(bank.account, "alice", at=at)).total == total
    assert (await relay.state(bank.account, "alice", at=events[0].at - timedelta(milliseconds=1))).total == 0
    assert (await relay.state(bank.account, "alice", at=events[-1].at)).total == 6


async def test_an_event_from_the_feed_marks_the_same_state(saved, bank, relay):
    first = await relay.once("deposited", after="oldest")
    assert (first.agent, first.kind) == ("account/alice", "account")
    assert (await relay.state(bank.account, "alice", at=first)).total == 1


async def test_state_as_of_an_event_of_one_of_its_actions(saved, bank, relay):
    after = "oldest"
    for before, total in ((0, 1), (1, 3), (3, 6)):
        invoked = await relay.once(bank.deposit.invoked(), after=after)
        after = completed = await relay.once(bank.deposit.completed(), after=invoked)
        assert (await relay.state(bank.account, "alice", at=invoked)).total == before
        for at in (completed, completed.id):
            assert (await relay.state(bank.account, "alice", at=at)).total == total


async def test_state_needs_the_actor_and_not_its_name(relay):
    with pytest.raises(TypeError, match=r"app\.actor"):
        await relay.state("account", "alice")


async def test_at_must_be_an_event_of_that_key(saved, bank, relay):
    for at in (await relay.once("deposited", after="oldest"), "yesterday", 3):
        with pytest.raises(ValueError, match="one of the events of 'account/bob'"):
            await relay.state(bank.account, "bob", at=at)


async def test_stored_events_are_upcast_one_version_at_a_time(saved, relay, serve):
    app = App()
    account, pay = in_cents(app)
    await serve(app)
    assert await relay.call(pay.key("alice"), 50) == {"USD": 600, "EUR": 50}
    assert [event.version async for event in relay.history(account, "alice")] == [1, 1, 1, 3]


async def test_a_missing_upcaster_blocks_the_actor_and_loses_no_call(saved, relay, serve):
    broken, mended = App(), App()
    account, pay = in_cents(broken, upcast=False)
    in_cents(mended)
    with pytest.raises(InvalidSchema, match="from_version=2"):
        await relay.state(account, "alice")

    worker = await serve(broken)
    call = await relay.invoke(pay.key("alice"), 50)
    assert "from_version=2" in (await relay.once("agent.blocked", after="oldest")).error
    await worker.__aexit__()
    await serve(mended)
    assert await relay.resume("account/alice")
    assert await call.result() == {"USD": 600, "EUR": 50}


@pytest.mark.parametrize(
    ("define", "message"),
    [
        (lambda app, _: app.actor("a/b", state=Balance), "may not hold '/'"),
        (lambda app, _: app.actor("a", state=Balance, version="2"), "whole number"),
        (lambda app, _: app.actor("a", state=range), "first state|range"),
        (lambda _, account: account.apply("agent.paid"), "of your own"),
        (lambda _, account: account.apply("paid", version=0), "whole number"),
        (lambda _, account: account.apply("paid")(lambda state, event: state), "ItsClass"),
        (lambda _, account: account.action("deposit")(lambda ctx: None), "already defined"),
        (lambda _, account: account.action("pay", concurrency=2), "takes no concurrency"),
    ],
)
def test_a_wrong_definition_is_refused_at_once(app, bank, define, message):
    with pytest.raises((TypeError, ValueError, InvalidSchema), match=message):
        define(app, bank.account)


def test_a_keyed_action_is_described_by_its_docstring(bank):
    @bank.account.action("close")
    async def close(ctx) -> None:
        """Close the account."""

    assert close.key("alice").description == "Close the account."
