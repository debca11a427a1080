"""A durable listener: its events in order, one at a time, each retried and at worst made a dead letter."""

import asyncio
import logging
from typing import Any

from ..client.feed import Stale, feed_entry
from ..model.definitions import ListenerDefinition
from ..model.durations import backoff
from ..model.entries import Entry, order_of
from ..model.errors import InvalidPayload
from ..model.failures import Outcome, failure, refusal
from ..store.commands.base import Reply
from ..store.commands.feed import AckEvents, ClaimEvents
from ..store.store import FOREVER, accepted
from . import handlers
from .contexts import ListenerContext
from .lease import LeaseLost
from .site import Site

log = logging.getLogger("relay_actors")

# An event that was in hand at this many crashes, the last ones by itself, is given up.
_MOST_DELIVERIES = 5


class Listener:
    def __init__(self, site: Site, definition: ListenerDefinition, deps: Any) -> None:
        self._site, self._definition, self._deps = site, definition, deps
        self._stale = Stale(len(site.store.shards))
        self._handled: dict[int, list[str]] = {}
        self._acks: list[asyncio.Future[Reply]] = []
        self._busy = False
        self.task = site.in_background(self._listen())
        self.task.set_name(f"the listener {definition.group!r}")

    def stop(self) -> None:
        """End now if no event is being handled; a draining one ends by itself after the event in hand."""
        if not self._busy:
            self.task.cancel()

    async def _listen(self) -> None:
        site, group = self._site, self._definition.group
        claim = ClaimEvents(group=group, worker=site.worker, clauses=self._definition.predicate._matcher.clauses)
        with site.store.signals.hearing("feed", self._stale.hear):
            while not site.draining:
                shards = await self._stale.take()
                replies = await asyncio.gather(*(site.store.shards[shard].submit(claim, FOREVER) for shard in shards))
                if any(reply[0] == "not_found" for reply in replies):
                    log.warning("The listener %r was removed; this worker no longer runs it", group)
                    return
                events = [event for pair in zip(shards, replies, strict=True) for event in self._events_in(*pair)]
                self._busy = True
                for shard, position, flat, deliveries in sorted(events, key=lambda event: order_of(event[1])):
                    if not site.draining:
                        self._settle(
                            shard, position, await self._handle(self._entry(shard, position, flat), deliveries)
                        )
                self._acknowledge()
                acks, self._acks = self._acks, []
                await asyncio.gather(*acks)
                self._busy = False

    def _events_in(self, shard: int, reply: Reply) -> list[tuple[int, str, list[str], int]]:
        if reply[0] == "lease_lost":
            raise LeaseLost
        _, events, more, gap = accepted(reply)
        if gap:
            log.warning(
                "The listener %r has a gap: shard %d of the feed was trimmed past it", self._definition.group, shard
            )
        # Other workers were turned away while this one held the shard, so it must look again itself.
        if more or events:
            self._stale.hear(shard)
        return [(shard, position, flat, deliveries) for position, flat, deliveries in events]

    def _entry(self, shard: int, position: str, flat: list[str]) -> Entry:
        """A group knows no position in the other shards; the event's time stands in for it."""
        positions = [f"{order_of(position)[0] - 1}-{2**32}"] * len(self._site.store.shards)
        positions[shard] = position
        return feed_entry(shard, position, flat, positions)

    async def _handle(self, entry: Entry, deliveries: int) -> Outcome | None:
        """The failure, if the event is to be a dead letter."""
        definition, retries = self._definition, self._definition.retries
        if deliveries > _MOST_DELIVERIES:
            return {"code": "crashed", "error": f"the event was in hand when its worker died, {deliveries - 1} times"}
        try:
            event = definition.predicate._matcher.match(entry)
        except InvalidPayload as error:
            return refusal(error)
        except Exception as error:
            return failure("listener_failed", error)
        attempt = 0
        while event is not None:
            attempt += 1
            ctx: ListenerContext[Any] = ListenerContext(self._site, definition.group, entry.id, attempt, self._deps)
            work = handlers.call(definition.handler.fn, definition.handler.style, self._site.threads, None, ctx, event)
            try:
                await handlers.attempt(work, retries.timeout, "listener_failed", "the handler")
                break
            except handlers.Failed as failed:
                if attempt > retries.count:
                    return failed.outcome
            await asyncio.sleep(backoff(retries.backoff, attempt))
        return None

    def _settle(self, shard: int, position: str, failed: Outcome | None) -> None:
        if failed:
            log.warning("The listener %r made a dead letter of an event: %s", self._definition.group, failed["error"])
            self._send_ack(shard, [position], failed)
            return
        # Whatever is handled before the loop next turns is acknowledged together.
        if not self._handled:
            self._site.store.loop.call_soon(self._acknowledge)
        self._handled.setdefault(shard, []).append(position)

    def _acknowledge(self) -> None:
        handled, self._handled = self._handled, {}
        for shard, positions in handled.items():
            self._send_ack(shard, positions, None)

    def _send_ack(self, shard: int, positions: list[str], failed: Outcome | None) -> None:
        ack = AckEvents(group=self._definition.group, worker=self._site.worker, positions=positions, failure=failed)
        self._acks.append(self._site.store.shards[shard].submit(ack, FOREVER))
