"""What workers announce, for services that do not import the app."""

from typing import Any

from msgspec import Struct

from .outcomes import Caller


class ActionInfo(Struct, frozen=True, kw_only=True):
    """`input` and `output` are JSON Schemas. `callers` and `kinds` are its `available_to`; None means anyone.

    `actor` is the kind of stateful actor that it belongs to, if it does. A call then needs a key.
    """

    name: str
    description: str
    input: Any
    output: Any
    callers: tuple[str, ...] | None = None
    kinds: tuple[str, ...] | None = None
    actor: str | None = None

    def available_to(self, caller: Caller) -> bool:
        """Whether the action's `available_to` admits that caller. Its policy may still refuse."""
        return self.callers is None or caller.name in self.callers or caller.kind in (self.kinds or ())


class AgentInfo(Struct, frozen=True, kw_only=True):
    """`input` and `result` are JSON Schemas."""

    kind: str
    description: str
    input: Any
    result: Any


class Catalog(Struct, frozen=True, kw_only=True):
    """By name. An announcement outlasts its worker, so being here does not mean that one is running."""

    actions: dict[str, ActionInfo]
    agents: dict[str, AgentInfo]
    actors: dict[str, dict[str, ActionInfo]]  # each kind of stateful actor, and its actions by their whole names
