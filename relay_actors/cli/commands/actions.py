"""`relay-actors actions`: list the actions and kinds of agent, and their schemas."""

from collections.abc import Iterator
from typing import Any

import click
from msgspec.structs import asdict

from relay_actors import Catalog, Overview, Relay

from ..common.exits import CommandError
from ..common.operator import operator_command
from ..display.lines import SafeLine, block, line, paint, table
from ..display.output import Output
from ..display.wording import alternatives, cut, pretty

CatalogRow = dict[str, Any]


@operator_command("actions", "actions", "actions scoring.submit")
@click.argument("name", required=False)
async def command(relay: Relay, out: Output, name: str | None) -> None:
    """List the actions and kinds of agent that workers have announced. With NAME, show that one's schemas."""
    entries = list(_entries(await relay.catalog(), await relay.overview()))
    if name is not None:
        names = [entry["name"] for entry in entries]
        if not (named := [entry for entry in entries if entry["name"] == name]):
            raise CommandError(f"there is no action or kind {name!r}. {alternatives(name, names)}")
        out.show_all(named, [each for entry in named for each in _details(entry)])
    elif entries:
        header = ["NAME", "TYPE", "WORKERS", "WAITING", "RUNNING", "DESCRIPTION"]
        out.show_all(entries, table(header, map(_row, entries), numbers=header[2:5]))
    else:
        out.remark("No worker has announced anything yet.")


def _entries(catalog: Catalog, overview: Overview) -> Iterator[CatalogRow]:
    queues = {(queue.type, queue.name): queue for queue in overview.queues}

    def load(family: Any, name: str) -> CatalogRow:
        return {field: getattr(queues.get((family, name)), field, 0) for field in ("workers", "waiting", "running")}

    for name, action in sorted(catalog.actions.items()):
        yield {"type": "action", **asdict(action), **load("action", name)}
    for actor, actions in sorted(catalog.actors.items()):
        for _, action in sorted(actions.items()):
            yield {"type": "actor", **asdict(action), **load("agent", actor)}
    for kind, agent in sorted(catalog.agents.items()):
        schemas = {"input": agent.input, "result": agent.result}
        yield {"type": "agent", "name": kind, "description": agent.description, **schemas, **load("agent", kind)}


def _row(entry: CatalogRow) -> list[object]:
    workers = paint(entry["workers"], "plain" if entry["workers"] else "bad")
    summary = cut(entry["description"].partition("\n")[0], 70)
    return [entry["name"], entry["type"], workers, entry["waiting"], entry["running"], summary]


def _details(entry: CatalogRow) -> Iterator[SafeLine]:
    load = f"workers {entry['workers']}, waiting {entry['waiting']}, running {entry['running']}"
    yield line(paint(entry["name"], "strong"), f" ({entry['type']}): {load}")
    if entry["description"]:
        yield from block(entry["description"], 2)
    if entry.get("callers") is not None:
        allowed = [*entry["callers"], *(f"agents of the kind {kind}" for kind in entry["kinds"] or ())]
        yield line("Available to: ", ", ".join(allowed) or "nobody")
    for schema in ("input", "output", "result"):
        if schema in entry:
            yield line(f"{schema.title()}:")
            yield from block(pretty(entry[schema]), 2)
