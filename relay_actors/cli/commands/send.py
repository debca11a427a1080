"""`relay-actors send`: send a message to an agent or a channel."""

import click

from relay_actors import Relay

from ..common.arguments import or_stdin, read_argument
from ..common.operator import operator_command
from ..common.waiting import await_reply, timeout_option
from ..display.output import Output


@operator_command("send", "send lead-17 'Call them first'", """send '#sales' '{"hot": true}'""", "send pal hi --reply")
@click.argument("to")
@click.argument("data", callback=or_stdin)
@click.option("--idempotency-key", metavar="KEY", help="The same key again sends nothing.")
@click.option("--reply", is_flag=True, help="Wait, and print the agent's reply in place of the id.")
@timeout_option
@click.option("--as", "caller", default="cli", metavar="NAME", help="The sender's name.  [default: cli]")
async def command(
    relay: Relay, out: Output, to: str, data: str, idempotency_key: str | None, reply: bool, timeout: float | None
) -> int:
    """Send a message to an agent or a #channel, and print its id. DATA is JSON, text, or - for stdin.

    With --reply and --json, the outcome has `to` and `ok`, then `reply`; or `code` and `error`.
    """
    if timeout is not None and not reply:
        raise click.UsageError("--timeout needs --reply.")
    if reply and (to.startswith("#") or idempotency_key is not None):
        raise click.UsageError("--reply works with one agent, and without --idempotency-key.")
    value = read_argument(data)
    if reply:
        return await await_reply(relay, out, to, value, timeout)
    id = await relay.send(to, value, idempotency_key=idempotency_key)
    out.show({"to": to, "message_id": id}, id)
    return 0
