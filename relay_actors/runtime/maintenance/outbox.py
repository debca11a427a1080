"""Delivering a shard's outbox entries and due timers to the shards that they act on."""

import asyncio
import logging
from functools import lru_cache

from ...store.commands.effects import Deliver, read_effect
from ...store.store import FOREVER, Store
from ...store.transport.shard import Shard

log = logging.getLogger("relay_actors")


async def deliver(
    store: Store, source: Shard, outbox: list[tuple[str, str]], timers: list[str]
) -> tuple[str | None, bool]:
    """The last outbox entry that is now delivered, and whether everything was.

    An effect that only a newer release knows stays where it is, with those after it, for a newer worker.
    """
    sent: list[asyncio.Future[None]] = []
    previous: dict[Shard, str] = {}
    last = None
    for position, text in outbox:
        if (effect := read_effect(text)) is None:
            _warn_once(f"The outbox of shard {source.index} waits at its entry {position}", text)
            break
        target = store.shard_for(effect)
        delivery = Deliver(
            effect=text,
            touches=list(effect.keys()),
            source=str(source.index),
            position=position,
            previous=previous.get(target),
        )
        sent.append(target.submit(delivery, FOREVER))
        previous[target] = last = position
    for text in timers:
        if effect := read_effect(text):
            sent.append(source.submit(Deliver(effect=text, touches=list(effect.keys())), FOREVER))
        else:
            _warn_once(f"Shard {source.index} has a timer that is due", text)
    if refusal := next(filter(None, await asyncio.gather(*sent, return_exceptions=True)), None):
        log.warning("An effect from shard %d was not delivered, and will be tried again: %s", source.index, refusal)
        return None, False
    return last, len(sent) == len(outbox) + len(timers)


@lru_cache(maxsize=1024)
def _warn_once(what: str, effect: str) -> None:
    log.warning(
        "%s, which this release cannot read: %.200r. Run a worker of the newer release that wrote it, or delete it.",
        what,
        effect,
    )
