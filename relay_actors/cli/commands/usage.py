"""`relay-actors usage`: what agents have spent."""

from typing import Any

import click

from relay_actors import Relay, Usage

from ..common.arguments import ago
from ..common.operator import operator_command
from ..common.options import mark_filters
from ..display.lines import table
from ..display.output import Output

_AMOUNTS = ("INPUT", "CACHED", "OUTPUT", "USD")


@operator_command("usage", "usage --by tenant --by day --since 30d", "usage --by customer --tenant acme --json")
@click.option("--by", multiple=True, metavar="KEY", help="tenant, kind, model, day or a label's key. May be repeated.")
@click.option("--kind", metavar="KIND", help="Only agents of this kind.")
@mark_filters
@click.option("--since", type=ago, metavar="WHEN", help="Only what was spent since: 30d, or a date and time.")
@click.option("--until", type=ago, metavar="WHEN", help="Only what was spent before then.")
async def command(relay: Relay, out: Output, by: tuple[str, ...], **filters: Any) -> None:
    """Add up the tokens and dollars that agents have spent, living ones included. It needs an archive.

    Days are in UTC. Each agent counts with its own spending, so a child's is under the child's kind.
    """
    if not (totals := await relay.usage(by, **filters)):
        out.remark("Nothing that matches has been spent.")
        return
    keys = list(totals[0].group)
    rows = [[*(each.group[key] or "-" for key in keys), *_amounts(each.usage)] for each in totals]
    if len(totals) > 1:
        rows.append(["total", *[""] * (len(keys) - 1), *_amounts(sum((each.usage for each in totals), Usage()))])
    out.show_all(totals, table([*map(str.upper, keys), *_AMOUNTS], rows, numbers=_AMOUNTS))


def _amounts(usage: Usage) -> list[str]:
    return [f"{usage.input_tokens:,}", f"{usage.cached_tokens:,}", f"{usage.output_tokens:,}", f"{usage.usd:,.4f}"]
