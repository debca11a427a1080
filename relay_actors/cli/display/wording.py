"""Short words for times, sizes and payloads."""

from collections.abc import Iterable
from datetime import UTC, datetime
from difflib import get_close_matches

import click
import msgspec
from click.core import ParameterSource

from relay_actors import Usage

from .terminal import shell_word

BRIEF = 100
_LISTED = 12


def span(seconds: float) -> str:
    """`0.4s`, `12s`, `3m05s`, `2h10m`, `4d03h`."""
    if seconds < 10:
        return f"{round(max(0.0, seconds), 1):g}s"
    whole = int(seconds)
    for large, small, units in ((86400, 3600, "dh"), (3600, 60, "hm"), (60, 1, "ms")):
        if whole >= large:
            rest = whole % large // small
            return f"{whole // large}{units[0]}" + (f"{rest:02}{units[1]}" if rest else "")
    return f"{whole}s"


def age(moment: datetime) -> str:
    return span((datetime.now(UTC) - moment).total_seconds())


def clock(moment: datetime) -> str:
    """Local time to the millisecond, with the date unless it is today's."""
    local = moment.astimezone()
    time = local.time().isoformat("milliseconds")
    return time if local.date() == datetime.now().date() else f"{local.date()} {time}"


def stamp(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S %Z}"


def size(amount: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if abs(amount) < 1024:
            return f"{amount:.{0 if unit == 'B' else 1}f} {unit}"
        amount /= 1024
    return f"{amount:.1f} GiB"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def spent(usage: Usage) -> str:
    """Empty if nothing was."""
    parts = [count(usage.tokens, "token") if usage.tokens else "", f"${usage.usd:.4f}" if usage.usd else ""]
    return ", ".join(filter(None, parts))


def cut(text: str, most: int | None = BRIEF) -> str:
    return text if most is None or len(text) <= most else text[: most - 3] + "..."


def payload(value: object, most: int | None = BRIEF) -> str:
    return cut(msgspec.json.encode(value).decode(), most)


def pretty(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value).decode())


def alternatives(name: str, known: Iterable[str]) -> str:
    """What to say after a name that no worker has announced."""
    names = sorted(known)
    if close := get_close_matches(name, names, 1):
        return f"Did you mean {close[0]!r}?"
    if not names:
        return "No worker has announced any. Start one with `relay-actors worker MODULE:APP`."
    return f"Workers have announced: {', '.join(names[:_LISTED])}{', ...' * (len(names) > _LISTED)}."


def command_line(command: str, *arguments: str) -> str:
    """A command to paste. It reaches the same namespace as this one, but never shows a URL's password."""
    ctx, options = click.get_current_context(), []
    for name in ("url", "namespace"):
        if ctx.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            options += [f"--{name}", "URL" if {"@", "?"} & set(ctx.params[name]) else ctx.params[name]]
    like_options = any(argument.startswith("-") for argument in arguments)
    rest = [*options, "--", *arguments] if like_options else [*arguments, *options]
    return " ".join(map(shell_word, ["relay-actors", *command.split(), *rest]))
