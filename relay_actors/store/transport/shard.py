"""A shard's commands, batched by loop tick and resent through outages."""

import asyncio
import contextvars
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import accumulate, islice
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


_KEYS, _SIZE = attrgetter("keys"), attrgetter("size")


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
    size: int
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
        self._waiting: defaultdict[str, deque[_Waiting]] = defaultdict(deque)
        self._idle: asyncio.Future[None] | None = None  # The sender waits on it, with nothing to send.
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
        waiting = _Waiting(command, text, own, sum(map(len, own), len(text)), command.keys(), receiver, deadline)
        if self._has_archive and self._payloads.holds(command, (text, own), partial(self._send_held, waiting)):
            return
        self._waiting[command.script].append(waiting)
        if self._idle:
            self._wake_sender()

    def _send_held(self, waiting: _Waiting, parts: Parts) -> None:
        text, own = waiting.text, waiting.own = parts
        waiting.size = sum(map(len, own), len(text))
        if self._sender.done():
            _fail([waiting], Unavailable("this Relay was closed"))
        else:
            self._waiting[waiting.command.script].append(waiting)
            self._wake_sender()

    def _wake_sender(self) -> None:
        idle, self._idle = self._idle, None
        if idle and not idle.done():
            idle.set_result(None)

    async def close(self) -> None:
        self._sender.cancel()
        await asyncio.wait([self._sender])
        await self._link.close()

    async def _send_forever(self) -> None:
        failures = 0
        while True:
            if not self._waiting and not failures:
                self._idle = self._loop.create_future()
                await self._idle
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
        batches, timeout, now = {}, self._reply_timeout, self._loop.time()
        for name in list(self._waiting):
            if batch := self._take_batch(name):
                batches[name], timeout = batch, min(timeout, max(batch[0].deadline - now, 1.0))
        try:
            results = await self._link.run([*map(self._call, batches, batches.values())], timeout)
        except BaseException:
            for name, batch in batches.items():
                self._put_back(name, batch)
            raise
        for (name, batch), result in zip(batches.items(), results, strict=True):
            self._settle(name, batch, result)

    def _take_batch(self, name: str) -> list[_Waiting]:
        """A command that is larger than the budget goes alone, since a server may refuse its whole batch."""
        queue = self._waiting[name]
        while queue and queue[0].receiver.done():
            queue.popleft()
        count = bisect_right([*accumulate(map(_SIZE, islice(queue, BATCH_COMMANDS)))], BUDGET) or min(len(queue), 1)
        batch = [waiting for _ in range(count) if not (waiting := queue.popleft()).receiver.done()]
        if not queue:
            del self._waiting[name]
        return batch

    def _put_back(self, name: str, batch: list[_Waiting]) -> None:
        self._waiting[name].extendleft(reversed(batch))

    def _call(self, name: str, batch: list[_Waiting]) -> Call:
        script = scripts.load(name, False)
        names = set(script.shard_keys).union(*map(_KEYS, batch))
        if learned := self._learned.get(name):
            names.update(*map(keys.lanes, learned))
        if name not in self._contexts:
            self._contexts[name] = encode({setting: self._context[setting] for setting in script.settings})
        arguments: list[bytes | str] = [self._contexts[name]]
        previous = None
        for waiting in batch:
            arguments.append(b"" if waiting.own and waiting.text == previous else waiting.text)
            arguments += waiting.own
            previous = waiting.text
        prefix = self._prefix
        return name, [prefix + key for key in names], arguments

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
        for name, queue in self._waiting.items():
            self._waiting[name] = deque(waiting for waiting in queue if not waiting.receiver.done())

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
