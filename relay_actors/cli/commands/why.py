"""`relay-actors why`: say what an agent waits for, and what to do next."""

from collections.abc import Iterator

import click

from relay_actors import Relay

from ..common.operator import operator_command
from ..diagnosis.agents import explain
from ..diagnosis.results import Reason
from ..display.lines import SafeLine, block, line, paint
from ..display.output import Output


@operator_command("why", "why lead-17")
@click.argument("name")
async def command(relay: Relay, out: Output, name: str) -> None:
    """Say what an agent is waiting for, and what to do next.

    That may be a timer, a call, a person, a message, a permit, a worker, or code that fits its log. If it is another
    agent, this goes on to say what that one waits for.

    It follows up to 25 agents, and an agent reports at most 16 waits at once.

    With --json, each line is a reason: `agent`, `depth`, `type`, `subject`, `summary`, `detail`, `until`, `advice`,
    `command`, and `stuck`, which is true if only a person can move it on.
    """
    reasons = await explain(relay, name)
    out.show_all(reasons, (each for reason in reasons for each in _lines(reason)))


def _lines(reason: Reason) -> Iterator[SafeLine]:
    indent = 2 * reason.depth
    summary = paint(reason.summary, "warn" if reason.stuck else "plain")
    yield line(" " * indent, paint(reason.agent, "strong"), " ", summary)
    if reason.detail:
        yield from block(reason.detail, indent + 4)
    if reason.advice:
        yield from block(reason.advice, indent + 2)
    if reason.command:
        yield from block(reason.command, indent + 4, "command")
