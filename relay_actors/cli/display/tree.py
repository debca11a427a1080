"""An agent's descendants: how many are in each state, and a tree of those that matter most."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field

from relay_actors import Relay, Status

from ..common.paging import every, first
from ..diagnosis.limits import with_limits
from .statuses import state, waits
from .terminal import shell_word
from .wording import spent

_READ, _SHOWN, _AT_ONCE = 10_000, 50, 50
_UNTROUBLED = ("queued", "running", "parked", "paused", "completed", "released")


@dataclass(eq=False)
class _Node:
    status: Status
    parent: "_Node | None" = None
    children: list["_Node"] = field(default_factory=list)
    has_unread: bool = False

    @property
    def word(self) -> str:
        return self.status.cause or self.status.state


class Tree:
    """`counts` has the descendants by state or cause. They are all there unless the tree is `partial`."""

    def __init__(self, nodes: list[_Node], partial: bool) -> None:
        self._root, self.partial = nodes[0], partial
        self.counts = dict(Counter(node.word for node in nodes[1:]).most_common())
        self._shown = {self._root}
        # Those in trouble come first, with the way to them. After that, the nearest to the root.
        for node in sorted(nodes, key=lambda node: node.word in _UNTROUBLED):
            path = [node]
            while path[-1].parent and path[-1] not in self._shown:
                path.append(path[-1].parent)
            self._shown.update(path[-2::-1][: _SHOWN + 1 - len(self._shown)])

    @classmethod
    async def read(cls, relay: Relay, status: Status) -> "Tree":
        """Level by level, so that what is left unread is the furthest from the root."""
        nodes, seen, done = [_Node(status)], {status.name}, 0
        while (batch := nodes[done : done + _AT_ONCE]) and (room := _READ + 1 - len(nodes)):
            done += len(batch)
            listings = (first(room, every(relay.agents, parent=node.status.name)) for node in batch)
            for node, (found, more) in zip(batch, await asyncio.gather(*listings), strict=True):
                # A name can be used again, so an agent can seem to be its own ancestor.
                new = sorted((each for each in found if each.name not in seen), key=lambda s: (s.spawned_at, s.name))
                node.children = [_Node(each, node) for each in new[: _READ + 1 - len(nodes)]]
                node.has_unread = more or len(node.children) < len(new)
                seen.update(each.name for each in new)
                nodes += node.children
        for node, each in zip(nodes, await with_limits(relay, [node.status for node in nodes]), strict=True):
            node.status = each
        return cls(nodes, partial=done < len(nodes))

    @property
    def root(self) -> Status:
        return self._root.status

    def summary(self) -> str:
        counts = ", ".join(f"{number:,} {word}" for word, number in self.counts.items())
        return f"of the first {_READ:,}: {counts}" if self.partial else counts

    def record(self) -> dict[str, object]:
        return self._record(self._root) | {"descendants": self.counts, "more_descendants": self.partial}

    def rows(self) -> Iterator[tuple[str, ...]]:
        return self._rows(self._root, "", "")

    def _children(self, node: _Node) -> tuple[list[_Node], bool]:
        """Those to show, and whether there are more."""
        shown = [child for child in node.children if child in self._shown]
        return shown, node.has_unread or len(shown) < len(node.children)

    def _record(self, node: _Node) -> dict[str, object]:
        children, more = self._children(node)
        return asdict(node.status) | {"children": list(map(self._record, children)), "more_children": more}

    def _rows(self, node: _Node, stem: str, under: str) -> Iterator[tuple[str, ...]]:
        status, (children, more) = node.status, self._children(node)
        yield stem + status.name, status.kind, state(status), spent(status.usage), waits(status.waiting_on)
        for child in children:
            is_last = child is children[-1] and not more
            yield from self._rows(child, under + ("└─ " if is_last else "├─ "), under + ("   " if is_last else "│  "))
        if more:
            yield under + "└─ ...", "", "", "", f"for the rest: ps --all --parent {shell_word(status.name)}"
