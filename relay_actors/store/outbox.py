"""Carrying a shard's outboxes and timers to the shards that their effects act on.

Each target stores how far it has come in each outbox, and takes an entry only if it has the one before. So an entry
that comes twice does nothing, and a target that has lost some, in a failover, says so. The source hands entries on
without waiting for a target that is down, and keeps them. Its audits ask every target how far it has come, send what
is missing, and only then let entries go.

An entry is kept for no longer than `call_retention`. While a shard is down, timeouts in the others do not wait for
what its outboxes hold. Nor does a message to another channel wait for one that a channel of that shard has yet to
copy.
"""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable, Sequence, Set
from contextlib import suppress
from functools import lru_cache, partial
from typing import cast
from zlib import crc32

from ..model.errors import Unavailable
from ..model.events.entries import order_of
from .commands.base import PAGE, StreamEntry
from .commands.dead_letters import agents_in
from .commands.effects import (
    BROADCASTS,
    OUTBOXES,
    Carried,
    CarriedReport,
    ConfirmOutbox,
    Deliver,
    EraseEffects,
    OutboxPage,
    ReadNextEffect,
    Sweep,
    Timer,
    object_in,
    read_effect,
    source_name,
)
from .commands.messaging import Send
from .commands.reads import ReadRange
from .commands.schedules import Tick
from .ids import route_of_name
from .streams import read_stream
from .transport.shard import Shard

log = logging.getLogger("relay_actors")

# Seconds without an answer after which effects for other shards pass those for that one.
_PASS_AFTER = 2.0
# So much of an entry tells it from another that a different primary gave the same position.
_TELLING = 512


