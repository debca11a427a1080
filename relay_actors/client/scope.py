"""On whose behalf a `Relay` acts."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from msgspec import Struct, field

from ..model.results import Caller
from ..store.queues import Queue

Lender = Callable[[Queue | None], AbstractContextManager[object]]


class Scope(Struct):
    """The caller, and what comes with being a handler or an agent.

    `chain` lists the actors whose turns wait on this code. `lend(queue)` is entered while it waits for work of that
    queue, or of one that is not known. Code that is `replayed` gets its headers only if its command is really sent.
    A `remote` caller is one that a service acts for; `named_by` is the one that chose this agent's name.
    """

    caller: Caller
    chain: tuple[str, ...] = ()
    lend: Lender | None = None
    occasion: str | None = None
    replayed: bool = False
    remote: bool = False
    named_by: str | None = None
    _counts: dict[str, int] = field(default_factory=dict)

    @contextmanager
    def waiting_on(self, *queues: Queue | None) -> Iterator[None]:
        with ExitStack() as loans:
            if self.lend:
                for queue in queues:
                    loans.enter_context(self.lend(queue))
            yield

    def derived_key(self, target: str) -> str | None:
        """A key that is the same when this occasion, such as a listener's event, comes again."""
        if self.occasion is None:
            return None
        count = self._counts[target] = self._counts.get(target, 0) + 1
        return f"{self.occasion}\0{target}\0{count}"

    def stored(self) -> tuple[str, str | None, str | None]:
        """The caller's name, type and kind, with the usual type left out."""
        caller = self.caller
        return caller.name, None if caller.type == "client" else caller.type, caller.kind
