"""`relay-actors fork`: start a new agent from a place in another's log."""

import click

from relay_actors import Relay

from ..common.arguments import or_stdin, read_argument
from ..common.operator import operator_command
from ..common.options import budget_options, label_option, with_budget
from ..common.waiting import await_agent, timeout_option
from ..display.output import Output


@operator_command("fork", "fork lead-17 --at draft --name lead-17-b", "fork lead-17 --at score --outcome 90 --wait")
@click.argument("source")
@click.option("--at", required=True, metavar="PLACE", help="An operation's name, or the id of an event of its log.")
@click.option("--name", metavar="NAME", help="The new agent's name. Without it, one is made.")
@click.option("--outcome", metavar="VALUE", callback=or_stdin, help="Give this to that operation, which does not run.")
@label_option("Beside the source's labels. May be repeated.")
@budget_options
@click.option("--wait", is_flag=True, help="Wait, and print the final result in place of the name.")
@timeout_option
async def command(
    relay: Relay,
    out: Output,
    source: str,
    at: str,
    name: str | None,
    outcome: str | None,
    labels: dict[str, str],
    max_tokens: int | None,
    max_usd: float | None,
    on_exceeded: str | None,
    wait: bool,
    timeout: float | None,
) -> int:
    """Start an agent that keeps what SOURCE did before a place, and goes on from there on today's code.

    Prints its name. SOURCE is not touched. VALUE is JSON, text, or - for stdin.
    """
    if timeout is not None and not wait:
        raise click.UsageError("--timeout needs --wait.")
    given = {} if outcome is None else {"outcome": read_argument(outcome)}
    agent = await relay.fork(
        source, at, **with_budget(max_tokens, max_usd, on_exceeded, name=name, labels=labels, **given)
    )
    if not agent.created:
        out.remark(f"{agent.name} is that fork already, so nothing was started.")
    if wait:
        return await await_agent(relay, out, agent, "result", timeout)
    record = {"agent": agent.name, "kind": agent.kind, "generation": agent.generation, "created": agent.created}
    out.show(record | {"forked_from": source}, agent.name)
    return 0