class Courier:
    """For the outboxes of `source`, one of `shards`. `timeout` is that of commands to it."""

    def __init__(self, shards: Sequence[Shard], source: Shard, timeout: float = math.inf) -> None:
        self._shards, self._source, self._timeout = shards, source, timeout

    async def deliver(self, page: OutboxPage) -> CarriedReport | None:
        """What the next sweep is to report, if any entry was handed on."""
        sent = page.carried.sent | {self._source.index: page.delivered}
        last, failed = await self._hand_on(page.outbox, page.entries, sent)
        if last is None or self._source in failed:
            return None
        fields = dict(page.entries)[last]
        begins = (fields.get("effect") or fields["message"])[:_TELLING]
        return CarriedReport(page.outbox, page.carried.position, last, begins, sent, sent.pop(self._source.index))

    async def drain(self, outbox: str) -> tuple[Carried | None, bool]:
        """Hand on all that is there now, whoever's turn it is. Gives how far that is if it could, and if it did any."""
        sweep, end = Sweep(outbox=outbox), 0
        while True:
            page = cast(OutboxPage, (await self._source.submit(sweep, self._timeout)).page)
            end = end or page.now
            if not page.entries or order_of(page.entries[0][0])[0] > end:
                return page.carried, sweep.report is not None
            if not (report := await self.deliver(page)):
                return None, False
            sweep.report = report

    async def spread(self) -> set[Shard]:
        """See that the messages which its channels have accepted reach the members. Gives the shards that lack some."""
        carried, _ = await self.drain(BROADCASTS)
        if carried is None:
            return set(self._shards)

        async def has_all(target: Shard) -> bool:
            check = partial(self._catch_up, BROADCASTS, target, carried)
            return not target.down and (await check() or (not target.down and await check()))

        targets = [self._shards[index] for index in carried.sent]
        done = await asyncio.gather(*map(has_all, targets))
        return {target for target, has in zip(targets, done, strict=True) if not has}

    async def audit(self, outbox: str, carried: Carried, keep_ms: int) -> None:
        """Entries go once every target has had them for `keep_ms`, which outlasts a replica's lag."""
        checks = (self._catch_up(outbox, self._shards[target], carried) for target in carried.sent)
        if all(await asyncio.gather(*checks)):
            confirm = ConfirmOutbox(outbox=outbox, position=carried.position, sent=carried.sent, keep=keep_ms)
            await self._source.submit(confirm, self._timeout)

    async def erase(self, agents: Set[str], until: str) -> None:
        """Drop the copies that it keeps of effects on those agents, or by them, up to that position.

        A target that then loses one in a failover goes on from the next effect that it is sent.
        """
        kept = read_stream(self._source, "outbox", stop=until, timeout=self._timeout)
        theirs = [at async for at, fields in kept if agents & agents_in(object_in(fields.get("effect", "")))]
        for start in range(0, len(theirs), PAGE):
            await self._source.submit(EraseEffects(positions=theirs[start : start + PAGE]), self._timeout)

    async def fire(self, timers: list[Timer], tick: Callable[[str], Awaitable[None]]) -> bool:
        """True if all were fired. Some wait for the effects that were committed before they were due.

        `tick` gets the name of each schedule whose timer it is.
        """
        effects = [(timer, read_effect(timer.effect)) for timer in timers]
        horizon = await self._oldest_effect() if any(timer.follows_effects for timer in timers) else math.inf
        fired: list[Awaitable[object]] = []
        for timer, effect in effects:
            if effect is None:
                _warn_once(f"Shard {self._source.index} has a timer that is due", timer.effect)
            elif timer.follows_effects and timer.due >= horizon:
                continue
            elif isinstance(effect, Tick):
                fired.append(tick(effect.schedule))
            else:
                delivery = Deliver(effect=timer.effect, touches=effect.all_keys())
                fired.append(self._source.submit(delivery, self._timeout))
        return sum(each is None for each in await asyncio.gather(*fired, return_exceptions=True)) == len(timers)

    async def _oldest_effect(self) -> float:
        reads = (shard.submit(ReadNextEffect(), _PASS_AFTER) for shard in self._shards if not shard.down)
        times = await asyncio.gather(*reads, return_exceptions=True)
        return min((time for time in times if isinstance(time, int)), default=math.inf)

    async def _catch_up(self, outbox: str, target: Shard, carried: Carried) -> bool:
        """Whether the target had all that was sent to it. If not, that is sent again."""
        name, index = source_name(self._source.index, outbox), target.index
        try:
            reached = await target.submit(Deliver(source=name, previous=carried.sent[index]), _PASS_AFTER)
            if reached is None:
                return True
            if order_of(reached) < order_of(gone := carried.gone.get(index, "0-0")):
                log.error("Shard %d has lost effects that shard %d no longer has", index, self._source.index)
                await target.submit(Deliver(source=name, position=gone), _PASS_AFTER)
                reached = gone
        except Unavailable:
            return False
        read, sent = ReadRange(stream=outbox, start="(" + reached, stop="+", count=PAGE), {index: reached}
        while True:
            entries, more = await self._source.submit(read, self._timeout)
            last, failed = await self._hand_on(outbox, entries, sent, only=target)
            if failed or not more or last != entries[-1][0]:
                return False
            read.start = "(" + entries[-1][0]

    async def _hand_on(
        self, outbox: str, entries: list[StreamEntry], sent: dict[int, str], only: Shard | None = None
    ) -> tuple[str | None, set[Shard]]:
        """Gives the last entry that it dealt with, and the shards that did not take theirs. It updates `sent`.

        An effect that only a newer release knows stays where it is, with those after it, for a newer worker.
        """
        name, last = source_name(self._source.index, outbox), None
        bodies: dict[str, str | None] = {}
        flights = _Flights(self._shards)
        for position, fields in entries:
            if "message" in fields:
                bodies[last := position] = fields["message"]
                continue
            if (effect := read_effect(text := fields.get("effect", ""))) is None:
                _warn_once(f"The outbox of shard {self._source.index} waits at its entry {position}", text)
                break
            last, target = position, self._shards[effect.route() % len(self._shards)]
            if only not in (None, target):
                continue
            delivery = Deliver(effect=text, touches=effect.all_keys(), source=name, position=position)
            delivery.digest = f"{position} {crc32(text.encode()):x}"
            delivery.previous, sent[target.index] = sent.get(target.index), position
            if body := fields.get("body"):
                delivery.body = bodies[body] = bodies.get(body) or await self._read_body(body)
            if isinstance(effect, Send):
                await flights.keep_order(effect, target)
            flights.add(target, delivery, self._timeout if target is self._source else _PASS_AFTER)
        await flights.land()
        return last, flights.failed

    async def _read_body(self, position: str) -> str | None:
        read = ReadRange(stream=BROADCASTS, start=position, stop=position, count=1)
        entries, _ = await self._source.submit(read, self._timeout)
        return entries[0][1]["message"] if entries else None  # Another courier has been through all its copies.


