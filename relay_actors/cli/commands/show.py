"""`relay-actors show`: show an agent's timeline, descendants and usage."""

from collections import deque
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field

import click
import msgspec

from relay_actors import AgentBlocked, AgentExitedEvent, Event, Relay, Status, Usage

from ..common.operator import operator_command
from ..common.paging import every, first
from ..display.events import event_lines, own_frames, subject_of
from ..display.lines import SafeLine, block, paint, table
from ..display.output import Output
from ..display.statuses import state, waits
from ..display.wording import age, count, spent, stamp

_DESCENDANTS = 50


@dataclass
class _Node:
    status: Status
    children: list["_Node"] = field(default_factory=list)
    more_children: bool = False

    def record(self) -> dict[str, object]:
        children = [child.record() for child in self.children]
        return asdict(self.status) | {"children": children, "more_children": self.more_children}


@operator_command("show", "show lead-17", "show lead-17 --children --full --last 0")
@click.argument("name")
@click.option("-n", "--last", type=click.IntRange(0), default=40, show_default=True, help="Events, or 0 for all.")
@click.option("--children", is_flag=True, help="Weave its descendants' events into the timeline.")
@click.option("--full", is_flag=True, help="Whole payloads, ids, every traceback, and a model's streamed pieces.")
async def command(relay: Relay, out: Output, name: str, last: int, children: bool, full: bool) -> None:
    """Show an agent: its state and usage, the tree of its descendants, and its timeline."""
    agent = await relay.attach(name)
    root = await _read_tree(relay, await agent.status())
    events, total = deque[Event](maxlen=last or None), 0
    async for event in agent.events(follow=False, children=children):
        if full or not event.type.endswith(".delta"):
            events.append(event)
            total += 1
    record = root.record() | {
        "events": [msgspec.Raw(event.to_json()) for event in events],
        "earlier_events": total - len(events),
    }
    tree = ["", paint("Tree", "strong"), *table([""] * 5, _branches(root, "", ""))] if root.children else []
    out.show(record, *_facts(root.status), *tree, "", *_timeline(name, list(events), total, children, full))


async def _read_tree(relay: Relay, status: Status) -> _Node:
    """Level by level, so that what does not fit is the furthest from the root."""
    root = _Node(status)
    unread, seen = deque([root]), {status.name}
    while unread:
        node = unread.popleft()
        room = _DESCENDANTS + 1 - len(seen)
        # A name can be used again, so an agent can seem to be its own ancestor.
        children = (each async for each in every(relay.agents, parent=node.status.name) if each.name not in seen)
        found, more = await first(room + 1, children)
        node.more_children = more or len(found) > room
        node.children = [_Node(each) for each in sorted(found[:room], key=lambda each: (each.spawned_at, each.name))]
        seen.update(child.status.name for child in node.children)
        unread += node.children
    return root


def _facts(status: Status) -> list[SafeLine]:
    facts = {
        "Agent": paint(status.name, "strong"),
        "Kind": status.kind,
        "State": state(status),
        "Waiting on": waits(status.waiting_on),
        "Worker": status.worker,
        "Parent": status.parent,
        "Forked from": status.forked_from,
        "Spawned": f"{stamp(status.spawned_at)}, {age(status.spawned_at)} ago",
        "Last active": f"{stamp(status.last_activity_at)}, {age(status.last_activity_at)} ago",
        "Usage": _usage(status.usage),
    }
    return table(["", ""], [(paint(label, "faint"), value) for label, value in facts.items() if value])


def _usage(usage: Usage) -> str:
    if not usage.tokens:
        return spent(usage) or "nothing spent"
    cached = f", {usage.cached_tokens:,} of them cached" if usage.cached_tokens else ""
    reasoning = f", {usage.reasoning_tokens:,} of them reasoning" if usage.reasoning_tokens else ""
    return f"{spent(usage)} ({usage.input_tokens:,} in{cached}; {usage.output_tokens:,} out{reasoning})"


def _branches(node: _Node, stem: str, under: str) -> Iterator[tuple[str, ...]]:
    status = node.status
    yield stem + status.name, status.kind, state(status), spent(status.usage), waits(status.waiting_on)
    for child in node.children:
        is_last = child is node.children[-1] and not node.more_children
        yield from _branches(child, under + ("└─ " if is_last else "├─ "), under + ("   " if is_last else "│  "))
    if node.more_children:
        yield under + "└─ ...", "", "", "", f"for the rest: ps --all --parent {status.name}"


def _timeline(name: str, events: list[Event], total: int, named: bool, full: bool) -> Iterator[SafeLine]:
    partial = f": the last {len(events)} of {count(total, 'event')}; --last 0 shows all" if total > len(events) else ""
    yield paint("Timeline" + partial, "strong")
    width = max((len(subject_of(event)) for event in events), default=0) if named else None
    for event in events:
        yield from event_lines(event, full=full, subject_width=width)
        if not full and isinstance(event, AgentExitedEvent | AgentBlocked) and event.agent == name and event.traceback:
            yield from block(own_frames(event.traceback), 4, "faint")
