"""`relay-actors show`: show an agent's timeline, descendants and usage."""

from collections import deque
from collections.abc import Iterator

import click
import msgspec

from relay_actors import AgentBlocked, AgentExitedEvent, Event, Relay, SavedState, Status, Usage

from ..common.operator import operator_command
from ..display.events import event_lines, own_frames, subject_of
from ..display.lines import SafeLine, block, paint, table
from ..display.output import Output
from ..display.statuses import state, waits
from ..display.tree import Tree
from ..display.wording import age, count, cut, pretty, spent, stamp

_BRIEF_STATE = 1000


@operator_command("show", "show lead-17", "show lead-17 --children --full --last 0")
@click.argument("name")
@click.option("-n", "--last", type=click.IntRange(0), default=40, show_default=True, help="Events, or 0 for all.")
@click.option("--children", is_flag=True, help="Weave its descendants' events into the timeline.")
@click.option("--full", is_flag=True, help="Whole payloads, ids, every traceback, and a model's streamed pieces.")
async def command(relay: Relay, out: Output, name: str, last: int, children: bool, full: bool) -> None:
    """Show an agent: its state and usage, the tree of its descendants, and its timeline.

    It reads the whole log, counts up to 10,000 descendants, and draws 50, the failed and the blocked first. With
    --json it is one object: the `Status`, with `children`, `more_children`, `events` and `earlier_events`, a count.
    """
    agent = await relay.attach(name)
    tree = await Tree.read(relay, await agent.status())
    saved = await relay.saved_state(name) if name.startswith(f"{agent.kind}/") else None
    events, total = deque[Event](maxlen=last or None), 0
    async for event in agent.events(follow=False, children=children):
        if full or not event.type.endswith(".delta"):
            events.append(event)
            total += 1
    record = tree.record() | {
        "saved_state": saved,
        "events": [msgspec.Raw(event.to_json()) for event in events],
        "earlier_events": total - len(events),
    }
    branches = ["", paint(f"Tree: {tree.summary()}", "strong"), *table([""] * 5, tree.rows())] if tree.counts else []
    timeline = _timeline(name, list(events), total, children, full)
    out.show(record, *_facts(tree.root), *(_saved_state(saved, full) if saved else ()), *branches, "", *timeline)


def _facts(status: Status) -> list[SafeLine]:
    facts = {
        "Agent": paint(status.name, "strong"),
        "Kind": status.kind,
        "Tenant": status.tenant,
        "Labels": ", ".join(f"{key}={value}" for key, value in status.labels.items()),
        "Priority": None if status.priority == "normal" else status.priority,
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


def _saved_state(saved: SavedState, full: bool) -> list[str]:
    title = "Its state" if saved.current else f"Its state as of {stamp(saved.at)}, without the events since"
    return ["", paint(title, "strong"), *block(cut(pretty(saved.data), None if full else _BRIEF_STATE), 2)]


def _usage(usage: Usage) -> str:
    if not usage.tokens:
        return spent(usage) or "nothing spent"
    cached = f", {usage.cached_tokens:,} of them cached" if usage.cached_tokens else ""
    reasoning = f", {usage.reasoning_tokens:,} of them reasoning" if usage.reasoning_tokens else ""
    return f"{spent(usage)} ({usage.input_tokens:,} in{cached}; {usage.output_tokens:,} out{reasoning})"


def _timeline(name: str, events: list[Event], total: int, named: bool, full: bool) -> Iterator[SafeLine]:
    partial = f": the last {len(events)} of {count(total, 'event')}; --last 0 shows all" if total > len(events) else ""
    yield paint("Timeline" + partial, "strong")
    width = max((len(subject_of(event)) for event in events), default=0) if named else None
    for event in events:
        yield from event_lines(event, full=full, subject_width=width)
        if not full and isinstance(event, AgentExitedEvent | AgentBlocked) and event.agent == name and event.traceback:
            yield from block(own_frames(event.traceback), 4, "faint")
