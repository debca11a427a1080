"""One generation of an agent, from outside."""

import re
from collections.abc import AsyncIterator
from typing import Any, Generic, Unpack, cast

import msgspec
from typing_extensions import TypeVar

from ...model.app.handles import AgentPredicates
from ...model.durations import Duration, milliseconds, optional_seconds
from ...model.errors import AgentExited, InvalidOutput
from ...model.events.entries import Fields, raw_json, time_of
from ...model.events.events import AgentEvent, Event
from ...model.failures import storable
from ...model.payloads import Schema
from ...model.results import Cause, Exited, Idle, Ready, Result, Status, TimedOut
from ...model.settings import Settings, read_payload
from ...store.commands.agents import Release, Spawned, StopTurn
from ...store.commands.control import CancelAgent, Pause
from ...store.commands.messaging import Send
from ...store.heads import Head
from ...store.ids import new_id
from ..requests import SendOptions, send_command
from ..scope import Scope
from .ports import AgentPort

R = TypeVar("R", covariant=True, default=Any)

REQUEST_MARK = "?"
"""Ends the id of a message whose sender waits for the reply."""


class AgentHandle(AgentPredicates[R], Generic[R]):
    """Every wait is a read of the agent's log, so it gives the same answer at any time and in any process.

    `created` is False if `spawn` attached this to an agent that was already there.
    """

    def __init__(
        self, spawned: Spawned, result: Schema[Any], port: AgentPort, settings: Settings, scope: Scope
    ) -> None:
        self._spawned, who = spawned, spawned.who
        self.created = spawned.created
        self.name, self.kind, self.generation, self.parent = who.name, who.kind, who.generation, who.parent
        self._result, self._subject = result, ("generation", who.generation)
        self._port, self._settings, self._scope = port, settings, scope

    async def wait_for_result(
        self, timeout: Duration | None = None, *, final: bool = False
    ) -> Result[R] | Exited | TimedOut:
        """The first result, or the first final one; `Exited` if the agent ended without it."""
        entry = await self._wait("final" if final else "result", timeout)
        return self._result_in(entry["position"], entry) if isinstance(entry, dict) else entry

    async def result(self, timeout: Duration | None = None) -> R:
        """The final result's data. Raises `AgentExited` or `TimeoutError`."""
        outcome = await self.wait_for_result(timeout, final=True)
        if isinstance(outcome, Result):
            return outcome.data
        raise self._error(outcome, "a final result")

    async def wait_for_exit(self, timeout: Duration | None = None) -> Exited | TimedOut:
        """How it ended, before, during or after the exit."""
        return cast(Exited | TimedOut, await self._wait("exit", timeout))

    async def wait_for_ready(self, timeout: Duration | None = None) -> Ready | Exited | TimedOut:
        """Wait until a worker has started the agent."""
        entry = await self._wait("ready", timeout)
        return Ready(entry["worker"], int(entry["pid"])) if isinstance(entry, dict) else entry

    async def wait_for_idle(self, timeout: Duration | None = None) -> Idle | Exited | TimedOut:
        """Wait until the agent is parked with nothing to take. A message ends that state.

        A wait for a call or a child counts only after the worker's `linger`.
        """
        entry = await self._wait("idle", timeout)
        return Idle(time_of(entry["position"])) if isinstance(entry, dict) else entry

    async def results(self) -> AsyncIterator[Result[R]]:
        """Every result, past and to come, until the exit."""
        async for page in self._port.pages(None, True, False):
            for entry in page:
                if entry.type == "agent.result":
                    yield self._result_in(entry.position, entry.fields)

    async def events(
        self, after: str | Event | None = None, follow: bool = True, children: bool = False
    ) -> AsyncIterator[AgentEvent]:
        """What the log holds, then with `follow` what comes, until the exit. `children` weaves in all descendants.

        `after` is an event or its `cursor`. With `children`, events come in the order of Redis's clock until all have
        exited. The order is the same live and later, and one cursor resumes all the logs. It has these limits:

        - Live events come in batches, about a second apart for every 2,000 agents of the tree that have not exited.
        - A child is woven in from its parent's record of having created it. One that the parent only attached to, or
          that was still being spawned when the parent exited, is left out.
        - If a parent has no worker for over 5 s in the middle of a spawn, a live reader gets that child's first events
          late.
        - Resuming from a cursor reads the logs from their start, and each wake-up reads from every log that has not
          ended.
        """
        cursor = after.cursor if isinstance(after, Event) else after
        if cursor is not None and not re.fullmatch(r"\d{1,19}-\d{1,19}(@\w+)?", cursor):
            raise ValueError(f"after must be the cursor of an event from an agent's events(), got {cursor!r}")
        async for page in self._port.pages(cursor, follow, children):
            for entry in page:
                own_result = entry.type == "agent.result" and entry.fields["generation"] == self.generation
                yield entry.event({"data": self._result} if own_result else None)

    async def send(self, data: object, **options: Unpack[SendOptions]) -> str:
        """Put a message in the agent's inbox, and give its id."""
        return await self._send(send_command(self._settings, self._scope, self.name, data, **options))

    async def request(self, data: object, timeout: Duration | None = None) -> Any:
        """Send a message and give the agent's `reply`, as JSON. Raises `AgentExited` or `TimeoutError`."""
        optional_seconds(timeout, "timeout")
        command = send_command(self._settings, self._scope, self.name, data)
        command.message_id += REQUEST_MARK
        entry = await self._wait("reply:" + await self._send(command), timeout)
        if isinstance(entry, dict):
            return raw_json(entry["data"])
        raise self._error(entry, "a reply")

    async def stop_turn(self) -> bool:
        """End a chat's running turn, or else that of the oldest message that waits. False if there is neither.

        The chat and later messages stay. The turn's reply is an error with the code `stopped`.

        The request is hung up on, tools are cancelled, and children that the turn waits for are released. Every open
        call gets a result. An action that a tool had called goes on, as does a background child.
        """
        return await self._port.stop_turn(StopTurn(agent=self.name, generation=self.generation, id=new_id()))

    async def release(self, reason: str | None = None) -> bool:
        """End the agent and its attached descendants. False if it had ended already."""
        command = Release(agent=self.name, generation=self.generation, reason=reason and storable(reason))
        command.by = self._scope.caller.name
        return await self._port.release(command)

    async def pause(self, timeout: Duration | None = None) -> bool:
        """Have the agent and its attached descendants start nothing new, until `Relay.resume`.

        True once their running steps are recorded and no worker has them. False at `timeout`; the pause stands.
        """
        command = Pause(agent=self.name, generation=self.generation, by=self._scope.caller.name)
        return await self._port.pause(command, optional_seconds(timeout, "timeout"))

    async def cancel(self, reason: str | None = None, *, grace: Duration = 30) -> bool:
        """Raise `CancelledError` in the agent, after its attached children, and give it `grace` to clean up.

        It returns at once: False if the agent had ended already.

        The exit's `error` says if the clean-up was cut short. An agent that is blocked, or never began, is released at
        once.
        """
        command = CancelAgent(agent=self.name, generation=self.generation, grace=milliseconds(grace, "grace"))
        command.reason, command.by = reason and storable(reason), self._scope.caller.name
        return await self._port.cancel(command)

    async def status(self) -> Status:
        """Its state now, what it waits for, and its usage."""
        head = await self._port.head()
        if head.generation != self.generation:
            # A later generation has the head now; what is left of this one is in its log.
            ended = await self._port.milestone("exit", None) or {}
            at, cause = ended["position"], ended["cause"]
            head = Head(generation=self.generation, kind=self.kind, state="exited", cause=cause, spawned_at=at, last=at)
            head.tenant, head.labels = self._spawned.who.tenant, self._spawned.who.labels
        return head.status(self.name)

    def __repr__(self) -> str:
        return f"AgentHandle({self.name!r})"

    async def _send(self, command: Send) -> str:
        command.generation = self.generation
        await self._port.send(command)
        return command.message_id

    async def _wait(self, what: str, timeout: Duration | None) -> Fields | Exited | TimedOut:
        entry = await self._port.milestone(what, optional_seconds(timeout, "timeout"))
        if entry is None:
            return TimedOut()
        return _exited(entry) if entry["type"] == "agent.exited" else entry

    def _result_in(self, position: str, fields: Fields) -> Result[Any]:
        data = read_payload(self._result, fields["data"], f"the result of {self.name}", InvalidOutput)
        metadata = msgspec.json.decode(fields.get("metadata", "null"))
        return Result(data, fields["final"] == "true", f"{self.generation}.{position}", metadata)

    def _error(self, outcome: Exited | TimedOut, missing: str) -> Exception:
        if isinstance(outcome, TimedOut):
            return TimeoutError(f"the agent {self.name!r} did not give {missing} in time; it goes on")
        why = ": ".join(filter(None, (outcome.cause, outcome.error_type, outcome.error)))
        error = AgentExited(f"the agent {self.name!r} exited without {missing} ({why})", outcome)
        if outcome.traceback:
            error.add_note(f"\nRemote traceback:\n{outcome.traceback.rstrip()}")
        return error


def _exited(fields: Fields) -> Exited:
    return Exited(
        cast(Cause, fields["cause"]),
        fields.get("error"),
        int(fields["code"]) if "code" in fields else None,
        fields.get("signal"),
        fields.get("error_type"),
        fields.get("traceback"),
    )
