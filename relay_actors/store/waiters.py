"""This process's waits on calls and agents. Hints are addressed to it alone, so other traffic costs it nothing."""

import asyncio
from collections.abc import Callable


class Waiters:
    """A topic is `call` or `agent`, a tab, and an id or a name. A hint's body is a call's record, or empty."""

    def __init__(self) -> None:
        self._hearers: dict[str, dict[Callable[[str], None], None]] = {}

    def add(self, topic: str, hearer: Callable[[str], None]) -> None:
        self._hearers.setdefault(topic, {})[hearer] = None

    def remove(self, topic: str, hearer: Callable[[str], None]) -> None:
        hearers = self._hearers[topic]
        del hearers[hearer]
        if not hearers:
            del self._hearers[topic]

    def hear(self, message: str | None) -> None:
        if message is None:
            for hearers in self._hearers.values():
                for hearer in hearers:
                    hearer("")
            return
        for line in message.split("\n"):
            family, name, *body = line.split("\t", 2)
            for hearer in self._hearers.get(f"{family}\t{name}", ()):
                hearer(body[0] if body else "")


class Hint:
    """One wait's latch. Enter it before the read that registers the wait, so that no hint falls between."""

    __slots__ = ("_body", "_future", "_topic", "_waiters")

    def __init__(self, waiters: Waiters, topic: str) -> None:
        self._waiters, self._topic = waiters, topic
        self._body: str | None = None
        self._future: asyncio.Future[None] | None = None

    def __enter__(self) -> "Hint":
        self._waiters.add(self._topic, self._hear)
        return self

    def __exit__(self, *_: object) -> None:
        self._waiters.remove(self._topic, self._hear)

    def _hear(self, body: str) -> None:
        self._body = body or self._body or ""
        if self._future and not self._future.done():
            self._future.set_result(None)

    async def wait(self) -> str:
        if self._body is None:
            self._future = asyncio.get_running_loop().create_future()
            await self._future
        body, self._body = self._body, None
        return body or ""
