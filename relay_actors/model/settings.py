"""Limits, retention and timeouts, and the checks at the door that use them."""

import os
from dataclasses import Field, asdict, dataclass, fields
from typing import Any, Self, TypeVar, get_args

import msgspec

from .durations import Duration, milliseconds, seconds
from .errors import InvalidInput, InvalidPayload, LimitExceeded
from .names import check_name
from .payloads import Schema

T = TypeVar("T")

JSON: Schema[Any] = Schema.of(Any)

_DAY_MS = 86_400_000

LARGEST_COUNT = 10**14 - 1
"""No Redis holds so many of anything, and Lua, which has only doubles, still prints it whole."""

DEFAULT_RETENTION = {
    "call_retention": _DAY_MS,
    "max_finished_calls": 1_000_000,
    "feed_retention": _DAY_MS,
    "max_feed_entries": 1_000_000,
    "agent_retention": 7 * _DAY_MS,
    "listener_absence": 7 * _DAY_MS,
    "max_channel_history": 10_000,
    "max_dead_letters": 100_000,
    "archive_after": 600_000,
    "hibernate_after": 3_600_000,
    "archive_retention": 1000 * 365 * _DAY_MS,
}
"""That of a namespace which has stored none. Durations are in milliseconds."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Settings:
    """Passed to `Relay`. Each process applies its own limits and timeouts.

    Retention belongs to the namespace: None stands for what it has stored, and a worker stores what it is given.
    The counts of calls, feed entries and dead letters are for each shard. docs/reference/settings.md has every field.

    An actor's kind and key count together towards `max_name_length`. Delayed calls count towards `max_mailbox` once
    they are due, and nested calls are counted apart. For no limit on a count, give `sys.maxsize`.

    A client that is given a retention applies it to its own commands only. Workers apply retention every 10 seconds or
    sooner; with none running, only finished calls and message keys expire. Dead letters that are pushed out are
    counted, and fail `doctor` until the rest are dealt with.

    An embedded server gets 25 s more than `connect_timeout` to start. A slow transfer takes as long as it needs, and
    time in which the process's own loop is blocked does not count towards `reply_timeout`. An idle connection that
    falls silent is noticed within 5 s more. A timeout is noticed when an attempt fails, so `Unavailable` can come up
    to `reply_timeout` late on a silent connection. A tunnel can hide the progress of a large request, so each time
    that one of 64 KiB or more times out, the next attempt waits twice as long, up to 64 times `reply_timeout`.

    `wait_for_replicas` and `wait_for_fsync` slow every batch of commands, reads included; with `appendfsync everysec`,
    by up to a second. While too few replicas answer, the shard counts as down. Neither works on `memory://`. `doctor`
    and `export` open a server that may lose data, and a server that will not say is not refused.
    """

    max_payload_bytes: int = 8 * 1024 * 1024
    max_nesting: int = 128
    max_name_length: int = 256
    max_inbox: int = 10_000
    max_mailbox: int = 1_000_000
    max_channel_members: int = 10_000

    call_retention: Duration | None = None
    max_finished_calls: int | None = None
    feed_retention: Duration | None = None
    max_feed_entries: int | None = None
    agent_retention: Duration | None = None
    listener_absence: Duration | None = None
    max_channel_history: int | None = None
    max_dead_letters: int | None = None
    archive_after: Duration | None = None
    hibernate_after: Duration | None = None
    archive_retention: Duration | None = None

    connect_timeout: Duration = 5.0
    reply_timeout: Duration = 10.0
    unavailable_after: Duration = 30.0
    wait_for_replicas: int = 0
    wait_for_fsync: bool = False
    allow_data_loss: bool = False

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if value is None and field.name in DEFAULT_RETENTION:
                continue
            if _type_of(field) is float:
                if not seconds(value, field.name) and field.name not in ("archive_after", "hibernate_after"):
                    raise ValueError(f"{field.name} must be more than zero")
            elif field.name.startswith("max_") and (not isinstance(value, int) or value < 1):
                raise ValueError(f"{field.name} must be a whole number, 1 or more, got {value!r}")
        if not isinstance(self.wait_for_replicas, int) or self.wait_for_replicas < 0:
            raise ValueError(f"wait_for_replicas must be a whole number, zero or more, got {self.wait_for_replicas!r}")

    @classmethod
    def from_env(cls) -> Self:
        """The defaults, but for each field that has a variable: `RELAY_MAX_INBOX=500`, `RELAY_CALL_RETENTION=3600`."""
        given: dict[str, Any] = {}
        for field in fields(cls):
            name = f"RELAY_{field.name.upper()}"
            if text := os.environ.get(name):
                wanted = _type_of(field)
                try:
                    given[field.name] = msgspec.convert(text, wanted, strict=False)
                except msgspec.ValidationError:
                    kind = {float: "seconds", int: "a whole number", bool: "true or false"}[wanted]
                    raise ValueError(f"{name} must be {kind}, got {text!r}") from None
        return cls(**given)


class Format1Settings(Settings):
    """For an agent that began in stored format 1, when unknown keys were dropped. Its replay must write what it did."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(**asdict(settings))


def _type_of(field: Field[Any]) -> Any:
    """`float` for a duration."""
    return next(iter(get_args(field.type)), field.type)


def given_retention(settings: Settings) -> dict[str, int]:
    """What has been set on purpose, in the units of `DEFAULT_RETENTION`."""
    given = {name: value for name in DEFAULT_RETENTION if (value := getattr(settings, name)) is not None}
    return {
        name: min(each, LARGEST_COUNT) if name.startswith("max_") else max(1, milliseconds(each, name))
        for name, each in given.items()
    }


def admit_name(settings: Settings, name: str, what: str) -> str:
    if len(check_name(name, what)) > settings.max_name_length:
        raise LimitExceeded(
            f"{what} has {len(name)} characters; max_name_length is {settings.max_name_length}: {name[:40]!r}..."
        )
    return name


def write_payload(
    settings: Settings, schema: Schema[T], value: T, subject: str, error: type[InvalidPayload] = InvalidInput
) -> str:
    """The JSON of `value`, or `error` naming `subject` and the path."""
    try:
        data = schema.encode(
            value, max_bytes=settings.max_payload_bytes, max_depth=settings.max_nesting, mark_unset=True
        )
        return data.decode()
    except InvalidPayload as invalid:
        if isinstance(settings, Format1Settings) and schema is not JSON:
            read_payload(schema, text := write_payload(settings, JSON, value, subject, error), subject, error)
            return text
        raise error(f"{subject}: {invalid}", invalid.issues) from None
    except LimitExceeded as exceeded:
        raise LimitExceeded(f"{subject}: {exceeded}") from None


def read_payload(schema: Schema[T], text: str, subject: str, error: type[InvalidPayload]) -> T:
    try:
        return schema.decode(text)
    except InvalidPayload as invalid:
        raise error(f"{subject}: {invalid}", invalid.issues) from None