class _Flights:
    """Deliveries that are under way."""

    def __init__(self, shards: Sequence[Shard]) -> None:
        self._shards = shards
        self._flights: list[tuple[Shard, asyncio.Future[str | None]]] = []
        self._broadcasts: set[Shard] = set()
        self._spread: set[Shard] = set()
        self._senders: set[str] = set()
        self.failed: set[Shard] = set()

    def add(self, target: Shard, delivery: Deliver, timeout: float) -> None:
        if target in self.failed or (target.down and timeout < math.inf):
            self.failed.add(target)
        else:
            self._flights.append((target, target.submit(delivery, timeout)))

    async def keep_order(self, message: Send, target: Shard) -> None:
        """A sender's message goes only after its earlier ones, by whichever route."""
        earlier = {self._shards[route_of_name(channel) % len(self._shards)] for channel in message.follows}
        if earlier := earlier - self._spread - ({target} if message.is_broadcast else set()):
            await self._wait()
            if target in await self._spread_from(earlier):
                self.failed.add(target)
        if not message.is_broadcast:
            self._senders.add(message.sender)
            return
        if message.sender in self._senders:
            await self._wait()  # Its earlier messages may be on their way to other shards.
        self._broadcasts.add(target)
        self._spread.discard(target)

    async def land(self) -> None:
        """An entry counts as handed on, and so lets timeouts fire, only once its copies are handed on too."""
        await self._wait()
        await self._spread_from(self._broadcasts - self._spread)

    async def _spread_from(self, sources: set[Shard]) -> set[Shard]:
        lacking: set[Shard] = set()
        for source in sources:
            if not source.down:
                with suppress(Unavailable):
                    lacking |= await Courier(self._shards, source, _PASS_AFTER).spread()
                    self._spread |= set() if lacking else {source}
        return lacking

    async def _wait(self) -> None:
        flights, self._flights, self._senders = self._flights, [], set()
        replies = await asyncio.gather(*(flight for _, flight in flights), return_exceptions=True)
        for (target, _), reply in zip(flights, replies, strict=True):
            if reply is not None:
                if target not in self.failed and not isinstance(reply, str | Unavailable):
                    log.warning(
                        "An effect was not delivered to shard %d, and will be tried again: %s", target.index, reply
                    )
                self.failed.add(target)


async def drain_all(shards: Sequence[Shard], timeout: float) -> None:
    """Do a worker's job until every outbox is empty, for when there may be no worker left to do it."""
    while True:
        couriers = [Courier(shards, shard, timeout) for shard in shards if not shard.down]
        drained = await asyncio.gather(*(courier.drain(outbox) for courier in couriers for outbox in OUTBOXES))
        if not any(had_any for _, had_any in drained):
            return


@lru_cache(maxsize=1024)
def _warn_once(what: str, effect: str) -> None:
    log.warning(
        "%s, which this release cannot read: %.200r. Run a worker of the newer release that wrote it, or delete it.",
        what,
        effect,
    )
