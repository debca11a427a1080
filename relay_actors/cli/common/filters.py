"""The options that choose agents, for `ps` and `check`."""

from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import get_args

import click

from relay_actors import Cause, State, Status

from .arguments import ago
from .options import F, mark_filters

# The blocked need a person, and come first, so that a limit hides them last.
LIVING = sorted((each for each in get_args(State) if each != "exited"), key=lambda each: each != "blocked")
CAUSES = get_args(Cause)


def filter_options(function: F) -> F:
    """Adds what is passed as `pattern`, `states` and `exited_too`, and options that are filters of `Relay.agents`."""
    pattern = click.argument("pattern", default="*", metavar="[PATTERN]")
    kind = click.option("--kind", metavar="KIND", help="Only agents of this kind.")
    parent = click.option("--parent", metavar="NAME", help="Only this agent's children.")
    states = click.option(
        "--state",
        "states",
        type=click.Choice([*LIVING, "exited", *CAUSES]),
        multiple=True,
        metavar="STATE",
        help=f"Only {', '.join(LIVING)} or exited; or a cause: {', '.join(CAUSES)}. May be repeated.",
    )
    exited_too = click.option("-a", "--all", "exited_too", is_flag=True, help="Include those that have exited.")
    since = click.option("--since", type=ago, metavar="WHEN", help="Only those spawned since: 2h, or a date and time.")
    until = click.option("--until", type=ago, metavar="WHEN", help="Only those spawned before then.")
    return pattern(kind(parent(mark_filters(since(until(states(exited_too(function))))))))


def wanted_states(states: Collection[str], exited_too: bool) -> set[str]:
    return set(states or LIVING) | ({"exited"} if exited_too else set())


def fits(status: Status, pattern: str, wanted: set[str]) -> bool:
    return bool(wanted & {status.state, status.cause}) and fnmatchcase(status.name, pattern)
