"""Where a command's results and remarks go."""

import asyncio
import errno
import os
import select
import sys
from collections.abc import Coroutine, Iterable
from contextlib import suppress
from typing import Any

import click

from relay_actors.protocols.racing import until_first_ends

from .lines import SafeLine, line
from .terminal import json_line

_LOOK_FOR_READER = 0.25


class Output:
    """Results go to stdout, as records with `--json` and otherwise as lines. Remarks always go to stderr."""

    def __init__(self, json: bool) -> None:
        self.json = json

    def show(self, record: object, *lines: str) -> None:
        """One result, in both of its forms."""
        self.show_all([record], lines)

    def show_all(self, records: Iterable[object], lines: Iterable[str]) -> None:
        if self.json:
            for record in records:
                click.echo(json_line(record).encode())
        else:
            for each in lines:
                click.echo(line(each), color=_colour())

    def for_programs(self, name: str) -> SafeLine:
        """As with `ls`, a name has escapes only on a terminal: the next command of a pipe would not undo them."""
        return line(name) if sys.stdout.isatty() else SafeLine(name)

    def remark(self, *parts: object) -> None:
        click.echo(line(*parts), err=True, color=_colour())


async def while_read(writing: Coroutine[Any, Any, None]) -> None:
    """Ends `writing` once a pipe's reader has gone, which it would otherwise learn only when it next had news."""
    await until_first_ends(writing, _notice_hang_up())


async def _notice_hang_up() -> None:
    stdout = select.poll()
    with suppress(OSError, ValueError):  # It has no descriptor.
        stdout.register(sys.stdout, 0)
    while True:
        await asyncio.sleep(_LOOK_FOR_READER)
        if any(events & (select.POLLERR | select.POLLHUP) for _, events in stdout.poll(0)):
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE))


def _colour() -> bool | None:
    """None leaves it to click, which colours only a terminal."""
    return False if os.environ.get("NO_COLOR") else None
