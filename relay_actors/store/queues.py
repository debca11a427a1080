"""`Queue`: what a worker serves, and takes its work from."""

from typing import Literal, Self

from msgspec import Struct

from ..model.events.entries import Fields
from . import keys

QueueType = Literal["action", "agent", "listener", "schedule"]

_TYPES: dict[str, QueueType] = {"mailbox": "action", "ready": "agent", "listener": "listener", "schedule": "schedule"}


class Queue(str):
    """An action's calls, a kind's agents and actors, or a durable listener's events.

    It is its stored name, so that it costs nothing to hash and compare. Only `store/` may read that as text.
    """

    __slots__ = ()

    @classmethod
    def of_action(cls, action: str) -> Self:
        return cls(keys.mailbox(action))

    @classmethod
    def of_kind(cls, kind: str) -> Self:
        return cls(keys.ready(kind))

    @classmethod
    def of_listener(cls, group: str) -> Self:
        """It has no key of its own: a listener is a consumer group on the feed."""
        return cls("listener:" + group)

    @classmethod
    def of_schedule(cls, name: str) -> Self:
        """It holds no work. A worker lists it with its queues, to say that its app declares the schedule."""
        return cls(keys.schedule(name))

    @classmethod
    def of_stream(cls, stream: str) -> Self:
        """The queue that has a lane of that name."""
        return cls(stream.partition(":")[2] if stream.startswith(keys.LANES) else stream)

    @property
    def type(self) -> QueueType | None:
        """None for a sort of queue that only a newer release knows."""
        return _TYPES.get(self.partition(":")[0])

    @property
    def front(self) -> "Queue":
        """What workers wait on for the work in it that may have a lent slot."""
        return Queue(keys.NESTED + self)

    @property
    def name(self) -> str:
        """Of its action, kind or group."""
        return self.partition(":")[2]


SWEEPS = Queue("chores")
"""Workers wait on this, as on a queue, to hear that a shard has effects to deliver or timers to fire."""


class QueueEntry(Struct):
    """A call or an agent that a worker has claimed. Its `id` is the epoch that every write about it must show."""

    id: str
    fields: Fields

    @property
    def subject(self) -> str:
        """The call's id, or the agent's name."""
        return self.fields.get("call") or self.fields.get("agent", "")

    @property
    def crashes(self) -> int:
        """How many workers have died while it ran."""
        return int(self.fields["crashes"]) if "crashes" in self.fields else 0

    @property
    def tenant(self) -> str:
        """Work with none is one more tenant, whose name is empty."""
        return self.fields.get("tenant", "")

    @property
    def is_first_start(self) -> bool:
        return self.fields.get("first") == "1"
