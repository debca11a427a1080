"""What all commands share."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, ClassVar, Generic, NamedTuple

import msgspec
from msgspec import Struct
from typing_extensions import TypeVar

from ...model.events.entries import Fields
from ...model.failures import error_from
from .. import keys
from ..ids import route_of_name

R = TypeVar("R", covariant=True, default=None)

StreamEntry = tuple[str, Fields]
"""A position and its fields."""

Parts = tuple[bytes, Sequence[str]]
"""A command as it is sent: its JSON, and the fields that its script takes apart from that."""

PAGE = 256
"""The most entries that a script reads at once."""

BUDGET = 1024 * 1024
"""The bytes at which a page, a batch, its replies or a commit takes no more. The last item may reach past it."""

encode = msgspec.json.Encoder(enc_hook=str.__str__).encode  # The hook is for a `Queue`.


class LeaseLost(Exception):
    """This worker no longer owns the work."""


class Command(Struct, Generic[R], omit_defaults=True, kw_only=True):
    """One item of a script's batch. Every command is harmless when it is sent twice, since replies get lost."""

    script: ClassVar[str]

    confined_to: str | None = None  # To its script, only this tenant's agents, calls and questions exist.

    def keys(self) -> Sequence[str]:
        """The keys that it may touch, beside those of the shard itself."""
        return ()

    def parts(self) -> tuple[bytes, Sequence[str]]:
        """Its JSON, and the fields that its script takes apart from that: see `each` in lua/lib/core.lua."""
        return encode(self), ()

    def route(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} goes to a shard that its sender chooses")

    def result(self, *values: Any, **_: Any) -> R:
        """What its sender gets. The arguments are the values that follow "ok" in the script's reply."""
        return None  # type: ignore[return-value]

    def read(self, reply: Sequence[Any]) -> R:
        """The result in a reply. Raises the error that a refusal stands for."""
        code, *values = reply
        if code == "ok":
            return self.result(*values)
        raise LeaseLost if code == "lease_lost" else error_from({"code": code, "error": values[0]})


class Effect(Command[R], tag_field="type", kw_only=True):
    """A command that an agent can also commit to its outbox, with the address that is to get the reply.

    Its `tag` is stored, in outboxes and in the keys by which a replay matches it, so it must outlast the class's name.
    """

    reply_to: str | None = None
    nested: str | None = None  # Running work sends it, and may wait for what it starts or wakes.

    @property
    def tag(self) -> str:
        return str(self.__struct_config__.tag)

    def all_keys(self) -> list[str]:
        """Those that it may touch however it is sent. One that comes through an outbox may go in any lane."""
        return list(self.keys())

    def recorded_result(self, text: str) -> R:
        """The result in a reply that came through the outbox. Logs hold these as they came."""
        return self.read(msgspec.json.decode(text))


class OnAgent(Effect[R], kw_only=True):
    agent: str

    def keys(self) -> Sequence[str]:
        return keys.agent(self.agent)

    def route(self) -> int:
        return route_of_name(self.agent)


class StreamPage(NamedTuple):
    entries: list[StreamEntry]
    more: bool


def yes_or_no(_command: object, flag: int) -> bool:
    """The `result` of a command whose reply is 1 or 0."""
    return bool(flag)


def pairs(flat: list[str]) -> Fields:
    """A flat list of fields, as Redis gives them, by name."""
    fields = iter(flat)
    return dict(zip(fields, fields, strict=False))


def flatten(fields: Fields) -> list[str]:
    return list(chain.from_iterable(fields.items()))


def entries_in(reply: list[Any]) -> list[StreamEntry]:
    return [(position, pairs(flat)) for position, flat in reply]
