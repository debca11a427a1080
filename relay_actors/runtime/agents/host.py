"""`Host`: what an agent's operations need beside its journal."""

from msgspec import Struct, field

from ...client.relay import Relay
from ...client.scope import Scope
from ...model.results import Caller
from ...model.settings import Format1Settings, Settings
from ...store.clock import Clock
from ...store.store import Store
from ..ownership import Ownership
from .replay.journal import Journal


class Host(Struct):
    """In a dry run there is no `ownership`, and `relay` is never opened: no step begins, and no effect is sent."""

    journal: Journal
    relay: Relay
    settings: Settings
    clock: Clock
    scope: Scope
    ownership: Ownership | None
    renamed: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, journal: Journal, relay: Relay, clock: Clock, ownership: Ownership | None) -> "Host":
        kind = journal.head.kind
        scope = Scope(Caller(journal.name, "agent", kind), replayed=True, named_by=journal.head.named_by)
        scope.marks = journal.head.marks
        settings = Format1Settings.of(relay.settings) if journal.head.format == "1" else relay.settings
        return cls(journal, relay, settings, clock, scope, ownership)

    def alias(self, name: str) -> str:
        """In a fork, a child that the code names has another name, since the source's child has that one."""
        return self.renamed.get(name, name)

    @property
    def store(self) -> Store:
        """Only for code on the worker's loop: steps, and recorded reads."""
        return self.relay._store
