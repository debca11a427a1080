"""Commands of the worker that owns an agent. `entry`, the id of its ready entry, is the epoch."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from .. import keys
from .base import OnAgent
from .calls import Report


class Open(OnAgent, kw_only=True):
    script = "agents/open"

    kind: str
    entry: str
    worker: str
    pid: int
    deadline: int | None = None
    retention: int | None = None

    def keys(self) -> Sequence[str]:
        return keys.ready(self.kind), keys.snapshot(self.agent), *keys.agent(self.agent)


class RequeueAgent(OnAgent, kw_only=True):
    script = "agents/requeue_agent"

    kind: str
    entry: str
    crashed: bool = False

    def keys(self) -> Sequence[str]:
        return keys.ready(self.kind), *keys.agent(self.agent)


class LogEntry(Struct, omit_defaults=True):
    fields: list[str]
    public: bool = False


class Commit(OnAgent, kw_only=True):
    """All that an agent has done since its last commit, and where that leaves it."""

    script = "agents/commit"

    agent: str = ""
    entry: str = ""
    worker: str = ""
    number: int = -1
    seen: str = ""

    entries: list[LogEntry] = []
    taken: list[str] = []  # inbox entries that the log now covers
    mail_taken: int = 0
    effects: list[str] = []
    children: list[str] = []
    questions: list[dict[str, Any]] = []
    closed: list[str] = []
    timers: dict[str, int] = {}
    stopped: list[str] = []
    replies: list[str] = []
    usage: dict[str, int] | None = None
    turns: list[Report] = []
    snapshot: tuple[str, str] | None = None  # version and state
    headers: str | None = None  # for an agent that was spawned with none
    advanced: bool = False

    state: str = ""
    waiting_on: str | None = None
    idle: bool = False
    disown: bool = False
    handover: bool = False
    exit: dict[str, str] | None = None

    def keys(self) -> Sequence[str]:
        if not (self.exit or self.usage or self.children or self.replies or self.turns or self.snapshot):
            return keys.running(self.agent)
        touched = [*keys.agent(self.agent), *map(keys.reply, self.replies)]
        if self.turns or self.snapshot:
            touched += [keys.snapshot(self.agent), *(keys.call(turn.call) for turn in self.turns)]
        return touched
