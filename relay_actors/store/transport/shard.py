"""A shard's commands, batched by loop tick and resent through outages."""

import asyncio
import contextvars
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any, Protocol

from msgspec import Struct

from ...model.durations import backoff, seconds
from ...model.errors import LimitExceeded, RelayError, Unavailable
from ...model.settings import Settings
from .. import keys, scripts
from ..commands.base import BUDGET, Command, Parts, R, encode
from .endpoints import Endpoint
from .health import Health, describe
from .link import OUTAGES, Call, Link

# Small batches let the client, Redis and the worker overlap; 64 measured best.
BATCH_COMMANDS = 64
# How many kinds' queues a script keeps declaring, after commands by name have needed them. A batch needs no more.
_LEARNED_KEYS = 2 * BATCH_COMMANDS

_LIMITS = ("max_inbox", "max_mailbox", "max_channel_members")


_KEYS = attrgetter("keys")
_IS_QUEUE = re.compile("|".join(keys.QUEUES)).match


@lru_cache(maxsize=1024)
def _beside(queue: str) -> tuple[str, ...]:
    return tuple(start + queue for start in keys.BESIDE_QUEUE)


class Receiver(Protocol):
    """Whatever takes a command's result: a future, or something that need not wake a task for it."""

    def done(self) -> bool:
        """If so, the command is not sent, or not sent again."""

    def set_result(self, result: Any, /) -> None: ...

    def set_exception(self, error: Exception, /) -> None: ...


class PayloadSwapper(Protocol):
    """Used once the namespace has an archive: see archive/payloads.py."""

    def holds(self, command: Command[Any], parts: Parts, send: Callable[[Parts], None]) -> bool: ...

    def resolves(self, command: Command[Any], reply: Any, timeout: float, settle: Callable[[Any], None]) -> bool: ...


class _Waiting(Struct):
    command: Command[Any]
    text: bytes
    own: Sequence[str]
    keys: Sequence[str]
    receiver: Receiver
    deadline: float


