"""Commands on agents, from outside."""

from collections.abc import Sequence

from .. import keys
from .base import OnAgent


class Retry(OnAgent, kw_only=True):
    """`generation` is the new one's, chosen by the sender so that it knows its own command when it comes twice."""

    script = "agents/retry"

    generation: str
    deadline: int | None = None
    max_tokens: int | None = None
    max_nano_usd: int | None = None


class Spawn(Retry, tag="spawn", kw_only=True):
    """`if_exists` may also be "retry". `ending_to` is the address at which a parent files how this child ended."""

    script = "agents/spawn"

    kind: str
    input: str
    digest: str | None = None
    result_schema: str | None = None
    if_exists: str = "attach"
    retention: int | None = None
    channels: tuple[str, ...] = ()
    bare: bool = False
    parent: str | None = None
    parent_lineage: str | None = None
    ending_to: str | None = None
    headers: str | None = None

    def keys(self) -> Sequence[str]:
        return keys.ready(self.kind), *keys.agent(self.agent)


class Resume(OnAgent):
    script = "agents/resume"


class Release(OnAgent, tag="release", kw_only=True):
    script = "agents/release"

    generation: str
    reason: str | None = None


class Watch(OnAgent, tag="watch", kw_only=True):
    """`what` is result, final, ready, idle, exit, `reply:MESSAGE`, or log: growth past `after`."""

    script = "agents/watch"

    generation: str
    what: str
    waiter: str = ""
    after: str | None = None

    def keys(self) -> Sequence[str]:
        if self.what.startswith("reply:"):
            return keys.reply(self.what.removeprefix("reply:")), *keys.agent(self.agent)
        return keys.agent(self.agent)


class Unwatch(OnAgent, tag="unwatch", kw_only=True):
    what: str
    waiter: str


class ReadHead(OnAgent, kw_only=True):
    script = "agents/read_head"

    snapshot: bool = False

    def keys(self) -> Sequence[str]:
        return keys.head(self.agent), keys.snapshot(self.agent)


class ReadLog(OnAgent, kw_only=True):
    script = "agents/read_log"

    generation: str
    after: str | None = None
    waiter: str | None = None
