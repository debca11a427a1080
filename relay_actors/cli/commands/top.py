"""`relay-actors top`: watch workers, queues, listeners and throughput."""

import asyncio
import sys
from collections.abc import AsyncIterator

import click
from rich.console import Console
from rich.live import Live
from rich.text import Text

from relay_actors import Overview, Relay

from ..common.arguments import duration
from ..common.operator import operator_command
from ..display.output import Output, while_read
from ..display.overview import overview_lines

_INTERVAL, _SHORTEST = 2.0, 0.1


@operator_command("top", "top", "top --once", "top --json --interval 10s")
@click.option("--interval", type=duration, help="Refresh this often, even when not on a terminal.  [default: 2s]")
@click.option("--once", is_flag=True, help="Print once and end, as it does by itself in a pipe or with --json.")
async def command(relay: Relay, out: Output, interval: float | None, once: bool) -> None:
    """Watch workers, queues, listeners and throughput, until Ctrl-C.

    With --json, each line is `relay.overview()`.
    """
    on_screen = sys.stdout.isatty() and not out.json
    overviews = _overviews(relay, max(_SHORTEST, _INTERVAL if interval is None else interval))
    if once or (interval is None and not on_screen):
        overview = await relay.overview()
        out.show(overview, *overview_lines(relay.namespace, overview))
    elif on_screen:
        await _fill_screen(relay.namespace, overviews)
    else:
        await while_read(_print(relay.namespace, overviews, out))


async def _overviews(relay: Relay, interval: float) -> AsyncIterator[Overview]:
    while True:
        yield await relay.overview()
        await asyncio.sleep(interval)


async def _print(namespace: str, overviews: AsyncIterator[Overview], out: Output) -> None:
    async for overview in overviews:
        out.show(overview, *overview_lines(namespace, overview), "")


async def _fill_screen(namespace: str, overviews: AsyncIterator[Overview]) -> None:
    console = Console()
    with Live(console=console, screen=True, auto_refresh=False) as screen:
        async for overview in overviews:
            lines = overview_lines(namespace, overview, console.height)
            screen.update(Text.from_ansi("\n".join(lines), no_wrap=True, overflow="ellipsis"), refresh=True)
