"""The options that cap a generation of an agent, which `spawn` and `retry` share."""

import click

from relay_actors import Budget

from ..arguments import duration
from ..options import F


def cap_options(function: F) -> F:
    """Adds the options passed as `deadline`, `max_tokens` and `max_usd`."""
    deadline = click.option("--deadline", type=duration, help="End the agent after this long.")
    tokens = click.option("--max-tokens", type=click.IntRange(0), metavar="N", help="Its budget in tokens.")
    usd = click.option("--max-usd", type=click.FloatRange(0), metavar="USD", help="Its budget in dollars.")
    return deadline(tokens(usd(function)))


def budget_of(tokens: int | None, usd: float | None) -> Budget | None:
    return None if tokens is None and usd is None else Budget(tokens=tokens, usd=usd)
