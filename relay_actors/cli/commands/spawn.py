"""`relay-actors spawn`: start an agent, and print its name."""

from typing import Any

import click

from relay_actors import Agent, Relay

from ..common.apps import find_kind
from ..common.arguments import or_stdin, read_argument
from ..common.exits import CommandError
from ..common.operator import operator_command
from ..common.options import cap_options, mark_options, with_budget
from ..common.waiting import await_agent, timeout_option
from ..display.output import Output


@operator_command("spawn", """spawn scorer '{"company": "Acme"}' --name lead-17""", "spawn scorer - --wait < lead.json")
@click.argument("kind")
@click.argument("input", required=False, callback=or_stdin)
@click.option("--name", metavar="NAME", help="The agent's name. Without it, one is made.")
@click.option(
    "--if-exists",
    type=click.Choice(["attach", "replace", "retry"]),
    default="attach",
    show_default=True,
    help="What to do if that name is taken.",
)
@click.option(
    "--on-failure", type=click.Choice(["exit", "block"]), help="With block, a failure waits for resume or release."
)
@mark_options
@cap_options
@click.option("--wait", is_flag=True, help="Wait, and print the final result in place of the name.")
@timeout_option
async def command(
    relay: Relay, out: Output, kind: str, input: str | None, wait: bool, timeout: float | None, **options: Any
) -> int:
    """Start an agent, and print its name. INPUT is JSON, text, or - for stdin."""
    if timeout is not None and not wait:
        raise click.UsageError("--timeout needs --wait. To end the agent after a time, use --deadline.")
    catalog = await relay.catalog()
    if kind not in catalog.agents and any(kind in actions for actions in (catalog.actions, *catalog.actors.values())):
        raise CommandError(f"{kind} is an action, not a kind of agent. Use call.")
    schema = find_kind(kind, catalog.agents).input
    # By a bare name, bad input would be accepted here and fail later, out of sight.
    checked: Agent[Any, Any] = Agent(kind, input=schema)
    if options["on_failure"] is None:
        del options["on_failure"]
    agent = await relay.spawn(checked, read_argument(input, schema), **with_budget(**options))
    if not agent.created:
        out.remark(f"{agent.name} exists already with this input, so nothing was started.")
    if wait:
        return await await_agent(relay, out, agent, "result", timeout)
    out.show({"agent": agent.name, "kind": kind, "generation": agent.generation, "created": agent.created}, agent.name)
    return 0