class Shard:
    """What is submitted in one tick, or while a round trip is under way, goes in one call of each script.

    Commands for one script reach Redis in the order that they were submitted.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        namespace: str,
        index: int,
        tag: str,
        settings: Settings,
        health: Health,
        name: str,
        payloads: PayloadSwapper,
    ) -> None:
        self._payloads, self._has_archive = payloads, False
        self.index = index
        self._prefix = f"{namespace}:{{{tag}}}:"
        self._endpoint, self.slot = endpoint, keys.slot_of(tag)
        self._health = health
        self._link = Link(endpoint, self._prefix, self.slot, name, settings)
        self._context = {name: getattr(settings, name) for name in _LIMITS}
        self._context |= {"prefix": self._prefix, "channel": f"{namespace}:", "shard": str(index)}
        self._contexts: dict[str, bytes] = {}
        self._learned: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self.down = False  # Its last attempts have failed. It goes on trying, with or without anything to send.
        self._changed = asyncio.Event()
        self._timeout = seconds(settings.unavailable_after, "unavailable_after")
        self._reply_timeout = seconds(settings.reply_timeout, "reply_timeout")
        self._loop = asyncio.get_running_loop()
        self._waiting: dict[str, deque[_Waiting]] = {}
        self._submitted = asyncio.Event()
        self._sender = self._loop.create_task(self._send_forever(), context=contextvars.Context())
        self._sender.add_done_callback(lambda _: self._fail_all(Unavailable("this Relay was closed")))

    @property
    def connections_made(self) -> int:
        return self._link.connections_made

    @property
    def closed(self) -> bool:
        """Also while a loop that is shutting down cancels all its tasks."""
        return self._sender.done() or self._sender.cancelling() > 0

    async def until(self, *, down: bool) -> None:
        while self.down != down:
            await self._changed.wait()

    def configure(self, stored: Mapping[str, object]) -> None:
        """Set what scripts read as `context`, from their next call on."""
        self._context |= {**stored, "cluster": self._endpoint.is_cluster}
        self._has_archive = bool(stored["archive"])
        self._contexts.clear()

    def submit(self, command: Command[R], timeout: float | None = None) -> asyncio.Future[R]:
        """Its result, the error for which it was refused, or `Unavailable` after `timeout` seconds without Redis."""
        future = self._loop.create_future()
        self.post(command, future, timeout)
        return future

    def post(self, command: Command[Any], receiver: Receiver, timeout: float | None) -> None:
        if self._sender.done():
            raise Unavailable("this Relay is closed")
        text, own = command.parts()
        deadline = self._loop.time() + (self._timeout if timeout is None else timeout)
        waiting, script = _Waiting(command, text, own, command.keys(), receiver, deadline), command.script
        if not (
            self._has_archive and self._payloads.holds(command, (text, own), partial(self._send_held, waiting, script))
        ):
            self._enqueue(waiting, script)

    def _send_held(self, waiting: _Waiting, script: str, parts: Parts) -> None:
        waiting.text, waiting.own = parts
        if self._sender.done():
            _fail([waiting], Unavailable("this Relay was closed"))
        else:
            self._enqueue(waiting, script)

    def _enqueue(self, waiting: _Waiting, script: str) -> None:
        if script in self._waiting:
            self._waiting[script].append(waiting)
        else:
            self._waiting[script] = deque([waiting])
            self._submitted.set()

    async def close(self) -> None:
        self._sender.cancel()
        await asyncio.wait([self._sender])
        await self._link.close()

    async def _send_forever(self) -> None:
        failures = 0
        while True:
            if not self._waiting and not failures:
                self._submitted.clear()
                await self._submitted.wait()
            try:
                await self._round_trip()
            except OUTAGES as error:
                failures += 1
                # A connection that was merely idle for too long is no outage.
                if failures > 1 or isinstance(error, TimeoutError):
                    self._set_down(True)
                    self._health.lost(self, error)
                    self._give_up_overdue(error)
                await asyncio.sleep(backoff(0.02, failures - 1, longest=0.8) if failures > 1 else 0)
            except Exception as error:
                failures = 0
                self._fail_all(error)
            else:
                failures = 0
                if self.down:
                    self._set_down(False)
                    self._health.restored(self)

    def _set_down(self, down: bool) -> None:
        self.down = down
        self._changed.set()
        self._changed.clear()

    async def _round_trip(self) -> None:
        batches = {name: batch for name in list(self._waiting) if (batch := self._take_batch(name))}
        soonest = min((batch[0].deadline for batch in batches.values()), default=float("inf")) - self._loop.time()
        try:
            calls = [self._call(name, batch) for name, batch in batches.items()]
            results = await self._link.run(calls, min(self._reply_timeout, max(soonest, 1.0)))
        except BaseException:
            for name, batch in batches.items():
                self._put_back(name, batch)
            raise
        for (name, batch), result in zip(batches.items(), results, strict=True):
            self._settle(name, batch, result)

    def _take_batch(self, name: str) -> list[_Waiting]:
        batch: list[_Waiting] = []
        queue, size = self._waiting[name], 0
        while queue and len(batch) < BATCH_COMMANDS and size < BUDGET:
            own_size = sum(map(len, queue[0].own), len(queue[0].text))
            if own_size > BUDGET and batch:
                break  # It goes alone, since a server that finds it too large refuses its whole batch.
            if not (waiting := queue.popleft()).receiver.done():
                batch.append(waiting)
                size += own_size
        if not queue:
            del self._waiting[name]
        return batch

    def _put_back(self, name: str, batch: list[_Waiting]) -> None:
        self._waiting.setdefault(name, deque()).extendleft(reversed(batch))

    def _call(self, name: str, batch: list[_Waiting]) -> Call:
        script = scripts.load(name, False)
        names = set(script.shard_keys).union(*map(_KEYS, batch))
        if script.wakes_agents:
            names.update(self._learned[name])
        if script.has_queues:
            names.update(*map(_beside, filter(_IS_QUEUE, names)))
        if name not in self._contexts:
            self._contexts[name] = encode({setting: self._context[setting] for setting in script.settings})
        arguments: list[bytes | str] = [self._contexts[name]]
        previous = None
        for waiting in batch:
            arguments.append(b"" if waiting.own and waiting.text == previous else waiting.text)
            arguments += waiting.own
            previous = waiting.text
        return name, list(map(self._prefix.__add__, names)), arguments

    def _settle(self, name: str, batch: list[_Waiting], result: Any) -> None:
        if isinstance(result, LimitExceeded) and not name.endswith(scripts.FULL):
            self._put_back(name + scripts.FULL, batch)
        elif isinstance(result, RelayError):
            _fail(batch, result)
        elif result == 1:  # Every reply is a bare "ok".
            for waiting in batch:
                if not waiting.receiver.done():
                    waiting.receiver.set_result(waiting.command.result())
        elif result is None:
            self._put_back(name, batch)
        else:
            if result[-1] != 1 and result[-1][0] == "declare":
                self._learn(name, result.pop()[1])
            if len(result) < len(batch):
                self._put_back(name, batch[len(result) :])
            for waiting, reply in zip(batch, result, strict=False):
                if not (self._has_archive and reply != 1 and self._resolves(waiting, reply)):
                    _give(waiting, reply)

    def _resolves(self, waiting: _Waiting, reply: Any) -> bool:
        timeout = waiting.deadline - self._loop.time()
        return self._payloads.resolves(waiting.command, reply, timeout, partial(_give, waiting))

    def _learn(self, script: str, key: str) -> None:
        learned = self._learned[script]
        learned[key] = None
        if len(learned) > _LEARNED_KEYS:
            del learned[next(iter(learned))]

    def _give_up_overdue(self, cause: BaseException) -> None:
        now = self._loop.time()
        overdue = [waiting for queue in self._waiting.values() for waiting in queue if waiting.deadline <= now]
        message = f"no answer from {self._endpoint.label} ({describe(cause)}). Is it running? Check RELAY_URL."
        _fail(overdue, Unavailable(message))

    def _fail_all(self, error: Exception) -> None:
        for queue in self._waiting.values():
            _fail(queue, error)
        self._waiting.clear()


def _give(waiting: _Waiting, reply: Any) -> None:
    if isinstance(reply, Exception):
        _fail([waiting], reply)
    elif not waiting.receiver.done():
        try:
            value = waiting.command.result() if reply == 1 else waiting.command.read(reply)
        except Exception as error:
            _fail([waiting], error.with_traceback(None))
        else:
            waiting.receiver.set_result(value)


def _fail(batch: Iterable[_Waiting], error: Exception) -> None:
    for waiting in batch:
        if not waiting.receiver.done():
            waiting.receiver.set_exception(error)
            if isinstance(waiting.receiver, asyncio.Future):
                waiting.receiver.exception()  # Some commands are sent with nobody waiting for them.
