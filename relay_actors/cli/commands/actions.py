"""`relay-actors actions`"""

from collections.abc import Iterator
from typing import Any

import click
from msgspec.structs import asdict

from relay_actors import Catalog, Overview, Relay

from ..common.exits import Failure
from ..common.operator import operator_command
from ..display.lines import Line, block, line, paint, table
from ..display.output import Output
from ..display.wording import alternatives, cut, pretty

Offer = dict[str, Any]


@operator_command("actions", "actions", "actions scoring.submit")
@click.argument("name", required=False)
async def command(relay: Relay, out: Output, name: str | None) -> None:
    """List the actions and kinds of agent that workers have announced. With NAME, show that one's schemas."""
    offers = list(_offers(await relay.catalog(), await relay.overview()))
    if name is not None:
        if not (named := [offer for offer in offers if offer["name"] == name]):
            raise Failure(f"there is no action or kind {name!r}. {alternatives(name, (o['name'] for o in offers))}")
        out.show_all(named, [each for offer in named for each in _details(offer)])
    elif offers:
        header = ["NAME", "TYPE", "WORKERS", "WAITING", "RUNNING", "DESCRIPTION"]
        out.show_all(offers, table(header, map(_row, offers), numbers=header[2:5]))
    else:
        out.remark("No worker has announced anything yet.")


def _offers(catalog: Catalog, overview: Overview) -> Iterator[Offer]:
    queues = {(queue.type, queue.name): queue for queue in overview.queues}

    def load(family: Any, name: str) -> Offer:
        return {field: getattr(queues.get((family, name)), field, 0) for field in ("workers", "waiting", "running")}

    for name, action in sorted(catalog.actions.items()):
        yield {"type": "action", **asdict(action), **load("action", name)}
    for actor, actions in sorted(catalog.actors.items()):
        for _, action in sorted(actions.items()):
            yield {"type": "actor", **asdict(action), **load("agent", actor)}
    for kind, agent in sorted(catalog.agents.items()):
        schemas = {"input": agent.input, "result": agent.result}
        yield {"type": "agent", "name": kind, "description": agent.description, **schemas, **load("agent", kind)}


def _row(offer: Offer) -> list[object]:
    workers = paint(offer["workers"], "plain" if offer["workers"] else "bad")
    summary = cut(offer["description"].partition("\n")[0], 70)
    return [offer["name"], offer["type"], workers, offer["waiting"], offer["running"], summary]


def _details(offer: Offer) -> Iterator[Line]:
    load = f"workers {offer['workers']}, waiting {offer['waiting']}, running {offer['running']}"
    yield line(paint(offer["name"], "strong"), f" ({offer['type']}): {load}")
    if offer["description"]:
        yield from block(offer["description"], 2)
    if offer.get("callers") is not None:
        allowed = [*offer["callers"], *(f"agents of the kind {kind}" for kind in offer["kinds"] or ())]
        yield line("Available to: ", ", ".join(allowed) or "nobody")
    for schema in ("input", "output", "result"):
        if schema in offer:
            yield line(f"{schema.title()}:")
            yield from block(pretty(offer[schema]), 2)
