"""Finding jobs that wait for each other, through actors' turns or the permits of a limit, anywhere in the fleet.

A node is stuck if all that it waits for is, or for one that needs several limits, if any is. A limit is stuck if stuck
jobs hold all its permits. The search begins by taking every node to be stuck, and frees nodes until nothing changes.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from ...model.errors import RelayError
from ...store.commands.agents import ReadAwaitedCalls, ReadHead
from ...store.commands.calls import ReadCall
from ...store.commands.limits import share_name
from ...store.commands.reads import ReadQueueLimits
from ...store.queues import Queue
from ...store.store import Store

# A shard that does not answer hides its part of a cycle, and holds up no other search.
_READ_TIMEOUT = 2.0


class Blocked(Struct, omit_defaults=True, kw_only=True):
    """A job that has long been waiting, as its worker lists it: the `permits` that it holds, and what it waits for."""

    job: str
    label: str
    is_agent: bool = False
    permits: dict[str, int] = {}
    capacities: dict[str, int] = {}
    calls: list[str] = []
    agents: list[str] = []
    limits: list[list[str]] = []
    can_fail: bool = False


class _Node(NamedTuple):
    type: Literal["call", "agent", "limit", "limits"]
    name: str


def _any_of(limits: list[str] | None) -> list[_Node]:
    return [_Node("limits", "\n".join(limits))] if limits else []


def _with_shares(limits: Iterable[str], tenant: str | None) -> list[str]:
    """One that nothing holds is never stuck, so it does no harm to name both."""
    return [share_name(limit, share) for limit in limits for share in (None, tenant or "")]


class CycleSearch:
    """One look at the lists of all the workers."""

    def __init__(self, store: Store, lists: dict[str, str]) -> None:
        self._store = store
        self._jobs: dict[_Node, tuple[str, Blocked]] = {}
        self._holders: defaultdict[str, list[_Node]] = defaultdict(list)
        self._needs: dict[_Node, list[_Node]] = {}
        for worker, text in lists.items():
            for job in msgspec.json.decode(text, type=list[Blocked]):
                self._jobs[node := _Node("agent" if job.is_agent else "call", job.job)] = worker, job
                for limit in job.permits:
                    self._holders[limit].append(node)

    async def victims(self) -> list[tuple[str, str, str]]:
        """One job of each cycle, with its worker and the reason."""
        self._limits = await self._store.submit(ReadQueueLimits(), _READ_TIMEOUT)
        unread = {node for node, (_, job) in self._jobs.items() if job.permits or job.is_agent}
        while unread:
            self._needs |= zip(unread, await asyncio.gather(*map(self._read_needs, unread)), strict=True)
            unread = {need for node in unread for need in self._needs[node]} - self._needs.keys()
        stuck, found = set(self._needs), []
        while cycle := self._cycle_in(stuck := self._still_stuck(stuck)):
            jobs = [node for node in cycle if node in self._jobs and self._jobs[node][1].can_fail]
            # One that holds a turn or a permit frees the others by ending.
            victim = max(jobs or cycle, key=lambda node: (self._holds_something(node), node))
            stuck.remove(victim)
            if jobs:
                place = cycle.index(victim)
                chain = " -> ".join(filter(None, map(self._describe, [*cycle[place:], *cycle[:place], victim])))
                reason = f"this wait would never end, since each of these waits for the next: {chain:.1000}"
                found.append((self._jobs[victim][0], victim.name, reason))
        return found

    async def _read_needs(self, node: _Node) -> list[_Node]:
        """Empty for one that will end by itself."""
        if node in self._jobs:
            job = self._jobs[node][1]
            limits = [need for names in job.limits for need in _any_of(names)]
            return [*_nodes("call", job.calls), *_nodes("agent", job.agents), *limits]
        if node.type == "limit":
            return self._holders[node.name]
        if node.type == "limits":
            return _nodes("limit", node.name.split("\n"))
        try:
            return await (self._needs_of_call if node.type == "call" else self._needs_of_agent)(node.name)
        except RelayError:
            return []

    async def _needs_of_call(self, id: str) -> list[_Node]:
        record = msgspec.json.decode((await self._store.submit(ReadCall(call=id), _READ_TIMEOUT)).record or "{}")
        if "entry" not in record:
            return []
        if "actor" in record:
            return [_Node("agent", record["actor"])]
        return _any_of(_with_shares(self._limits.get(Queue.of_action(record["action"]), ()), record.get("tenant")))

    async def _needs_of_agent(self, name: str) -> list[_Node]:
        head = await self._store.submit(ReadHead(agent=name), _READ_TIMEOUT)
        if head and head.state == "queued":
            of_steps = (wait.subject for wait in head.status(name).waiting_on if wait.type == "limit")
            return _any_of(_with_shares([*self._limits.get(Queue.of_kind(head.kind), ()), *of_steps], head.tenant))
        waits = head.status(name).waiting_on if head and head.state == "parked" else ()
        if not waits or any(wait.type not in ("call", "agent") for wait in waits):
            return []
        calls = await self._store.submit(ReadAwaitedCalls(agent=name), _READ_TIMEOUT)
        if len(calls) < sum(wait.type == "call" for wait in waits):
            return []  # Some cannot be traced.
        return [*_nodes("call", calls), *_nodes("agent", (wait.subject for wait in waits if wait.type == "agent"))]

    def _still_stuck(self, stuck: set[_Node]) -> set[_Node]:
        while free := {node for node in stuck if not self._is_stuck(node, stuck)}:
            stuck = stuck - free
        return stuck

    def _is_stuck(self, node: _Node, stuck: set[_Node]) -> bool:
        needs = self._needs[node]
        if node.type == "limit":
            jobs = [self._jobs[holder][1] for holder in needs if holder in stuck]
            return bool(jobs) and sum(j.permits[node.name] for j in jobs) >= max(j.capacities[node.name] for j in jobs)
        return bool(needs) and (any if node.type == "limits" else all)(need in stuck for need in needs)

    def _cycle_in(self, stuck: set[_Node]) -> list[_Node]:
        """Every stuck node waits for another, so a walk from any of them comes round."""
        walked: dict[_Node, int] = {}
        node = min(stuck, default=None)
        while node and node not in walked:
            walked[node] = len(walked)
            node = next(need for need in self._needs[node] if need in stuck)
        return list(walked)[walked[node] :] if node else []

    def _holds_something(self, node: _Node) -> bool:
        return node in self._jobs and (node.type == "agent" or bool(self._jobs[node][1].permits))

    def _describe(self, node: _Node) -> str:
        if node.type == "limit":
            return f"a permit of the limit {node.name.partition(chr(9))[0]!r}"
        if node.type == "agent":
            return repr(node.name)
        return self._jobs[node][1].label if node in self._jobs else ""


def _nodes(type: Literal["call", "agent", "limit"], names: Iterable[str]) -> list[_Node]:
    return [_Node(type, name) for name in names]
