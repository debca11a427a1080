"""`relay-actors tail`: follow the events of all actions and agents."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from datetime import datetime
from fnmatch import fnmatchcase

import click
import msgspec

from relay_actors import ActionEvent, AgentEvent, Event, MessageCreated, NotFound, Relay

from ..common.arguments import ago
from ..common.operator import operator_command
from ..common.options import mark_filters
from ..display.events import event_lines, subject_of
from ..display.output import Output, while_read

_NARROWEST, _WIDEST = 16, 40


@operator_command("tail", "tail", "tail action.failed --since 1h --no-follow --full", "tail 'agent.*' --agent 'lead-*'")
@click.argument("selector", default="*", metavar="[SELECTOR]")
@click.option("--agent", metavar="PATTERN", help="Only this agent's events, calls and messages. May hold * and ?.")
@click.option("--kind", metavar="KIND", help="Likewise, for all agents of a kind.")
@click.option("--action", metavar="PATTERN", help="Only this action's calls. May hold * and ?.")
@mark_filters
@click.option("--since", type=ago, metavar="WHEN", help="Begin then: 10m, or a date and time. Without it, begin now.")
@click.option("--after", metavar="CURSOR", help="Begin after an event's cursor, from --json, or at `oldest`.")
@click.option("--follow/--no-follow", default=True, help="Wait for new events, or end at the present.")
@click.option("-n", "--limit", type=click.IntRange(1), metavar="N", help="End after N events.")
@click.option("--full", is_flag=True, help="Whole payloads, calls' ids, and tracebacks.")
async def command(
    relay: Relay,
    out: Output,
    selector: str,
    tenant: str | None,
    labels: dict[str, str],
    since: datetime | None,
    after: str | None,
    follow: bool,
    limit: int | None,
    full: bool,
    **filters: str | None,
) -> None:
    """Follow the events of all actions and agents, until Ctrl-C.

    SELECTOR is a type, such as action.failed, or a family, such as 'agent.*'. An agent's steps are not on this feed:
    `show` has them.
    """
    if since is not None and after is not None:
        raise click.UsageError("give --since or --after, not both.")
    start = since or after
    if start is None:
        start = await relay.cursor() if follow else "oldest"
    events = (relay if tenant is None else relay.for_tenant(tenant)).events(selector, start, follow=follow)
    if option := await _meant_for(relay, selector):
        out.remark(f"SELECTOR is a type of event. For the {option} of that name, pass --{option} {selector}.")
    if follow:
        out.remark(f"Following {selector} in the namespace {relay.namespace}. Ctrl-C ends it.")
    matching = (
        event async for event in events if _concerns(event, **filters) and labels.items() <= event.labels.items()
    )
    async with aclosing(events):
        await while_read(_write(out, matching, limit, full))


async def _meant_for(relay: Relay, selector: str) -> str | None:
    """An app may give its own events any type, so a name in its place is no error, and would just match nothing."""
    catalog = await relay.catalog()
    if selector in catalog.actions:
        return "action"
    with suppress(NotFound):
        await relay.attach(selector)
        return "agent"
    return "kind" if selector in catalog.agents else None


async def _write(out: Output, events: AsyncGenerator[Event], limit: int | None, full: bool) -> None:
    width, written = _NARROWEST, 0
    async for event in events:
        width = min(max(width, len(subject_of(event))), _WIDEST)
        if out.json:
            out.show(msgspec.Raw(event.to_json()))
        else:
            out.show(None, *event_lines(event, full=full, subject_width=width))
        if (written := written + 1) == limit:
            return
    if not written:
        out.remark("No events match.")


def _concerns(event: Event, agent: str | None, kind: str | None, action: str | None) -> bool:
    names: list[str] = []
    its_kind = its_action = None
    match event:
        case AgentEvent():
            names, its_kind = [event.agent], event.kind
        case ActionEvent():
            names, its_kind, its_action = [event.caller.name], event.caller.kind, event.action
        case MessageCreated():
            names, its_kind = [event.to, event.sender.name], event.sender.kind
    return (
        (agent is None or any(fnmatchcase(name, agent) for name in names))
        and kind in (None, its_kind)
        and (action is None or (its_action is not None and fnmatchcase(its_action, action)))
    )
