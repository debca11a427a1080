"""`relay-actors wait`: wait for an agent or a call."""

import click

from relay_actors import Relay

from ..common.operator import operator_command
from ..common.waiting import await_agent, await_call, timeout_option
from ..diagnosis.calls import explain_any_call
from ..diagnosis.results import Reason
from ..display.output import Output


@operator_command("wait", "wait lead-17 --timeout 5m", "wait lead-17 --for idle", "wait --call ID")
@click.argument("name")
@click.option(
    "--for",
    "what",
    type=click.Choice(["result", "exit", "idle", "ready"]),
    help="Its final result (the default), its exit, its having nothing to do, or its start on a worker.",
)
@click.option("--call", "is_call", is_flag=True, help="NAME is a call's id. Print its output.")
@timeout_option
async def command(relay: Relay, out: Output, name: str, what: str | None, is_call: bool, timeout: float | None) -> int:
    """Wait for an agent's final result, and print it as JSON. Exits with 1 if the agent did not complete.

    With --json, an agent's outcome has `agent`, `ok` and the fields of `Result` or `Exited`. If the work needs a
    worker or an answer to go on, that is said on stderr.
    """
    if not is_call:
        return await await_agent(relay, out, await relay.attach(name), what or "result", timeout)
    if what:
        raise click.UsageError("--for is for agents, so it cannot go with --call.")

    async def diagnose() -> list[Reason]:
        return explain_any_call(await relay.overview())

    return await await_call(out, relay.invocation(name), timeout, diagnose)
