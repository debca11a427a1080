"""Accounts, as an app that tests and worker processes share."""

from dataclasses import dataclass, field
from types import SimpleNamespace

from relay_actors import ActorContext, App


@dataclass
class Balance:
    total: int = 0
    amounts: list[int] = field(default_factory=list)


@dataclass
class Deposited:
    amount: int


def define_bank(app, *, version=1):
    """`applied` lists every amount that the apply function has been run on."""
    account, applied = app.actor("account", state=Balance, version=version), []

    @account.apply("deposited")
    def deposited(state: Balance, event: Deposited) -> Balance:
        applied.append(event.amount)
        state.total += event.amount
        state.amounts.append(event.amount)
        return state

    @account.action("deposit")
    async def deposit(ctx: ActorContext[Balance], amount: int) -> int:
        ctx.record(Deposited(amount))
        return ctx.state.total

    return SimpleNamespace(account=account, deposit=deposit, applied=applied)


app = App()
bank = define_bank(app)
