"""What this worker's jobs wait for while they hold slots, permits and actors' turns."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from msgspec import Struct

from ...client.scope import Awaited
from ...model.errors import Conflict
from ...store.store import Store
from ..dispatch.job import Job
from .cycles import Blocked
from .limits import Limiter, without_rates

# Most waits are over sooner, and cost nothing more than their place in a table.
LONG = 1.0


class _Wait(Struct, eq=False):
    """`held` are the limiters of the step that waits, and `needed` those that it waits for."""

    awaited: Awaited
    held: tuple[Limiter, ...]
    needed: tuple[Limiter, ...]
    since: float


class Waits:
    """`any` is set while there are some."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._by_job: dict[Job, dict[_Wait, None]] = {}
        self.any = asyncio.Event()

    def add(self, job: Job, awaited: Awaited, held: tuple[Limiter, ...], needed: tuple[Limiter, ...] = ()) -> _Wait:
        wait = _Wait(awaited, held, needed, self.store.loop.time())
        self._by_job.setdefault(job, {})[wait] = None
        self.any.set()
        return wait

    def remove(self, job: Job, wait: _Wait) -> None:
        del self._by_job[job][wait]
        if not self._by_job[job]:
            del self._by_job[job]
        if not self._by_job:
            self.any.clear()

    @contextmanager
    def for_permits(self, job: Job, limiters: tuple[Limiter, ...]) -> Iterator[None]:
        """Such a wait never ends with a `Conflict` itself, but a cycle can pass through it."""
        wait = self.add(job, Awaited(), (), without_rates(limiters))
        try:
            yield
        finally:
            self.remove(job, wait)

    def blocked(self) -> list[Blocked]:
        """The jobs that have long been waiting, and only for what can be traced."""
        earlier, found = self.store.loop.time() - LONG, []
        for job, waits in self._by_job.items():
            if job.task and all(w.since < earlier and (w.awaited.call or w.awaited.agent or w.needed) for w in waits):
                of_steps = {id(wait.held): wait.held for wait in waits}.values()
                held = [each for some in (job.allocation.permits, *of_steps) for each in without_rates(some)]
                found.append(
                    Blocked(
                        job=job.entry.subject,
                        label=job.task.get_name(),
                        is_agent="agent" in job.entry.fields,
                        permits=Counter(limiter.name for limiter in held),
                        capacities={limiter.name: limiter.capacity for limiter in held},
                        calls=[wait.awaited.call for wait in waits if wait.awaited.call],
                        agents=[wait.awaited.agent for wait in waits if wait.awaited.agent],
                        limits=[[limiter.name for limiter in wait.needed] for wait in waits if wait.needed],
                        can_fail=any(wait.awaited.fail for wait in waits),
                    )
                )
        return found

    def fail(self, subject: str, reason: str) -> None:
        earlier = self.store.loop.time() - LONG
        for job, waits in self._by_job.items():
            for wait in waits if job.entry.subject == subject else ():
                if wait.awaited.fail and wait.since < earlier:
                    wait.awaited.fail(Conflict(reason))


class Running(Struct):
    """The `RunningJob` of a job's code. `held` are the limiters of its step. A listener has no `job`, and no slot."""

    waits: Waits
    job: Job | None = None
    held: tuple[Limiter, ...] = ()

    def nests_in(self, store: Store) -> bool:
        own = self.waits.store
        is_running = self.job is not None and self.job.task is not None
        return is_running and (store is own or (store.name, store.endpoint.label) == (own.name, own.endpoint.label))

    def waiting(self, awaited: Awaited, store: Store) -> AbstractContextManager[object]:
        if not self.nests_in(store):
            awaited = Awaited()
        if store.loop is not self.waits.store.loop:
            return self._waiting_in_thread(awaited, store)
        return self._waiting(awaited)

    @contextmanager
    def _waiting(self, awaited: Awaited) -> Iterator[None]:
        with self.waits.store.endpoint.clock.waiting(), self._lending(awaited):
            yield

    @contextmanager
    def _lending(self, awaited: Awaited) -> Iterator[None]:
        if not (job := self.job):
            yield
            return
        wait = self.waits.add(job, awaited, self.held)
        job.allocation.count_wait(1, awaited.foreign)
        try:
            yield
        finally:
            job.allocation.count_wait(-1, awaited.foreign)
            self.waits.remove(job, wait)

    @contextmanager
    def _waiting_in_thread(self, awaited: Awaited, store: Store) -> Iterator[None]:
        """A plain `def` handler that uses a `BlockingRelay`."""
        if fail := awaited.fail:
            awaited = awaited._replace(fail=lambda error: _soon(store, fail, error))
        lending = self._lending(awaited)
        _soon(self.waits.store, lending.__enter__)
        try:
            yield
        finally:
            _soon(self.waits.store, lending.__exit__, None, None, None)


def _soon(store: Store, callback: Callable[..., object], *arguments: object) -> None:
    with suppress(RuntimeError):  # Its loop has closed.
        store.loop.call_soon_threadsafe(callback, *arguments)
