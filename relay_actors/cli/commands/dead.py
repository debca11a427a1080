"""`relay-actors dead`: list, send again or delete work that was given up."""

from collections.abc import AsyncIterator
from typing import Any

import click

from relay_actors import DeadLetter, NotFound, Relay

from ..common.operator import Done, ListsByDefault, for_each, operator_command
from ..common.options import F, mark_filters
from ..common.paging import every, first
from ..display.events import fault
from ..display.lines import block, paint, table
from ..display.output import Output
from ..display.wording import age, cut, pretty, stamp


def _filter_options(function: F) -> F:
    name = click.option("--name", metavar="NAME", help="Only those of this action, agent or listener.")
    return name(mark_filters(function))


def _choice_options(function: F) -> F:
    ids = click.argument("ids", nargs=-1, metavar="[ID]...")
    everything = click.option("--all", "everything", is_flag=True, help="Every dead letter that passes the filters.")
    return ids(everything(_filter_options(function)))


@operator_command("list", "dead", "dead list --name scoring.submit --json")
@_filter_options
@click.option(
    "-n", "--limit", type=click.IntRange(0), default=100, show_default=True, metavar="N", help="Or 0 for all."
)
async def _list(relay: Relay, out: Output, limit: int, **filters: Any) -> None:
    """List them. This is what `dead` alone does."""
    letters, more = await first(limit, _letters(relay, **filters))
    if not letters:
        out.remark("No dead letters.")
        return
    letters.sort(key=lambda letter: letter.at)
    rows = [
        (each.id, age(each.at), each.type, each.name, each.code, cut(fault(each.error_type, each.error)))
        for each in letters
    ]
    out.show_all(letters, table(["ID", "AGE", "TYPE", "NAME", "CODE", "ERROR"], rows, numbers=["AGE"]))
    if more:
        out.remark(f"There are more than these {limit}. Pass --name, or --limit 0.")


@operator_command("show", "dead show ID")
@click.argument("id")
async def _show(relay: Relay, out: Output, id: str) -> None:
    """Show one, with its payload and traceback."""
    if not (letter := await anext((each async for each in _letters(relay, None) if each.id == id), None)):
        raise NotFound(f"there is no dead letter {id!r}")
    lines = [f"{letter.type} {letter.name}, given up at {stamp(letter.at)}: {letter.code}"]
    for title, text in {
        "Error": fault(letter.error_type, letter.error),
        "Payload": pretty(letter.payload),
        "Traceback": letter.traceback,
    }.items():
        lines += [paint(title, "strong"), *block(text, 2)] if text else []
    out.show(letter, *lines)


@operator_command("redrive", "dead redrive ID", "dead redrive --all --name scoring.submit")
@_choice_options
async def _redrive(relay: Relay, out: Output, ids: tuple[str, ...], everything: bool, **filters: Any) -> int:
    """Send their work again, and delete them."""

    async def redrive(id: str) -> Done:
        call = await relay.redrive(id)
        return {"invocation_id": call and call.id}, f"Sent {id} again{f', as the call {call.id}' if call else ''}."

    return await for_each(out, "id", await _chosen(relay, out, ids, everything, filters), redrive)


@operator_command("discard", "dead discard ID", "dead discard --all --name scoring.submit --yes")
@_choice_options
@click.option("--yes", is_flag=True, help="Confirm --all.")
async def _discard(relay: Relay, out: Output, ids: tuple[str, ...], everything: bool, yes: bool, **filters: Any) -> int:
    """Delete them for good."""
    chosen = await _chosen(relay, out, ids, everything, filters)
    if everything and chosen and not yes:
        raise click.UsageError(f"this would delete {len(chosen):,} for good. Add --yes if you mean it.")

    async def discard(id: str) -> Done:
        if not await relay.discard(id):
            raise NotFound(f"there is no dead letter {id!r}")
        return {}, f"Discarded {id}."

    return await for_each(out, "id", chosen, discard)


def _letters(relay: Relay, name: str | None, **marks: Any) -> AsyncIterator[DeadLetter]:
    return (letter async for letter in every(relay.dead_letters, **marks) if name in (None, letter.name))


async def _chosen(
    relay: Relay, out: Output, ids: tuple[str, ...], everything: bool, filters: dict[str, Any]
) -> list[str]:
    """All are listed before any is sent, so work that dies again is not sent again."""
    if bool(ids) == everything or (ids and any(filters.values())):
        raise click.UsageError("give either ids, or --all with or without --name, --tenant and --label.")
    if not (chosen := list(ids) or [letter.id async for letter in _letters(relay, **filters)]):
        out.remark("No dead letters.")
    return chosen


command = ListsByDefault(
    "dead",
    commands=[_list, _show, _redrive, _discard],
    help="List, send again or delete dead letters: work that was given up.",
    epilog="\b\nExamples:\n  relay-actors dead\n  relay-actors dead redrive --all --name scoring.submit",
)
