"""Commands on the index of agents, whose members lua/lib/heads.lua describes."""

from typing import NamedTuple, Self

from msgspec import Struct

from .base import Command, OnAgent, R

END_OF_TIME = 10**13


class Filters(Struct, frozen=True, kw_only=True):
    """What a listing asks for. `since` and `until` are in milliseconds, and only the first is included."""

    kind: str | None = None
    state: str | None = None
    parent: str | None = None
    prefix: str = ""
    search: str = ""
    tenant: str | None = None
    labels: dict[str, str] = {}
    cause: str | None = None
    since: int = 0
    until: int = END_OF_TIME


class Listed(NamedTuple):
    """Each agent's name by its position in the index, and the position to go on from if there may be more."""

    names: dict[str, str]
    next: str


class OnIndex(Command[R], kw_only=True):
    named: list[str]
    timed: list[str]
    prefix: str
    since: str
    until: str

    @classmethod
    def where(cls, wanted: Filters) -> Self:
        # Most agents complete, so that cause has no section.
        is_usual = wanted.cause == "completed"
        named = {"parent": wanted.parent, "state": wanted.state or (is_usual and "exited"), "kind": wanted.kind}
        timed = {"tenant": wanted.tenant, "cause": not is_usual and wanted.cause}
        timed |= {f"label\t{key}": value for key, value in wanted.labels.items()}
        return cls(
            named=[f"{name}\t{value}\t" for name, value in named.items() if value],
            timed=[f"{name}\t{value}\t" for name, value in timed.items() if value] or ["at\t"],
            prefix=wanted.prefix,
            since=f"{wanted.since:013}",
            until=f"{min(wanted.until, END_OF_TIME - 1):013}",
        )


class ListAgents(OnIndex[Listed], kw_only=True):
    """By name it reads only the `named` sections. If `newest` first, a position is a time, a tab and the name."""

    script = "agents/list_agents"

    newest: bool = False
    count: int = 0
    after: str | None = None

    def result(self, members: list[str], next: str) -> Listed:
        return Listed({member: member.rpartition("\t")[2] for member in members}, next)


class Sizes(NamedTuple):
    """Of the smallest section of each sort."""

    named: int
    timed: int


class MeasureSections(OnIndex[Sizes]):
    script = "agents/measure_sections"

    def result(self, named: int, timed: int) -> Sizes:
        return Sizes(named, timed)


class Reindex(OnAgent[None]):
    """For an agent of format 1, which has no place in the order of time."""

    script = "agents/reindex"
