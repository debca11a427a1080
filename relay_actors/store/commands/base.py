"""What all commands share."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from .. import keys

Reply = list[Any]
"""`["ok", ...]`, or an error's code and message."""

OK: Reply = ["ok"]
"""The commonest reply. It is shared, so it can be told by identity."""

encode = msgspec.json.Encoder().encode


class Command(Struct, omit_defaults=True, kw_only=True):
    """One item of a script's batch. Every command is harmless when it is sent twice, since replies get lost."""

    script: ClassVar[str]

    def keys(self) -> Sequence[str]:
        """The keys that it may touch, beside those of the shard itself."""
        return ()

    def parts(self) -> tuple[bytes, Sequence[str]]:
        """Its JSON, and the fields that its script takes apart from that: see `each` in lua/lib/core.lua."""
        return encode(self), ()

    def route(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} goes to a shard that its sender chooses")


class Effect(Command, tag_field="type", kw_only=True):
    """A command that an agent can also commit to its outbox, with the address that is to get the reply.

    Its `tag` is stored, in outboxes and in the keys by which a replay matches it, so it must outlast the class's name.
    """

    reply_to: str | None = None

    @property
    def tag(self) -> str:
        return str(self.__struct_config__.tag)


class OnAgent(Effect, kw_only=True):
    agent: str

    def keys(self) -> Sequence[str]:
        return keys.agent(self.agent)

    def route(self) -> int:
        return keys.route_of_name(self.agent)


def pairs(flat: list[str]) -> dict[str, str]:
    """A flat list of fields, as Redis gives them, by name."""
    fields = iter(flat)
    return dict(zip(fields, fields, strict=False))


def flatten(fields: dict[str, str]) -> list[str]:
    return list(chain.from_iterable(fields.items()))
