"""Every key, and which shard it is in.

A key is `NAMESPACE:{TAG}:` and one of the names below, so that a shard's keys share a Cluster slot.

docs/reference/storage.md shows their contents. An agent, an actor, a channel or a limit is in the shard numbered
CRC-32 of its name modulo the number of shards. A call's or a question's id begins with that CRC, or with a random one.

A queue's `pending` entries include agents that are parked in a worker's memory. The feed's consumer `returned` holds
what a worker gave back. An instrument's headers are a JSON object in the field `headers` of a call's entry and dead
letter, an agent's head, a message's copies, and their events.

Scripts publish hints on `NAMESPACE:to:ID`, `NAMESPACE:feed`, `NAMESPACE:namespace` and each limit's channel. A lost
hint costs a few seconds at most. A worker's subscription to `NAMESPACE:alive:ID` shows that it lives.
"""

from binascii import crc_hqx
from functools import lru_cache
from itertools import count

FORMAT = 2
SLOTS = 16384

SHARD_KEYS = (
    "namespace",  # hash: format, number of shards and retention; in shard 0 only
    "catalog",  # hash: what workers announced for each queue and listener
    "withdrawn",  # set: unregistered actions
    "kinds",  # set: kinds that have a ready stream
    "workers",  # sorted set: leases
    "hosts",  # hash: the queues that each worker serves
    "idle",  # hash: the workers that wait on each queue
    "backlog",  # set: the streams of queues that may have entries to take
    "lines",  # sorted set: the order in which each tenant's entries of each queue are taken
    "limits",  # hash: the numbers that workers' code gives each limit; in shard 0 only
    "overrides",  # hash: the numbers that were set in their place; in shard 0 only
    "trials",  # hash: running work that is suspected of crashing workers
    "blocked",  # hash: each worker's jobs that have long been waiting for other work; in shard 0 only
    "searcher",  # string, expiring: the worker that looks for cycles among them
    "feed",  # stream: public events, with a group for each durable listener
    "listeners",  # hash: each listener's position, and when it last read
    "outbox",  # stream: effects on their way
    "broadcasts",  # stream: channels' messages on their way to the members
    "carried",  # hash: how far each of those two has been handed on
    "courier",  # string, expiring: the worker that is delivering them
    "delivered",  # hash: how far each shard's outbox has been delivered here
    "timers",  # sorted set: effects that are due later
    "schedules",  # sorted set: the names of the schedules
    "finished",  # list: finished calls, oldest first
    "tally",  # hash, expiring: how many calls and agents ended in each recent minute
    "dead",  # stream: dead letters
    "dropped",  # hash: the last position trimmed from the feed, and how many dead letters were pushed out
    "agents",  # sorted set: the index of agents by kind, state, parent, time, tenant, label and cause
    "questions",  # sorted set: open questions, oldest first
    "asked",  # hash: their contents
    "open",  # sorted set: the questions, timeouts and waiters that each living agent has
    "inputs",  # hash: large inputs, which their calls' progress events share
    "input_uses",  # sorted set: when each was last in such an event
    "cooling",  # sorted set: when each log is due to move to the archive
    "filings",  # stream: runs, usage and erasures on their way to the archive's tables
)
CONFIRMED = "confirmed"  # string, expiring: a write for `WAIT` to cover


def mailbox(action: str) -> str:
    """Stream and group: an action's waiting and running calls."""
    return "mailbox:" + action


def ready(kind: str) -> str:
    """Stream and group: agents of a kind that are waiting for a worker, or are held by one."""
    return "ready:" + kind


NESTED = "nested:"
MARKED = "marked:"
LANES = ("returned:", NESTED, "begun:", MARKED)
"""Before the name of a mailbox or a ready queue: the streams of its other lanes. See lua/lib/queues.lua."""

BESIDE_QUEUE = (*LANES, "turns:")  # The last is a sorted set: see lua/lib/lines.lua.

QUEUES = ("mailbox:", "ready:")


@lru_cache(maxsize=1024)
def lanes(queue: str) -> tuple[str, ...]:
    """All the keys of a mailbox or a ready queue. Any other sort of queue has only its name."""
    return queue, *(start + queue for start in BESIDE_QUEUE if queue.startswith(QUEUES))


def call(id: str) -> str:
    """String: a call's record, which expires once it has ended."""
    return "call:" + id


def log(agent: str) -> str:
    """Stream: all that has happened to the generations of one name."""
    return "log:" + agent


def head(agent: str) -> str:
    """String: an agent's state, as JSON."""
    return "agent:" + agent


def inbox(agent: str) -> str:
    """Stream: messages, calls and outcomes that it has yet to take."""
    return "inbox:" + agent


def running(agent: str) -> tuple[str, ...]:
    """What an agent touches as it runs."""
    return "agent:" + agent, "log:" + agent, "inbox:" + agent, "waits:" + agent  # The last has the clients that wait.


def agent(name: str) -> tuple[str, ...]:
    return (
        *running(name),
        "children:" + name,  # sorted set: running children to release with it, and calls to cancel
        "past:" + name,  # hash: where earlier generations are in the log, and marked entries that have moved
    )


def seed(generation: str) -> str:
    """Stream, expiring: the records that a fork is to begin with, until they become its log."""
    return "seed:" + generation


def snapshot(actor: str) -> str:
    """Hash: an actor's state as of a position in its log; a cache."""
    return "snapshot:" + actor


def recent(source: str) -> str:
    """Sorted set, expiring: the entries of an outbox that were delivered here in the last minute."""
    return "recent:" + source


def sent(message: str) -> str:
    """String, expiring: proof that a message was accepted."""
    return "sent:" + message


def copied(message: str) -> str:
    """Set, expiring: the members in this shard that have their copy of a channel's message."""
    return "sent:copies:" + message


def reply(message: str) -> str:
    """String, expiring: where in the log the reply to a message is."""
    return "reply:" + message


def answered(question: str) -> str:
    """String, expiring: a question that has its answer."""
    return "answered:" + question


def history(channel: str) -> str:
    """Stream: a channel's latest messages."""
    return "channel:" + channel


def reactions(channel: str) -> str:
    """Sorted set: the reactions to the messages in a channel's history."""
    return "reactions:" + channel


def members(channel: str) -> str:
    """Set: a channel's agents."""
    return "members:" + channel


def left(channel: str, generation: str) -> str:
    """String, expiring: an agent has left a channel, so a join that its spawn queued must not put it back."""
    return f"left:{channel}\t{generation}"


def schedule(name: str) -> str:
    """Hash: what a schedule starts and when, and how far it has got."""
    return "schedule:" + name


def limit(family: str, name: str) -> tuple[str, ...]:
    """The name of one tenant's share has the tenant after a tab."""
    return (
        "counted:" + name.partition("\t")[0],  # sorted set: the tenants' shares that are in use
        f"{family}:{name}",  # "permits", a hash: how many each worker holds; "starts" and "tokens", sorted sets
        f"line:{family}:{name}",  # hash, expiring: the workers that wait, and since when
    )


def slot_of(tag: str) -> int:
    return crc_hqx(tag.encode(), 0) % SLOTS


def tags(shards: int) -> list[str]:
    """A hash tag for each shard, one in each equal part of the slots, so that primaries get equal shares."""
    first_part = slot_of("0") * shards // SLOTS
    found: dict[int, str] = {}
    for tag in map(str, count()):
        found.setdefault((first_part - slot_of(tag) * shards // SLOTS) % shards, tag)
        if len(found) == shards:
            break
    return [found[shard] for shard in range(shards)]
