"""Commands that reserve part of a budget, and that count what was used. See lua/lib/budgets.lua."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from .. import keys
from ..heads import Identity
from .base import OnAgent


class Charge(Struct, omit_defaults=True):
    """What an agent's steps have used, and the reservations that this frees. It is counted once, by its `id`."""

    id: str
    usage: dict[str, int] | None = None
    frees: list[str] = []
    models: dict[str, dict[str, int]] | None = None


Answer = Literal["held", "full", "passed", "paused"]


class Reserved(NamedTuple):
    """A budget that is "passed" gives an `error` to end with; a "full" one, the `lost` workers that hold some."""

    answer: Answer
    error: str = ""
    lost: Sequence[str] = ()


class Reserve(OnAgent[Reserved], kw_only=True):
    """Asks the budget of `agent`. It draws on the reservations that it is `within`, the innermost first.

    It takes back what the lost workers in `reclaim` hold. With `unused`, it only gives the reservation back.
    """

    script = "budgets/reserve"

    account: str
    id: str
    worker: str
    tokens: int
    nano_usd: int
    within: Sequence[str] = ()
    reclaim: Sequence[str] = ()
    unused: bool = False

    def result(self, answer: Answer, error: str = "", lost: Sequence[str] = ()) -> Reserved:
        return Reserved(answer, error, lost)

    @staticmethod
    def topic(agent: str) -> str:
        """Where it is announced that the agent's budget may have room."""
        return f"budget:{agent}"


class Settle(OnAgent[None], kw_only=True):
    """A charge that no commit can carry. `sent_by` is the worker, if it put the charge in a commit that may count."""

    script = "budgets/settle"

    lineage: str
    above: str | None = None
    charge: Charge
    spender: Identity
    sent_by: str | None = None

    def keys(self) -> Sequence[str]:
        return keys.sent(self.charge.id), *keys.agent(self.agent)
