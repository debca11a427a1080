"""`Payloads`: what takes large payloads out of commands on their way to Redis, and puts them back into replies.

It sits in the shards, under every command, so no reader or writer of payloads needs to know of it.
"""

import asyncio
import contextvars
import math
from collections.abc import Callable, Coroutine
from typing import Any

import msgspec

from ...model.errors import Unavailable
from ..commands import agents, archive, calls, effects, messaging, ownership, reads, workers
from ..commands.base import Command, Parts, encode
from .archive import Archive, NoArchive
from .reading import resolve
from .references import References, digest_of
from .rows import pack

LARGE = 256 * 1024

# The scripts of these read none of their large strings, but for the JSON of effects.
_CARRIERS = (
    calls.Envelope,
    agents.Spawn,
    agents.Retry,
    agents.Seed,
    messaging.Send,
    messaging.Answer,
    ownership.Commit,
)
_READ_BY_SCRIPTS = ("undo", "waiting_on")
# These only pass references on. A claim's are left to each job, so that one call does not hold up its queue.
_COURIERS = (effects.Sweep, effects.ReadNextEffect, archive.ReadMovable, workers.Claim)
# Dead letters are sifted first, by `read_dead_letters`.
_UNRESOLVED_STREAMS = (*effects.OUTBOXES, "dead")
# After a write has failed, large payloads go straight to Redis for so many seconds.
_REST = 10.0

_SUBJECTS = ("agent", "to", "actor", "action")


class Swap:
    """Gives references for payloads, and keeps those that are to be written, by digest."""

    def __init__(self, references: References, least: int) -> None:
        self._references, self._least = references, least
        self.taken: dict[str, bytes] = {}

    def text(self, text: str, tenant: str | None) -> str:
        if 4 * len(text) < self._least or len(data := text.encode()) < self._least:
            return text
        self.taken[digest := digest_of(tenant, data)] = data
        return self._references.to(digest, len(data))

    def within(self, value: Any, tenant: str | None, field: str = "") -> Any:
        if isinstance(value, dict):
            tenant = value.get("tenant") or value.get("confined_to") or tenant
            return {
                name: each if name in _READ_BY_SCRIPTS else self.within(each, tenant, name)
                for name, each in value.items()
            }
        if isinstance(value, list):
            return [self.within(each, tenant, field) for each in value]
        if isinstance(value, str) and field == "effects":
            return encode(self.within(msgspec.json.decode(value), tenant)).decode()
        return self.text(value, tenant) if isinstance(value, str) else value


class Payloads:
    def __init__(self, archive: Archive) -> None:
        self._archive, self._loop = archive, asyncio.get_running_loop()
        self._tasks: set[asyncio.Task[None]] = set()
        self._last_held: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._rests_until = 0.0

    def are_in(self, text: str) -> bool:
        return self._archive.id is not None and self._archive.references.marker in text

    def holds(self, command: Command[Any], parts: Parts, send: Callable[[Parts], None]) -> bool:
        """If so, it will `send` the command later. Those for the same subject keep their order."""
        is_large = len(parts[0]) + 4 * sum(map(len, parts[1])) >= LARGE
        if not (is_large or self._last_held) or not isinstance(command, _CARRIERS):
            return False
        subject = command.script, next(filter(None, (getattr(command, name, "") for name in _SUBJECTS)), "")
        if not (earlier := self._last_held.get(subject)) and not is_large:
            return False

        async def hold() -> None:
            sent = parts
            try:
                sent = await self._without_large(parts) if is_large else parts
                if earlier:
                    await asyncio.wait([earlier])
            finally:
                if self._last_held[subject] is asyncio.current_task():
                    del self._last_held[subject]
                send(sent)

        self._last_held[subject] = self._start(hold())
        return True

    def resolves(self, command: Command[Any], reply: Any, timeout: float, settle: Callable[[Any], None]) -> bool:
        """If so, it will `settle` the command later, with its whole reply or with an error."""
        is_left = isinstance(command, reads.ReadRange) and command.stream in _UNRESOLVED_STREAMS
        if isinstance(command, _COURIERS) or is_left or not self._archive.references.may_be_in(reply):
            return False

        async def fetch() -> None:
            whole: Any = NoArchive("this Relay was closed")
            try:
                whole = await resolve(self._archive, reply, timeout if timeout == math.inf else None)
            except Exception as error:
                whole = error
            finally:
                settle(whole)

        self._start(fetch())
        return True

    async def close(self) -> None:
        await asyncio.sleep(0)  # A task that is cancelled before it starts would tell nobody.
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _without_large(self, parts: Parts) -> Parts:
        archive, swap = self._archive, Swap(self._archive.references, LARGE)
        if not archive.location or self._loop.time() < self._rests_until:
            return parts

        def swapped() -> Parts:
            fields = msgspec.json.decode(parts[0])
            return encode(swap.within(fields, None)), [swap.text(each, fields.get("tenant")) for each in parts[1]]

        smaller = await asyncio.to_thread(swapped)
        try:
            await write_payloads(archive, swap.taken, timeout=0.2)
        except Unavailable:
            self._rests_until = self._loop.time() + _REST
            return parts
        return smaller

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := self._loop.create_task(work, context=contextvars.Context()))
        task.add_done_callback(self._tasks.discard)
        return task


async def write_payloads(archive: Archive, payloads: dict[str, bytes], timeout: float | None) -> None:
    """One that is there already is only marked as seen."""
    if not payloads:
        return
    now = archive.now()
    if new := payloads.keys() - await archive.run(
        lambda tables: tables.payloads.touch(payloads, now), timeout, writes=True
    ):
        packed = await asyncio.to_thread(lambda: {digest: pack(payloads[digest]) for digest in new})
        await archive.run(lambda tables: tables.payloads.add(packed, now), timeout, writes=True)
