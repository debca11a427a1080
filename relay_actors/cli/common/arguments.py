"""Payloads and durations, as they are typed."""

import re
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import click
import msgspec

from relay_actors import InvalidPayload, Schema

from .exits import CommandError

_UNITS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_CENTURY = 100 * 365 * 86400


def duration(text: str) -> float:
    """An option's type: seconds."""
    if not (found := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)(|ms|s|m|h|d)", str(text))):
        raise click.BadParameter(f"{text!r} is not a duration, such as 90, 1.5s, 10m, 2h or 7d.")
    return float(found[1]) * _UNITS[found[2]]


def or_stdin(ctx: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    """An argument's callback, for `-`. It runs before the event loop, which would hold Ctrl-C back during the read."""
    return sys.stdin.read().removesuffix("\n") if text == "-" else text


def read_payload(text: str | None, schema: Any = None) -> Any:
    """JSON if it is JSON, and otherwise text. But `42` is text to a `schema` that takes only that.

    JSON that may hold numbers is passed on as it was typed, since a float would lose digits that a `Decimal` keeps.
    """
    if text is None:
        return None
    try:
        value = Schema.of(Any).decode(text)
    except InvalidPayload:
        return text
    if _wants_text(schema) and not isinstance(value, str):
        return text
    return msgspec.Raw(text) if isinstance(value, float | list | dict) else value


def read_argument(text: str | None, schema: Any = None) -> Any:
    """Likewise, but what only looks like JSON is refused, since a shell has likely eaten its quotes."""
    if text and text.lstrip().startswith(("{", "[")) and not _wants_text(schema):
        try:
            Schema.of(Any).decode(text)
        except InvalidPayload as error:
            raise CommandError(
                f"""{error}. Quote JSON as in '{{"n": 1}}', and such text as in '"[draft] hi"'."""
            ) from error
    return read_payload(text, schema)


def _wants_text(schema: Any) -> bool:
    return isinstance(schema, dict) and schema.get("type") == "string"


def ago(text: str) -> datetime:
    """The time that a duration such as `2h` ago, or a date and time, stands for."""
    try:
        return datetime.now(UTC) - timedelta(seconds=min(duration(text), _CENTURY))
    except (click.BadParameter, ValueError):
        with suppress(ValueError):
            return datetime.fromisoformat(text).astimezone()
    raise click.BadParameter(f"give how long ago, as in 2h, or a time, as in 2030-01-31T09:00; got {text!r}.")
