"""`relay-actors schedules`: list, set, pause or remove schedules."""

from typing import Any

import click

from relay_actors import NotFound, Relay, ScheduleInfo

from ..common.arguments import duration, or_stdin, read_argument
from ..common.operator import Done, ListsByDefault, for_each, operator_command
from ..common.options import mark_options
from ..display.lines import table
from ..display.output import Output
from ..display.wording import stamp

_names = click.argument("names", nargs=-1, required=True, metavar="NAME...")


@operator_command("list", "schedules", "schedules --json")
async def _list(relay: Relay, out: Output) -> None:
    """List them. This is what `schedules` alone does."""
    if not (schedules := await relay.schedules()):
        out.remark("No schedules.")
        return
    titles = ["NAME", "WHEN", "ZONE", "TARGET", "LAST", "NEXT", "WAITING", "SKIPPED"]
    out.show_all(schedules, table(titles, [_row(each) for each in schedules], numbers=["WAITING", "SKIPPED"]))


def _row(each: ScheduleInfo) -> tuple[str, ...]:
    last = stamp(each.last_tick) + ", running" * each.running if each.last_tick else "never"
    coming = stamp(each.next_tick) if each.next_tick else "paused"
    return each.name, each.when, each.timezone, each.target, last, coming, str(each.waiting), str(each.skipped)


@operator_command(
    "set", """schedules set digest '0 9 * * mon-fri' digest '{"team": "sales"}' --timezone Europe/Paris"""
)
@click.argument("name")
@click.argument("when")
@click.argument("target")
@click.argument("input", required=False, callback=or_stdin)
@click.option("--timezone", default="UTC", show_default=True, metavar="ZONE", help="The zone that WHEN is in.")
@click.option(
    "--overlap",
    type=click.Choice(["skip", "queue", "allow"]),
    default="skip",
    show_default=True,
    help="What a tick does while the last run goes on.",
)
@click.option(
    "--catch-up", type=duration, help="After downtime, fire every tick of this time, and not only the latest."
)
@click.option("--paused/--unpaused", default=None, help="With neither, it stays as it is.")
@mark_options
async def _set(relay: Relay, out: Output, name: str, when: str, target: str, input: str | None, **options: Any) -> None:
    """Create or update one. WHEN is a cron expression, and TARGET an action or a kind of agent."""
    catalog = await relay.catalog()
    described = catalog.actions.get(target) or catalog.agents.get(target)
    await relay.schedule(name, when, target, read_argument(input, described and described.input), **options)
    for each in await relay.schedules():
        if each.name == name:
            out.show(each, f"{name} fires next at {stamp(each.next_tick)}." if each.next_tick else f"{name} is paused.")


@operator_command("pause", "schedules pause digest")
@_names
async def _pause(relay: Relay, out: Output, names: tuple[str, ...]) -> int:
    """Fire no more of their ticks, until `resume`."""

    async def pause(name: str) -> Done:
        await relay.schedule(name, paused=True)
        return {}, f"Paused {name}."

    return await for_each(out, "name", names, pause)


@operator_command("resume", "schedules resume digest")
@_names
async def _resume(relay: Relay, out: Output, names: tuple[str, ...]) -> int:
    """Let paused ones go on, from their next ticks."""

    async def resume(name: str) -> Done:
        await relay.schedule(name, paused=False)
        return {}, f"Resumed {name}."

    return await for_each(out, "name", names, resume)


@operator_command("remove", "schedules remove digest")
@_names
async def _remove(relay: Relay, out: Output, names: tuple[str, ...]) -> int:
    """Delete them. Their runs go on."""
    declared = {name for worker in (await relay.overview()).workers for name in worker.schedules}

    async def remove(name: str) -> Done:
        if not await relay.unschedule(name):
            raise NotFound(f"there is no schedule named {name!r}")
        return {}, f"Removed {name}." + " An app declares it, so its next worker will put it back." * (name in declared)

    return await for_each(out, "name", names, remove)


command = ListsByDefault(
    "schedules",
    commands=[_list, _set, _pause, _resume, _remove],
    help="List, set, pause or remove schedules.",
    epilog="\b\nExamples:\n  relay-actors schedules\n  relay-actors schedules set digest '0 9 * * mon-fri' digest",
)
