"""A durable listener: its events in order, one at a time, each retried and at worst made a dead letter."""

import asyncio
import logging
from contextlib import closing, nullcontext
from functools import partial
from typing import Any, NamedTuple

from ...client.feed import feed_entry, present
from ...client.scope import running_job
from ...model.app.definitions import ListenerDefinition
from ...model.durations import backoff
from ...model.errors import InvalidPayload, NotFound
from ...model.events.entries import Entry, Fields, order_of
from ...model.failures import Outcome, failure, refusal, summary
from ...model.instruments import doing, installed
from ...store.commands.feed import CheckListener, ClaimedEvents, ClaimEvents
from ...store.commands.workers import SUSPECT, LeaveQueue
from ...store.queues import Queue
from ...store.rounds import Rounds
from ...store.store import FOREVER, Store
from ...store.transport.shard import Shard
from ..capacity.waits import Running
from ..execution import handlers
from ..execution.contexts import ListenerContext
from ..execution.instruments import Instrumented
from ..execution.retries import with_retries
from ..worker.state import WorkerState
from .acks import Acks

log = logging.getLogger("relay_actors")


class _Claimed(NamedTuple):
    shard: Shard
    position: str
    fields: Fields
    crashes: int


class Listener:
    """This worker's part in one group. It holds a shard's events from its claim until it has acknowledged them."""

    def __init__(self, worker: WorkerState, definition: ListenerDefinition, deps: Any) -> None:
        self._worker, self._definition, self._deps = worker, definition, deps
        self._queue = Queue.of_listener(definition.group)
        self._rounds = Rounds(worker.store.shards, lambda shard: asyncio.create_task(self._claim_from(shard)))
        self._acks = Acks(worker, definition.group)
        self.busy = False
        self.task = worker.in_background(self._listen())
        self.task.add_done_callback(lambda _: self._acks.send())
        self.task.set_name(f"the listener {definition.group!r}")

    def wake(self) -> None:
        """On a draining worker, it then ends after the event in hand, and gives the rest back."""
        self._rounds.hear(None)

    async def _listen(self) -> None:
        worker, self._tasks = self._worker, handlers.TaskPerHandler()
        with worker.store.signals.hearing("feed", self._rounds.hear), closing(self._rounds):
            while not worker.draining and (events := await self._claim()) is not None:
                self.busy = bool(events)
                for event in events:
                    if not worker.draining:
                        await (self._settle if event.crashes < SUSPECT else self._isolate)(event)
                self._acks.send()
                self.busy = False
        await asyncio.gather(*map(self._leave, worker.store.shards))

    async def _leave(self, shard: Shard) -> None:
        await self._acks.flush(shard)
        await shard.submit(LeaveQueue(queue=self._queue, worker=self._worker.id), FOREVER)

    async def _claim_from(self, shard: Shard) -> ClaimedEvents:
        await self._acks.flush(shard)  # Or it would be given the same events again.
        group, clauses = self._definition.group, self._definition.predicate._matcher.clauses
        return await shard.submit(ClaimEvents(group=group, worker=self._worker.id, clauses=clauses), FOREVER)

    async def _claim(self) -> list[_Claimed] | None:
        """The next events, oldest first, or None if the group is gone."""
        worker, group = self._worker, self._definition.group
        try:
            pages = await self._rounds.take()
        except NotFound:
            log.warning("The listener %r was removed; this worker no longer runs it", group)
            return None
        claimed: list[_Claimed] = []
        for index, (events, more, gap) in pages.items():
            shard = worker.store.shards[index]
            if gap:
                log.warning("The listener %r has a gap: shard %d of the feed was trimmed past it", group, shard.index)
            # Other workers were turned away while this one held the shard, so it must look again itself.
            if more or events:
                self._rounds.hear(shard.index)
            claimed += (_Claimed(shard, *event) for event in events)
        return sorted(claimed, key=lambda event: order_of(event.position)) if len(pages) > 1 else claimed

    async def _isolate(self, event: _Claimed) -> None:
        await self._acks.flush(event.shard)
        end_isolation = await self._worker.isolation.begin(event.shard, self._queue, event.position, event.crashes)
        try:
            await self._settle(event)
            await self._acks.flush(event.shard)
        finally:
            end_isolation()

    async def _settle(self, event: _Claimed) -> None:
        self._worker.slots.jobs += 1
        try:
            failed = await self._handle(event.shard, self._entry(event))
        finally:
            self._worker.slots.jobs -= 1
        if failed:
            log.warning("The listener %r made a dead letter of an event: %s", self._definition.group, summary(failed))
        self._acks.add(event.shard, event.position, failed)

    def _entry(self, event: _Claimed) -> Entry:
        """A group knows no position in the other shards; the event's time stands in for it."""
        shards = len(self._worker.store.shards)
        positions = [f"{order_of(event.position)[0] - 1}-{2**32}" if shards > 1 else ""] * shards
        positions[event.shard.index] = event.position
        return feed_entry(event.shard.index, event.position, event.fields, positions)

    async def _handle(self, shard: Shard, entry: Entry) -> Outcome | None:
        """The failure, if the event is to be a dead letter."""
        definition = self._definition
        try:
            event = definition.predicate._matcher.match(entry)
        except InvalidPayload as error:
            return refusal(error)
        except Exception as error:
            return failure("listener_failed", error)
        if event is None:
            return None
        return (
            await with_retries(self._worker.clock, definition.retries, partial(self._try_once, shard, entry, event))
            or None
        )

    async def _try_once(self, shard: Shard, entry: Entry, event: object, attempt: int) -> Outcome:
        """Empty if the handler returned."""
        if self._worker.must_check(shard):
            await self._worker.check_before_start(shard)
        group = self._definition.group
        handler = self._tasks.run(
            self._run_handler(ListenerContext(self._worker, group, entry, attempt, self._deps), event)
        )
        self._acks.send_if_it_waits(handler)
        try:
            await handler
        except handlers.Failed as failed:
            if self._definition.retries.pause_after(failed.outcome, attempt) is not None:
                failed.warn(f"The listener {group!r} failed on the event {entry.id}", attempt)
                self._acks.send()
            return failed.outcome
        return {}

    async def _run_handler(self, ctx: ListenerContext[Any], event: object) -> None:
        worker, handler, timeout = self._worker, self._definition.handler, self._definition.retries.timeout
        start = handlers.starter(partial(handler.fn, ctx, event), handler.style, worker.threads, None)
        doing.set(ctx)
        running_job.set(Running(worker.waits))
        with Instrumented(ctx._work()) if installed else nullcontext():
            await handlers.run(worker.clock, self._tasks, start, timeout, "listener_failed", "the handler")


async def catch_up(store: Store, groups: list[str]) -> None:
    """Wait until the groups are done with all that the feed holds now. It polls: acknowledgements send no hint."""
    for shard, position in zip(store.shards, (await present(store)).positions, strict=True):
        for group in groups:
            looks = 0
            while not await shard.submit(CheckListener(group=group, position=position)):
                looks += 1
                await asyncio.sleep(backoff(0.005, looks, longest=0.2))
