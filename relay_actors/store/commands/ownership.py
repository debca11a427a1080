"""Commands of the worker that owns an agent. `entry`, the id of its ready entry, is the epoch."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct

from .. import keys
from ..heads import Head, Snapshot
from ..ids import Dependant
from .base import OnAgent, StreamEntry, StreamPage, entries_in, pairs
from .budgets import Charge
from .calls import Report


class InboxPage(NamedTuple):
    """The entries that are new to the owner, and the position that it has then seen."""

    entries: list[StreamEntry]
    seen: str
    more: bool

    @classmethod
    def read(cls, seen: str, entries: list[Any], more: int) -> "InboxPage":
        return cls(entries_in(entries), seen, bool(more))


class Opened(NamedTuple):
    """An agent has the first page of its `log`, from where a replay begins; an actor has its `snapshot`."""

    head: Head
    log: StreamPage
    inbox: InboxPage
    snapshot: Snapshot


class Open(OnAgent[Opened], kw_only=True):
    script = "agents/open"

    kind: str
    entry: str
    worker: str
    pid: int
    deadline: int | None = None
    retention: int | None = None

    def keys(self) -> Sequence[str]:
        return *keys.lanes(keys.ready(self.kind)), keys.snapshot(self.agent), *keys.agent(self.agent)

    def result(self, head: list[str], log: list[Any], more: int, inbox: list[Any], snapshot: list[str]) -> Opened:
        return Opened(
            msgspec.convert(pairs(head) | {"kind": self.kind}, Head),
            StreamPage(entries_in(log), bool(more)),
            InboxPage.read(*inbox),
            msgspec.convert(pairs(snapshot), Snapshot),
        )


class RequeueAgent(OnAgent[None], kw_only=True):
    script = "agents/requeue_agent"

    kind: str
    entry: str
    crashed: bool = False

    def keys(self) -> Sequence[str]:
        return *keys.lanes(keys.ready(self.kind)), *keys.agent(self.agent)


class LogEntry(Struct, omit_defaults=True):
    fields: list[str]
    public: bool = False


Hold = Literal["pause", "cancel"]
"""Why an agent's worker is to let go of it."""


class Committed(NamedTuple):
    """`state` is not the one asked for if there was mail to stop the agent parking, or if it has exited."""

    state: str
    inbox: InboxPage
    hold: Hold | None


class Commit(OnAgent[Committed | None], kw_only=True):
    """All that an agent has done since its last commit, and where that leaves it. Gives None if there is no news."""

    script = "agents/commit"

    agent: str = ""
    kind: str = ""
    entry: str = ""
    worker: str = ""
    number: int = -1
    seen: str = ""
    tenant: str | None = None  # whose its large payloads are

    entries: list[LogEntry] = []
    taken: list[str] = []  # inbox entries that the log now covers
    mail_taken: int = 0
    effects: list[str] = []
    children: list[Dependant] = []
    questions: list[dict[str, Any]] = []
    closed: list[str] = []
    timers: dict[str, int] = {}
    stopped: list[str] = []
    undo: dict[str, str] = {}  # by operation: the effect that its exit is to emit, or "" for none any more
    replies: list[str] = []
    usage: dict[str, int] | None = None
    models: dict[str, dict[str, int]] | None = None
    charge: Charge | None = None
    turns: list[Report] = []
    snapshot: Snapshot | None = None
    headers: str | None = None  # for an agent that was spawned with none
    chat_turn: str | None = None  # See lua/lib/turns.lua.
    advanced: bool = False  # It got somewhere, so whatever crashed its workers before was not its doing.

    state: str = ""
    waiting_on: str | None = None
    idle: bool = False
    disown: bool = False
    handover: bool = False
    section: str | None = None  # where in its queue it is to wait: see lua/lib/lines.lua
    exit: dict[str, str] | None = None
    offer: int | None = None  # See lua/lib/offers.lua.

    def keys(self) -> Sequence[str]:
        if not (
            self.exit
            or self.disown
            or self.usage
            or self.charge
            or self.children
            or self.replies
            or self.turns
            or self.snapshot
        ):
            return *keys.lanes(keys.ready(self.kind)), *keys.running(self.agent)
        touched = [*keys.lanes(keys.ready(self.kind)), *keys.agent(self.agent), *map(keys.reply, self.replies)]
        if self.turns or self.snapshot:
            touched += [keys.snapshot(self.agent), *(keys.call(turn.call) for turn in self.turns)]
        return touched

    def result(self, state: str = "", inbox: Any = (), hold: Hold | None = None) -> Committed | None:
        return Committed(state, InboxPage.read(*inbox), hold) if state else None
