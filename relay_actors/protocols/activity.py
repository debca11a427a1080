"""The one writer of the events that say what an agent is doing: its requests, texts, tool calls and sub-agents.

docs/models/model-agents.md and docs/models/cli-agents.md list the events, and `narration/` reads them.
Their types and members are stored, so they can only be added to.

Deltas are joined and written about ten times a second. A delta that was held back until its request ended has no
`request`, and reasoning has no end event. `tool.called` comes before any approval, and a call that never became valid
has none. A child's `subagent.*` has the id of its tool call, and what a CLI's sub-agent did has `subagent`. A program
has one pair of `model.*` events for each run, and `process.exited` has the last 2,000 bytes of its stderr. After
`relay.retry`, the new generation's log repeats the kept replies, without their `model.requested` and deltas.
"""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager
from itertools import groupby
from typing import Any, Literal

from msgspec import UNSET, UnsetType, to_builtins

from relay_actors import AgentContext, InvalidPayload, LimitExceeded, Schema, Usage

PAUSE = 0.1
"""Seconds between two writes of a stream: smooth to a reader, and far fewer entries than tokens."""

DeltaType = Literal["text.delta", "reasoning.delta"]
_Event = tuple[str, dict[str, Any]]

# By the type of a start: the type of its end, and the members that the end repeats.
_ENDS = {
    "subagent.started": ("subagent.finished", ("kind", "agent", "description", "parent", "subagent")),
    "tool.called": ("tool.completed", ("name", "subagent")),
}
_SMALL_DELTA = 4096
_MOST_MEMBERS = 16


