"""`relay-actors limits`: list limits, or change their numbers."""

from typing import Any

import click

from relay_actors import LimitInfo, Relay

from ..common.operator import ListsByDefault, operator_command
from ..display.lines import table
from ..display.output import Output


@operator_command("list", "limits")
async def _list(relay: Relay, out: Output) -> None:
    """List them, with what holds and awaits each. This is what `limits` alone does."""
    _show(out, await relay.limits())


@operator_command("set", "limits set tickets --tenant acme --concurrency 20", "limits set tickets")
@click.argument("name")
@click.option("--tenant", metavar="NAME", help="Only for this tenant.")
@click.option("--concurrency", type=click.IntRange(0), metavar="N", help="How many may run at once. 0 holds new work.")
@click.option("--rate", metavar="RATE", help="How many may start in a time, as in 100/min.")
@click.option("--tokens", metavar="RATE", help="How many tokens may be used in a time, as in 2M/min.")
async def _set(relay: Relay, out: Output, name: str, **numbers: Any) -> None:
    """Replace a limit's stored numbers, on every worker. A number that is left out is the code's again."""
    await relay.set_limit(name, **numbers)
    _show(out, [each for each in await relay.limits() if each.name == name])


def _show(out: Output, limits: list[LimitInfo]) -> None:
    if not limits:
        out.remark("No worker has announced or used a limit.")
        return
    titles = ["NAME", "TENANT", "CONCURRENCY", "RATE", "TOKENS", "FROM", "HELD", "QUEUED"]
    out.show_all(limits, table(titles, [_row(each) for each in limits], numbers=["CONCURRENCY", "HELD", "QUEUED"]))


def _row(limit: LimitInfo) -> tuple[str, ...]:
    whose = limit.tenant or ("each" if limit.per_tenant else "all")
    concurrency = "" if limit.concurrency is None else str(limit.concurrency)
    use = str(sum(limit.permits.values())), str(limit.queued)
    tokens = f"{limit.tokens_used:,} of {limit.tokens}" if limit.tokens else ""
    return limit.name, whose, concurrency, limit.rate or "", tokens, "set" if limit.is_set else "code", *use


command = ListsByDefault(
    "limits",
    commands=[_list, _set],
    help="List limits, or change their numbers while workers run.",
    epilog="\b\nExamples:\n  relay-actors limits\n  relay-actors limits set tickets --tenant acme --concurrency 20",
)
