"""From a stream entry's flat fields to an event."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple, get_args, get_type_hints

import msgspec

from ..errors import InvalidPayload
from ..names import check_name
from ..payloads import Schema
from ..results import Caller, Cause, Message
from ..settings import JSON
from .events import EVENT_TYPES, FAMILIES, Emitted, Event

Fields = dict[str, str]
Schemas = Mapping[str, Schema[Any]]


class Column(NamedTuple):
    """How one attribute of an event is stored: as `text`, as `json`, or as a `caller`'s three fields."""

    name: str
    stored: str
    annotation: Any
    required: bool


class Entry:
    """An event as it was read, before anything is decoded."""

    __slots__ = ("cursor", "fields", "id", "position")

    def __init__(self, position: str, fields: Fields, id: str, cursor: str) -> None:
        self.position = position
        self.fields = fields
        self.id = id
        self.cursor = cursor

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Entry) and self.id == other.id

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def type(self) -> str:
        return self.fields.get("type", "")

    def event(self, schemas: Schemas | None = None) -> Any:
        """The event, with the payloads that `schemas` names decoded by them. Raises `InvalidPayload` on a misfit."""
        cls = _class_of(self.fields)
        common: dict[str, Any] = {
            "id": self.id,
            "cursor": self.cursor,
            "type": self.type,
            "at": time_of(self.position),
            "_entry": self,
        }
        try:
            return cls(**common, **_attributes(self.fields, cls, schemas or {}))
        except (TypeError, msgspec.DecodeError) as error:
            if schemas is not None:
                raise InvalidPayload(f"the {self.type} event {self.id} is malformed: {error}") from None
            return Event(**common, tenant=self.fields.get("tenant"))

    def to_json(self) -> str:
        event = self.event()
        shown = {name: getattr(event, name) for name in event.__struct_fields__ if name != "_entry"}
        # What a newer release wrote goes along as text.
        unknown = self.fields.keys() - shown.keys() - _BOOKKEEPING
        return msgspec.json.encode(shown | {name: self.fields[name] for name in sorted(unknown)}).decode()


_BOOKKEEPING = frozenset(
    {"place", "with_id", "redone", "given", "record", "made", "made_name", "kept_before"}
    | {"priority", "action", "in_step", "added", "issues", "only", "sent", "data_type", "headers", "digests"}
    | {f"{role}_{part}" for role in ("caller", "sender") for part in ("type", "kind")}
)


def _class_of(fields: Fields) -> type[Event]:
    event_type = fields.get("type", "")
    if event_type in EVENT_TYPES:
        return EVENT_TYPES[event_type]
    return Event if event_type.partition(".")[0] in FAMILIES else Emitted


def _attributes(fields: Fields, cls: type[Event], schemas: Schemas) -> dict[str, Any]:
    return {
        name: schemas[name].decode(fields[name]) if name in schemas else read(fields)
        for name, read in _readers(cls)
        if name in fields
    }


@cache
def columns(cls: type[Event]) -> tuple[Column, ...]:
    """The stored attributes of an event class."""
    hints = get_type_hints(cls)
    first_default = len(cls.__struct_fields__) - len(cls.__struct_defaults__)
    defaults = dict(zip(cls.__struct_fields__[first_default:], cls.__struct_defaults__, strict=True))
    found = []
    for name in cls.__struct_fields__:
        if name not in ("id", "cursor", "type", "at", "_entry"):
            hint = hints[name] if not hasattr(hints[name], "__covariant__") else Any
            is_text = hint in (str, Cause) or get_args(hint) == (str, type(None))
            stored = "text" if is_text else "caller" if hint is Caller else "json"
            found.append(Column(name, stored, hint, defaults.get(name, msgspec.NODEFAULT) is msgspec.NODEFAULT))
    return tuple(found)


@cache
def _readers(cls: type[Event]) -> tuple[tuple[str, Callable[[Fields], Any]], ...]:
    return tuple((column.name, _reader(column)) for column in columns(cls))


def _reader(column: Column) -> Callable[[Fields], Any]:
    name = column.name
    if column.stored == "text":
        return lambda fields: fields[name]
    if column.stored == "caller":
        return lambda fields: caller_in(fields, name)
    if column.annotation is Any:
        return lambda fields: raw_json(fields[name])
    decoder = msgspec.json.Decoder(column.annotation)
    return lambda fields: decoder.decode(fields[name])


def raw_json(text: str) -> Any:
    """Plain JSON, or the text itself if it is none: a failed call's input may be what was wrong."""
    try:
        return JSON.decode(text)
    except InvalidPayload:
        return text


def caller_in(fields: Mapping[str, str], role: str) -> Caller:
    return Caller(fields.get(role, ""), fields.get(f"{role}_type", "client"), fields.get(f"{role}_kind"))


def message_in(fields: Mapping[str, str], data: Any) -> Message[Any]:
    return Message(
        id=fields["message_id"],
        data=data,
        sender=caller_in(fields, "sender"),
        at=time_of(fields["sent"]),
        channel=fields.get("channel"),
        thread=fields.get("thread"),
        mentions=tuple(msgspec.json.decode(fields.get("mentions", "[]"))),
        metadata=msgspec.json.decode(fields["metadata"]) if "metadata" in fields else None,
    )


def time_of(position: str) -> datetime:
    """The time in a stream id, or in a plain count of milliseconds."""
    return datetime.fromtimestamp(int(position.partition("-")[0]) / 1000, UTC)


def order_of(position: str) -> tuple[int, int]:
    """A stream id as a pair that sorts."""
    milliseconds, _, sequence = position.partition("-")
    return int(milliseconds), int(sequence)


def check_own_type(event_type: str) -> str:
    """An event type that an app may write."""
    if check_name(event_type, "an event's type").partition(".")[0] in FAMILIES or "*" in event_type:
        raise ValueError(
            f"{event_type!r} cannot be an event type of your own: it may not hold '*' "
            f"or begin with any of {', '.join(sorted(FAMILIES))}"
        )
    return event_type
