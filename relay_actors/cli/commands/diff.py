"""`relay-actors diff`: compare two runs."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

import click
import msgspec

from relay_actors import AgentEvent, AgentExitedEvent, AgentResult, Event, Relay, Status

from ..common.operator import operator_command
from ..common.paging import every
from ..diagnosis.differences import Difference, first_difference
from ..display.events import event_lines, fault
from ..display.lines import SafeLine, line, paint, table
from ..display.output import Output
from ..display.statuses import state
from ..display.wording import count, cut, payload, span, spent

_CELL = 50


@dataclass
class _Run:
    status: Status
    events: list[Event]

    @property
    def result(self) -> AgentResult | None:
        return next((each for each in self.events if isinstance(each, AgentResult) and each.final), None)

    @property
    def error(self) -> str | None:
        exits = (each for each in self.events if isinstance(each, AgentExitedEvent))
        return next((fault(each.error_type, each.error) for each in exits), None) or None

    @property
    def seconds(self) -> float:
        return (self.status.last_activity_at - self.status.spawned_at).total_seconds()

    def steps(self, kept: bool) -> int:
        return sum(isinstance(e, AgentEvent) and e.type.startswith("step.") and e.kept == kept for e in self.events)

    def record(self) -> dict[str, object]:
        outcome = {"result": self.result and self.result.data, "error": self.error, "seconds": self.seconds}
        return asdict(self.status) | outcome | {"steps_run": self.steps(False), "steps_kept": self.steps(True)}

    def column(self) -> dict[str, str]:
        return {
            "Agent": paint(self.status.name, "strong"),
            "State": state(self.status),
            "Result": payload(self.result.data, _CELL) if self.result else "",
            "Error": cut(self.error or "", _CELL),
            "Time": span(self.seconds),
            "Steps": f"{self.steps(False):,} run" + (f", {kept:,} kept" if (kept := self.steps(True)) else ""),
            "Usage": spent(self.status.usage) or "nothing spent",
        }


@operator_command("diff", "diff lead-17 lead-17-new-prompt")
@click.argument("names", nargs=2, metavar="A B")
@click.option("--full", is_flag=True, help="Whole payloads where they differ.")
async def command(relay: Relay, out: Output, names: tuple[str, str], full: bool) -> None:
    """Say where two agents' runs first differ, and set their outcomes, time and usage side by side."""
    runs, children = [], dict[str, str]()
    for name in names:
        agent = await relay.attach(name)
        events: list[Event] = [event async for event in agent.events(follow=False) if not event.type.endswith(".delta")]
        runs.append(_Run(await agent.status(), events))
        children |= {child.name: child.generation async for child in every(relay.agents, parent=name)}
    a, b = runs
    found = first_difference(a.events, b.events, children)
    difference = found and {"same": found.same, "a": _as_json(found.first), "b": _as_json(found.second)}
    left, right = a.column(), b.column()
    rows = [(paint(label, "faint"), left[label], right[label]) for label in left if left[label] or right[label]]
    record = {"difference": difference, "a": a.record(), "b": b.record()}
    out.show(record, *_lines(found, names, full), "", *table([""] * 3, rows))


def _as_json(event: Event | None) -> msgspec.Raw | None:
    return msgspec.Raw(event.to_json()) if event else None


def _lines(found: Difference | None, names: tuple[str, str], full: bool) -> Iterator[SafeLine]:
    if found is None:
        yield line("They do not differ.")
        return
    yield line(f"They first differ after {count(found.same, 'record')} in common:")
    for name, event in zip(names, (found.first, found.second), strict=True):
        lines = event_lines(event, full=full, subject_width=max(map(len, names))) if event else []
        yield from (line("  ", each) for each in lines or [line(name, " has nothing there")])
