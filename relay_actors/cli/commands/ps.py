"""`relay-actors ps`: list agents."""

import re
import shlex
from collections.abc import AsyncIterator
from typing import Any

import click

from relay_actors import Relay, Status

from ..common.filters import CAUSES, LIVING, filter_options, fits, wanted_states
from ..common.operator import operator_command
from ..common.paging import every, first
from ..diagnosis.limits import with_limits
from ..display.lines import SafeLine, table
from ..display.output import Output
from ..display.statuses import state, waits
from ..display.wording import age, spent

# Agents move while they are listed. One that wakes after `running` was read is no longer among the parked.
_READ_IN_TURN = (*LIVING, "queued", "running", "exited")


@operator_command("ps", "ps", "ps 'lead-*' --all", "ps --state failed --quiet | xargs -r relay-actors retry --")
@filter_options
@click.option("-n", "--limit", type=click.IntRange(0), metavar="N", help="At most N, or 0 for all.  [default: 100]")
@click.option("-q", "--quiet", is_flag=True, help="Only names, for xargs, and with no limit unless one is given.")
async def command(
    relay: Relay,
    out: Output,
    pattern: str,
    states: tuple[str, ...],
    exited_too: bool,
    limit: int | None,
    quiet: bool,
    **filters: Any,
) -> None:
    """List the living agents, and what each waits for. PATTERN is a name with * and ? in it.

    QUIET is the time since an agent last recorded anything. PATTERN is not matched in Redis, so on a large namespace
    add --kind. The list is read state by state, so an agent that wakes and parks again meanwhile can be missing. With
    --json, each line is a `Status`.
    """
    wanted = wanted_states(states, exited_too)

    async def matching() -> AsyncIterator[Status]:
        seen: set[str] = set()
        for each in _READ_IN_TURN:
            if each in wanted or (each == "exited" and wanted.intersection(CAUSES)):
                async for status in every(relay.agents, status=each, **filters):
                    if fits(status, pattern, wanted) and status.name not in seen:
                        seen.add(status.name)
                        yield status

    found, more = await first((0 if quiet else 100) if limit is None else limit, matching())
    found.sort(key=lambda status: ((*LIVING, "exited").index(status.state), status.spawned_at, status.name))
    if not found:
        out.remark("No agents match." if states or exited_too else "No living agents match. --all adds the exited.")
        return
    found = await with_limits(relay, found)
    out.show_all(found, [out.for_programs(_for_xargs(each.name)) for each in found] if quiet else _table(found))
    if more:
        out.remark(f"There are more than these {len(found)}. Narrow it down, or pass --limit 0.")


def _for_xargs(name: str) -> str:
    """Unquoted, `a b` would reach the next command as the names of two other agents."""
    return shlex.quote(name) if re.search(r"""[\s'"\\]""", name) else name


def _table(found: list[Status]) -> list[SafeLine]:
    header = ["NAME", "KIND", "TENANT", "STATE", "AGE", "QUIET", "SPENT", "FORKED FROM", "WAITING ON"]
    rows = [
        [
            *(each.name, each.kind, each.tenant or "", state(each), age(each.spawned_at), age(each.last_activity_at)),
            *(spent(each.usage), each.forked_from or "", waits(each.waiting_on)),
        ]
        for each in found
    ]
    for title in ("TENANT", "SPENT", "FORKED FROM"):
        column = header.index(title)
        if not any(row[column] for row in rows):
            for row in (header, *rows):
                del row[column]
    return table(header, rows, numbers=("AGE", "QUIET"))
