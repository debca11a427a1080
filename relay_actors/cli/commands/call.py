"""`relay-actors call`: call an action, and print its output."""

from typing import Any

import click

from relay_actors import Action, ActionInfo, ActorAction, Catalog, Relay

from ..common.arguments import duration, or_stdin, read_argument
from ..common.exits import CommandError
from ..common.operator import operator_command
from ..common.options import mark_options
from ..common.waiting import await_call, timeout_option
from ..diagnosis.calls import explain_call
from ..diagnosis.results import Reason
from ..display.output import Output
from ..display.wording import alternatives


@operator_command(
    "call",
    """call scoring.submit '{"points": 82}'""",
    "call account.deposit 5 --key alice",
    "call report --no-wait --delay 1h",
)
@click.argument("action")
@click.argument("input", required=False, callback=or_stdin)
@click.option("--key", metavar="KEY", help="Which stateful actor, if the action is an actor's.")
@click.option("--idempotency-key", metavar="KEY", help="The same key again gives the first call's outcome.")
@click.option("--delay", type=duration, help="Start it this much later.")
@mark_options
@click.option("--no-wait", is_flag=True, help="Print the call's id, for `wait --call`, and end.")
@timeout_option
@click.option("--as", "caller", default="cli", metavar="NAME", help="The caller's name.  [default: cli]")
async def command(
    relay: Relay,
    out: Output,
    action: str,
    input: str | None,
    key: str | None,
    no_wait: bool,
    timeout: float | None,
    **options: Any,
) -> int:
    """Call an action, and print its output as JSON. INPUT is JSON, text, or - for stdin.

    With --json, the outcome has `invocation_id` and `ok`, then `output`; or `code`, `error`, `error_type` and
    `traceback`. When --timeout runs out, it has `"reason": "timeout"`.
    """
    if no_wait and timeout is not None:
        raise click.UsageError("--timeout limits a wait, so it cannot go with --no-wait.")
    actor, info = _find(await relay.catalog(), action, key)
    # By a bare name, bad input would be accepted here and fail later, perhaps out of sight.
    checked: Action[Any, Any] = Action(action, input=info.input)
    if actor is not None and key is not None:
        checked = ActorAction(actor, action.removeprefix(f"{actor}."), input=info.input).key(key)
    call = await relay.invoke(checked, read_argument(input, info.input), **options)
    if no_wait:
        out.show({"invocation_id": call.id, "created": call.created}, call.id)
        return 0

    async def diagnose() -> list[Reason]:
        return [explain_call(await relay.overview(), action, actor)]

    return await await_call(out, call, timeout, diagnose)


def _find(catalog: Catalog, name: str, key: str | None) -> tuple[str | None, ActionInfo]:
    """The action, after its kind of actor if it has one."""
    actors = {action: (actor, info) for actor, actions in catalog.actors.items() for action, info in actions.items()}
    if name in actors:
        if key is None:
            raise CommandError(f"{name} belongs to a stateful actor. Say which one, with --key.")
        return actors[name]
    if name in catalog.actions:
        if key is not None:
            raise CommandError(f"{name} is no stateful actor's, so it takes no --key. Did you mean --idempotency-key?")
        return None, catalog.actions[name]
    if name in catalog.agents:
        raise CommandError(f"{name} is a kind of agent, not an action. Use spawn.")
    raise CommandError(f"there is no action {name!r}. {alternatives(name, [*catalog.actions, *actors])}")
