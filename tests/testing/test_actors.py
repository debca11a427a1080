"""Crashes in an actor's turn, and stand-ins for its actions."""

import pytest

from relay_actors import ActorAction
from relay_actors.testing import StandIn, Testbed
from tests.actors.bank import Deposited, define_bank


@pytest.mark.parametrize(("when", "runs"), [("before_commit", 2), ("after_commit", 1)])
async def test_a_turn_that_meets_a_crash_is_committed_once(app, when, runs):
    bank, ran = define_bank(app), []

    @bank.account.action("tip")
    async def tip(ctx, amount: int) -> int:
        ran.append(ctx.id)
        ctx.record(Deposited(amount))
        return ctx.state.total

    async with Testbed(app) as bed:
        async with bed.crashing(**{when: tip}):
            await bed.relay.call(bank.deposit.key("alice"), 1)
            call = await bed.relay.invoke(tip.key("alice"), 5)
        assert (await call.result(), ran) == (6, [call.id] * runs)
        assert (await bed.relay.state(bank.account, "alice")).total == 6


async def test_a_stand_in_replaces_one_action_of_an_actor_and_leaves_the_app_alone(app):
    bank = define_bank(app)

    def twice(ctx, amount):
        ctx.record(Deposited(2 * amount))
        return ctx.state.total

    async with Testbed(app, doubled := StandIn(bank.deposit, runs=twice)) as bed:
        assert [await bed.relay.call(bank.deposit.key("alice"), amount) for amount in (1, 2)] == [2, 6]
    assert doubled.calls == [1, 2]
    async with Testbed(app) as bed:
        assert await bed.relay.call(bank.deposit.key("alice"), 1) == 1


async def test_stand_ins_can_be_all_there_is_of_an_actor(app):
    owner, size = ActorAction("cart", "owner", output=str), ActorAction("cart", "size", output=int)
    async with Testbed(app, StandIn(owner, runs=lambda ctx, _: ctx.key), StandIn(size, returns=3)) as bed:
        assert (await bed.relay.call(owner.key("bo")), await bed.relay.call(size.key("bo"))) == ("bo", 3)
    with pytest.raises(TypeError, match="all keys"):
        StandIn(size.key("bo"), returns=3)
