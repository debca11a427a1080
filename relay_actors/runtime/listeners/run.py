"""A durable listener: its events in order, one at a time, each retried and at worst made a dead letter."""

import asyncio
import logging
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

from ...client.feed import Stale, feed_entry, present
from ...model.app.definitions import ListenerDefinition
from ...model.durations import backoff
from ...model.errors import InvalidPayload
from ...model.events.entries import Entry, order_of
from ...model.failures import Outcome, failure, refusal, summary
from ...model.instruments import doing, installed
from ...store import keys
from ...store.commands.feed import CheckListener, ClaimEvents
from ...store.commands.workers import SUSPECT, LeaveQueue
from ...store.store import FOREVER, Store, accepted
from ...store.transport.shard import Shard
from ..execution import handlers
from ..execution.contexts import ListenerContext
from ..execution.instruments import Watch
from ..worker.lease import owned
from ..worker.state import Site
from .acks import Acks

log = logging.getLogger("relay_actors")


class _Claimed(NamedTuple):
    shard: Shard
    position: str
    fields: list[str]
    crashes: int


class Listener:
    def __init__(self, site: Site, definition: ListenerDefinition, deps: Any) -> None:
        self._site, self._definition, self._deps = site, definition, deps
        self._queue = keys.listener(definition.group)
        self._stale = Stale(len(site.store.shards))
        self._acks = Acks(site, definition.group)
        self.busy = False
        self.task = site.in_background(self._listen())
        self.task.add_done_callback(lambda _: self._acks.send())
        self.task.set_name(f"the listener {definition.group!r}")

    def wake(self) -> None:
        """On a draining worker, it then ends after the event in hand, and gives the rest back."""
        self._stale.hear(None)

    async def _listen(self) -> None:
        site, self._apart = self._site, handlers.Apart()
        with site.store.signals.hearing("feed", self._stale.hear):
            while not site.draining and (events := await self._claim()) is not None:
                self.busy = bool(events)
                for event in events:
                    if not site.draining:
                        await (self._settle if event.crashes < SUSPECT else self._put_on_trial)(event)
                await self._acks.flush()
                self.busy = False
        await site.store.everywhere(LeaveQueue(queue=self._queue, worker=site.worker), FOREVER)

    async def _claim(self) -> list[_Claimed] | None:
        """The next events, oldest first, or None if the group is gone."""
        site, group = self._site, self._definition.group
        shards = [site.store.shards[index] for index in await self._stale.take()]
        claim = ClaimEvents(group=group, worker=site.worker, clauses=self._definition.predicate._matcher.clauses)
        replies = await asyncio.gather(*(shard.submit(claim, FOREVER) for shard in shards))
        claimed: list[_Claimed] = []
        for shard, reply in zip(shards, replies, strict=True):
            if reply[0] == "not_found":
                log.warning("The listener %r was removed; this worker no longer runs it", group)
                return None
            _, events, more, gap = owned(reply)
            if gap:
                log.warning("The listener %r has a gap: shard %d of the feed was trimmed past it", group, shard.index)
            # Other workers were turned away while this one held the shard, so it must look again itself.
            if more or events:
                self._stale.hear(shard.index)
            claimed += (_Claimed(shard, *event) for event in events)
        return sorted(claimed, key=lambda event: order_of(event.position)) if len(shards) > 1 else claimed

    async def _put_on_trial(self, event: _Claimed) -> None:
        await self._acks.flush()
        acquit = await self._site.trials.begin(event.shard, self._queue, event.position)
        try:
            await self._settle(event)
            await self._acks.flush()
        finally:
            acquit()

    async def _settle(self, event: _Claimed) -> None:
        if failed := await self._handle(self._entry(event)):
            log.warning("The listener %r made a dead letter of an event: %s", self._definition.group, summary(failed))
        self._acks.add(event.shard, event.position, failed)

    def _entry(self, event: _Claimed) -> Entry:
        """A group knows no position in the other shards; the event's time stands in for it."""
        shards = len(self._site.store.shards)
        positions = [f"{order_of(event.position)[0] - 1}-{2**32}" if shards > 1 else ""] * shards
        positions[event.shard.index] = event.position
        return feed_entry(event.shard.index, event.position, event.fields, positions)

    async def _handle(self, entry: Entry) -> Outcome | None:
        """The failure, if the event is to be a dead letter."""
        definition, retries = self._definition, self._definition.retries
        try:
            event = definition.predicate._matcher.match(entry)
        except InvalidPayload as error:
            return refusal(error)
        except Exception as error:
            return failure("listener_failed", error)
        attempt = 0
        while event is not None:
            attempt += 1
            ctx: ListenerContext[Any] = ListenerContext(self._site, definition.group, entry, attempt, self._deps)
            handler = self._apart.run(self._attempt(ctx, event))
            self._acks.send_if_it_waits(handler)
            try:
                await handler
                break
            except handlers.Failed as failed:
                if attempt > retries.count:
                    return failed.outcome
                log.warning(
                    "The listener %r failed on the event %s, attempt %d: %s",
                    definition.group,
                    entry.id,
                    attempt,
                    summary(failed.outcome),
                )
            self._acks.send()
            await self._site.clock.sleep(backoff(retries.backoff, attempt))
        return None

    async def _attempt(self, ctx: ListenerContext[Any], event: object) -> None:
        site, handler, timeout = self._site, self._definition.handler, self._definition.retries.timeout
        start = handlers.starter(partial(handler.fn, ctx, event), handler.style, site.threads, None)
        doing.set(ctx)
        with Watch(ctx._work()) if installed else nullcontext():
            await handlers.attempt(site.clock, self._apart, start, timeout, "listener_failed", "the handler")


async def catch_up(store: Store, groups: list[str]) -> None:
    """Wait until the groups are done with all that the feed holds now. It polls: acknowledgements send no hint."""
    for shard, position in zip(store.shards, await present(store), strict=True):
        for group in groups:
            looks = 0
            while not accepted(await shard.submit(CheckListener(group=group, position=position)))[1]:
                looks += 1
                await asyncio.sleep(backoff(0.005, looks, longest=0.2))