class ActivityWriter:
    """Queues events until `flush`, and lets each tool call and sub-agent start once and end once.

    `request` goes on every event, if given. `subagent` is the id of the sub-agent that acted, or None for the agent.
    Give each task a writer of its own, unless it is `streaming`: a step must not flush what was queued outside it.
    """

    def __init__(self, ctx: AgentContext[Any], request: str | None = None) -> None:
        self._ctx, self._request = ctx, request
        self.secrets: list[str] = []  # Texts that are left out of the events, which a read-only viewer can read.
        self._queued: list[_Event] = []
        self._started: set[tuple[str, str]] = set()
        self._open: dict[tuple[str, str], dict[str, Any]] = {}  # By the end's type and id: the members it repeats.
        self._added, self._flushing = asyncio.Event(), asyncio.Lock()

    def add(self, type: str, id: str, subagent: str | None = None, request: str | None = None, **members: Any) -> None:
        """Queue an event that has no method of its own. Members that are `UNSET` are left out."""
        data = {"id": id, **members, "request": request or self._request or UNSET, "subagent": subagent or UNSET}
        data = {name: value for name, value in data.items() if value is not UNSET}
        self.track(type, data)
        self._queued.append((type, data))
        self._added.set()

    def model_requested(self, id: str, model: str, source: str | UnsetType = UNSET) -> None:
        self.add("model.requested", id, model=model, source=source)

    def model_completed(self, id: str, model: str, usage: Usage, finish: str | UnsetType = UNSET) -> None:
        self.add("model.completed", id, model=model, finish=finish, usage=to_builtins(usage))

    def model_failed(
        self, id: str, model: str, error: str, usage: Usage | None = None, status: int | UnsetType | None = UNSET
    ) -> None:
        spent = UNSET if usage is None else to_builtins(usage)
        self.add("model.failed", id, model=model, error=error, status=status, usage=spent)

    def delta(
        self, type: DeltaType, id: str, text: str, subagent: str | None = None, request: str | None = None
    ) -> None:
        if text:
            self.add(type, id, subagent, request, delta=text)

    def text_completed(self, id: str, text: str, subagent: str | None = None, purpose: str | UnsetType = UNSET) -> None:
        self.add("text.completed", id, subagent, text=text, purpose=purpose)

    def tool_called(self, id: str, name: str, arguments: Any, subagent: str | None = None) -> None:
        self._start("tool.called", id, subagent, name=name, arguments=arguments if isinstance(arguments, dict) else {})

    def tool_progress(self, id: str, value: Any) -> None:
        if about := self._open.get(("tool.completed", id)):
            self.add("tool.progress", id, **about, value=value)

    def tool_completed(self, id: str, value: Any = None, error: str | None = None) -> None:
        if about := self._open.get(("tool.completed", id)):
            self.add("tool.completed", id, **about, value=value, error=error)

    def subagent_started(self, id: str, kind: str, description: str, parent: str | None) -> None:
        """Of a sub-agent that has no log of its own, and whose activity is written here."""
        self._start("subagent.started", id, parent, kind=kind, agent=None, description=description, parent=parent)

    def child_started(self, id: str, kind: str, agent: str, background: bool = False) -> None:
        """Of a sub-agent that is a spawned agent. Its own log has its activity and its result."""
        self._start("subagent.started", id, None, kind=kind, agent=agent, background=background or UNSET)

    def subagent_finished(self, id: str, result: str | None = None, error: str | None = None) -> None:
        if about := self._open.get(("subagent.finished", id)):
            self.add("subagent.finished", id, **about, result=UNSET if about["agent"] else result, error=error)

    def redacted(self, value: Any) -> Any:
        """JSON data without the `secrets`."""
        if isinstance(value, str):
            for secret in self.secrets:
                value = value.replace(secret, "[redacted]")
        elif self.secrets and isinstance(value, dict):
            return {name: self.redacted(member) for name, member in value.items()}
        elif self.secrets and isinstance(value, list):
            return list(map(self.redacted, value))
        return value

    def is_running(self, subagent: str) -> bool:
        return ("subagent.finished", subagent) in self._open

    def end_all(self, error: str) -> None:
        """End the sub-agents that are still open and then the tool calls, the latest first."""
        for end in (self.subagent_finished, self.tool_completed):
            for _, id in reversed(list(self._open)):
                end(id, error=error)

    def track(self, type: str, data: dict[str, Any]) -> None:
        """Note what an event starts or ends. Given those of an earlier attempt, `end_all` ends what that left open."""
        if type in _ENDS:
            end, repeated = _ENDS[type]
            self._open[end, data["id"]] = {name: data[name] for name in repeated if name in data}
        else:
            self._open.pop((type, data["id"]), None)

    async def flush(self) -> bool:
        """Emit the queued events, in order and in one commit. True if more of a stream is worth a `PAUSE`."""
        async with self._flushing:
            events, self._queued = list(_coalesced(self._queued)), []
            if len(events) == 1:  # Not gathered: a new task runs later, and a replay matches events by their order.
                await self._emit(*events[0])
            elif events:
                await asyncio.gather(*(self._emit(*event) for event in events))
        return bool(events) and 0 < len(events[-1][1].get("delta", "")) < _SMALL_DELTA

    @asynccontextmanager
    async def streaming(self) -> AsyncIterator[None]:
        """Inside a step: flush in the background, so that Redis never holds up the model."""
        ended = asyncio.get_running_loop().create_future()

        async def keep_flushing() -> None:
            while self._queued or not ended.done():
                await self._added.wait()
                self._added.clear()
                if await self.flush():
                    await asyncio.wait([ended], timeout=PAUSE)

        flushing = asyncio.create_task(keep_flushing())
        try:
            yield
        except asyncio.CancelledError:  # The step is given up, and what is queued with it.
            flushing.cancel()
            raise
        finally:
            ended.set_result(None)
            self._added.set()
            await flushing

    def fits(self, value: Any, size: int) -> bool:
        """Whether `value` makes a payload of at most `size` bytes."""
        try:
            Schema.of(Any).encode(value, max_bytes=size, max_depth=self._ctx.relay.settings.max_nesting)
        except (InvalidPayload, LimitExceeded):
            return False
        return True

    def _start(self, type: str, id: str, subagent: str | None, **members: Any) -> None:
        if (type, id) not in self._started:
            self._started.add((type, id))
            self.add(type, id, subagent, **members)

    async def _emit(self, type: str, data: dict[str, Any]) -> None:
        """An event that is too large or too deep for a payload has its large members cut, rather than end the agent."""
        public, data = type.startswith("subagent."), self.redacted(data)
        try:
            await self._ctx.emit(type, data, public=public)
        except (InvalidPayload, LimitExceeded):
            share = self._ctx.relay.settings.max_payload_bytes // _MOST_MEMBERS
            cut = {name: each if self.fits([each], share) else _cut(each, share) for name, each in data.items()}
            await self._ctx.emit(type, cut | {"truncated": True}, public=public)


def _coalesced(events: Iterable[_Event]) -> Iterator[_Event]:
    """The same events in the same order, with each run of deltas of one text joined into one."""
    for (type, _), group in groupby(events, lambda event: (event[0], event[1]["id"])):
        run = list(group)
        if type.endswith(".delta"):
            yield type, run[0][1] | {"delta": "".join(data["delta"] for _, data in run)}
        else:
            yield from run


def _cut(value: Any, size: int) -> Any:
    return value[: size // 6] if isinstance(value, str) else {}  # JSON takes up to 6 bytes for a character.
