"""`Bill`: what an agent's steps have used and Redis has yet to count.

A step's usage has been paid for whether or not its outcome is recorded. So it goes with the agent's next commit if
there is one, and by itself if the agent has ended or left this worker.
"""

from collections.abc import Iterable

from ..model.usage import Usage
from ..store.commands.budgets import Charge, Settle
from ..store.heads import Head, add_usage
from ..store.ids import new_id
from ..store.store import FOREVER, Store


class Bill:
    """`due` waits for a commit. `sent` is in one that has not been answered."""

    def __init__(self, store: Store, worker: str, name: str, head: Head) -> None:
        self._store, self._worker, self._name, self._head = store, worker, name, head
        self.due: Charge | None = None
        self.sent: Charge | None = None

    def add(self, usage: Usage, frees: Iterable[str], model: str | None) -> None:
        charge = self.due or Charge(new_id()[:16])
        if usage != Usage():
            add_usage(charge, usage, model)
        charge.frees += frees
        self.due = charge if charge.usage or charge.frees else None

    def take(self) -> Charge | None:
        """For a commit."""
        self.sent, self.due = self.due, None
        return self.sent

    def close(self) -> None:
        """No more commits will come."""
        lineage, above, who = self._head.lineage, self._head.above, self._head.identity(self._name)
        for charge, sent_by in ((self.sent, self._worker), (self.due, None)):
            if charge:
                settle = Settle(
                    agent=self._name, lineage=lineage, above=above, charge=charge, spender=who, sent_by=sent_by
                )
                self._store.tell(settle, FOREVER)
        self.sent = self.due = None
