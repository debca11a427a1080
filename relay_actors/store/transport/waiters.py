"""Passing each hint to the waits on its call or agent, which client/waiting.py then wakes.

Hints are addressed to this process alone, so other traffic costs it nothing.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Hearer = Callable[[str], None]


def call_topic(id: str) -> str:
    """Its hint brings the call's record."""
    return "call\t" + id


def log_topic(agent: str) -> str:
    return "agent\t" + agent


def milestone_topic(what: str, agent: str, generation: str) -> str:
    """Its hint brings the entry that ends the wait."""
    return f"{what}\t{agent}\t{generation}"


class Waiters:
    """A hint is a topic, a tab and a body. An empty body says only to read again.

    A body may come before its write is on a replica or on disk, so a client that is `confirming` writes drops it.
    So does any client, if it `has_references` to payloads in the archive.
    """

    def __init__(self, confirming: bool, has_references: Callable[[str], bool]) -> None:
        self._confirming, self._has_references = confirming, has_references
        self._hearers: dict[str, dict[Hearer, None]] = {}

    def awaited_calls(self) -> list[str]:
        return [topic.removeprefix(call_topic("")) for topic in self._hearers if topic.startswith(call_topic(""))]

    def add(self, topic: str, hearer: Hearer) -> None:
        if topic in self._hearers:
            self._hearers[topic][hearer] = None
        else:
            self._hearers[topic] = {hearer: None}

    def remove(self, topic: str, hearer: Hearer) -> bool:
        """True if it was the last."""
        hearers = self._hearers[topic]
        del hearers[hearer]
        if not hearers:
            del self._hearers[topic]
        return not hearers

    @contextmanager
    def hearing(self, topic: str, hearer: Hearer) -> Iterator[None]:
        self.add(topic, hearer)
        try:
            yield
        finally:
            self.remove(topic, hearer)

    def hear(self, message: str | None) -> None:
        if message is None:
            for hearers in self._hearers.values():
                for hearer in hearers:
                    hearer("")
            return
        drops_bodies = self._confirming or self._has_references(message)
        for line in message.split("\n"):
            topic, _, body = line.rpartition("\t")
            for hearer in self._hearers.get(topic, ()):
                hearer("" if drops_bodies else body)
