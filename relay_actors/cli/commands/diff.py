"""`relay-actors diff`: compare two runs."""

from collections.abc import Iterator

import click

from relay_actors import Relay
from relay_actors.protocols.differences import Difference, Run, compare

from ..common.operator import operator_command
from ..display.events import event_lines
from ..display.lines import SafeLine, line, paint, table
from ..display.output import Output
from ..display.statuses import state
from ..display.wording import count, cut, payload, span, spent

_CELL = 50


@operator_command("diff", "diff lead-17 lead-17-new-prompt")
@click.argument("names", nargs=2, metavar="A B")
@click.option("--full", is_flag=True, help="Whole payloads where they differ.")
async def command(relay: Relay, out: Output, names: tuple[str, str], full: bool) -> None:
    """Say where two agents' runs first differ, and set their outcomes, time and usage side by side.

    It compares inputs, operations, messages, emitted events, results and exits. It passes over progress, spending, the
    values of `ctx.now()` and `ctx.uuid()`, children's names, and the order in which different operations ended. Of a
    message sent or a child's input, it sees only the first 200 bytes. It reads both logs whole, and exits with 0
    whether or not they differ. `--full` cuts no payload of the two records.

    With `--json` it is one object. `a` and `b` are each a `Status` with `result`, `error`, `seconds`, `steps_run` and
    `steps_kept`. `difference` is null, or has the events `a` and `b`, and `same`, the count of records before them.
    """
    comparison = await compare(relay, *names)
    left, right = _column(comparison.a), _column(comparison.b)
    rows = [(paint(label, "faint"), left[label], right[label]) for label in left if left[label] or right[label]]
    out.show(comparison.record(), *_lines(comparison.difference, names, full), "", *table([""] * 3, rows))


def _column(run: Run) -> dict[str, str]:
    return {
        "Agent": paint(run.status.name, "strong"),
        "State": state(run.status),
        "Result": payload(run.result.data, _CELL) if run.result else "",
        "Error": cut(run.error or "", _CELL),
        "Time": span(run.seconds),
        "Steps": f"{run.steps(False):,} run" + (f", {kept:,} kept" if (kept := run.steps(True)) else ""),
        "Usage": spent(run.status.usage) or "nothing spent",
    }


def _lines(found: Difference | None, names: tuple[str, str], full: bool) -> Iterator[SafeLine]:
    if found is None:
        yield line("They do not differ.")
        return
    yield line(f"They first differ after {count(found.same, 'record')} in common:")
    for name, event in zip(names, (found.first, found.second), strict=True):
        lines = event_lines(event, full=full, subject_width=max(map(len, names))) if event else []
        yield from (line("  ", each) for each in lines or [line(name, " has nothing there")])
