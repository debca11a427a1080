"""An actor's snapshot is a cache: its state is always its events, applied by today's code."""

import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from pydantic import BaseModel

from relay_actors import App, Relay, Worker


@dataclass
class Paid:
    order: str


@dataclass
class Total:
    total: int = 0


@pytest.fixture
def run(server, namespace):
    """Records orders under one version of an actor, on a worker that lets go of it after each turn."""

    async def run(state, apply, orders):
        app = App()
        ledger = app.actor("ledger", state=state)
        ledger.apply("paid")(apply)

        @ledger.action("pay")
        async def pay(ctx, order: str) -> None:
            ctx.record(Paid(order))

        async with Relay(server.url, namespace=namespace) as relay:
            for order in orders:
                async with Worker(app, relay):
                    await relay.call(pay.key("ada"), order, timeout=60)
            return await relay.state(ledger, "ada")

    run.snapshot = lambda: server.ask("HGET", f"{namespace}:{{0}}:snapshot:ledger/ada", "state")
    run.forge = lambda text: server.ask("HSET", f"{namespace}:{{0}}:snapshot:ledger/ada", "state", text)
    return run


def adding(amount):
    def price():
        return amount

    def apply(state: Total, event: Paid) -> Total:
        return Total(state.total + price())

    return apply


async def test_the_same_code_uses_the_snapshot(run):
    await run(Total, adding(100), "ab")
    run.forge('{"total":7}')
    assert await run(Total, adding(100), "") == Total(7)


async def test_a_change_in_what_apply_calls_rebuilds_the_state(run):
    await run(Total, adding(100), "ab")
    assert await run(Total, adding(5), "c") == Total(15)


SHOP = """
import asyncio, sys
from dataclasses import dataclass
from relay_actors import App, Relay, Worker

@dataclass
class Total:
    total: int = 0

app = App()
ledger = app.actor("ledger", state=Total)

@ledger.apply("paid")
def paid(state: Total, event: Total) -> Total:
    from shop.pricing import fee
    return Total(state.total + fee())

@ledger.action("pay")
async def pay(ctx) -> None:
    ctx.record(Total())

async def main(url, namespace):
    async with Relay(url, namespace=namespace) as relay:
        async with Worker(app, relay):
            await relay.call(pay.key("ada"), timeout=60)
        print((await relay.state(ledger, "ada")).total)

asyncio.run(main(*sys.argv[1:]))
"""


def test_a_change_in_any_file_that_the_app_imports_rebuilds_the_state(tmp_path, server, namespace):
    def total():
        command = [sys.executable, "-B", tmp_path / "main.py", server.url, namespace]
        return int(subprocess.check_output(command, timeout=60))

    (tmp_path / "main.py").write_text(SHOP)
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/pricing.py").write_text("def fee(): return 1")
    assert total() == 1
    server.ask("HSET", f"{namespace}:{{0}}:snapshot:ledger/ada", "state", '{"total":70}')
    assert total() == 71
    (tmp_path / "shop/pricing.py").write_text("def fee(): return 4")
    assert total() == 12


async def test_a_new_field_of_the_state_is_filled_from_the_log(run):
    @dataclass
    class Counted(Total):
        orders: int = 0

    def apply(state: Counted, event: Paid) -> Counted:
        return Counted(state.total + 100, state.orders + 1)

    await run(Total, adding(100), "abc")
    assert await run(Counted, apply, "d") == Counted(400, 4)


@dataclass
class WithAnAttribute(Total):
    def __post_init__(self):
        self.seen = set()


def once_each(state: WithAnAttribute, event: Paid) -> WithAnAttribute:
    state.total += 100 * (event.order not in state.seen)
    state.seen.add(event.order)
    return state


@dataclass
class WithACounter(Total):
    orders: dict[str, int] = field(default_factory=Counter)


def counting(state: WithACounter, event: Paid) -> WithACounter:
    state.orders[event.order] += 1
    state.total = state.orders.total()
    return state


@dataclass
class WithOneListTwice(Total):
    every: list[str] = field(default_factory=list)
    current: list[str] = field(default_factory=list)


def sharing(state: WithOneListTwice, event: Paid) -> WithOneListTwice:
    if not state.every:
        state.current = state.every
    state.current.append(event.order)
    state.total = len(state.every)
    return state


@dataclass
class WithAZone(Total):
    due: datetime | None = None


def into_summer(state: WithAZone, event: Paid) -> WithAZone:
    state.due = state.due.replace(month=7) if state.due else datetime(2030, 1, 1, tzinfo=ZoneInfo("Europe/Paris"))
    state.total = state.due.utcoffset().seconds
    return state


@pytest.mark.parametrize(
    ("state", "apply", "total"),
    [
        (WithAnAttribute, once_each, 100),
        (WithACounter, counting, 3),
        (WithOneListTwice, sharing, 3),
        (WithAZone, into_summer, 7200),
    ],
)
async def test_a_state_that_would_come_back_changed_gets_no_snapshot(state, apply, total, run):
    assert (await run(state, apply, "aaa")).total == total
    assert run.snapshot() is None


class Ordinary(BaseModel):
    total: float = 0
    untouched: str = "default"
    owed: Decimal = Decimal("1.50")
    at: datetime | None = None
    orders: dict[str, list[Paid]] = {}
    tags: set[str] = set()


def ordinary(state: Ordinary, event: Paid) -> Ordinary:
    state.total += 1
    state.at = datetime(2030, 1, 1, tzinfo=UTC)
    state.orders.setdefault(event.order, []).append(event)
    state.tags.add(event.order)
    return state


async def test_an_ordinary_state_gets_one(run):
    assert (await run(Ordinary, ordinary, "aba")).total == 3
    assert '"total":3' in run.snapshot()
