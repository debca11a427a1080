"""`AgentContext`: what an agent's function gets."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Literal, NoReturn, ParamSpec, Unpack, overload
from uuid import UUID, uuid4

import msgspec
from typing_extensions import TypeVar

from ...client.handles.agent import AgentHandle
from ...client.handles.channel import Reaction
from ...client.handles.invocation import Invocation
from ...client.queries.history import Search, SearchOptions
from ...client.relay import Relay
from ...client.requests import CallOptions, InvokeOptions, Recipient, SendOptions, SpawnOptions
from ...model.app.decorators import Returned
from ...model.app.definitions import AgentDefinition, Retries
from ...model.app.handles import Action, Agent
from ...model.durations import Duration, milliseconds
from ...model.errors import InvalidOutput
from ...model.events.entries import check_own_type
from ...model.failures import storable
from ...model.instruments import Work
from ...model.limits import Limit, limits_of
from ...model.marks import labels_in
from ...model.names import channel_name, check_name
from ...model.payloads import JsonSchema
from ...model.results import Message, Wait
from ...model.settings import JSON, admit_name, write_payload
from ...model.usage import Budget, Usage
from ...store.commands.messaging import Join, Leave, Membership
from ..capacity.tokens import TokenReservation
from . import delegation, messaging
from .ahead import RecordsAhead
from .host import Host
from .meters import MeterOptions, RequestMeter
from .raised import listed_classes
from .recorded import recorded_head, run_effect
from .replay.journal import Verdict
from .results import ResultWriter
from .spending import spending_of, token_limiters
from .steps import StepPolicy, run_step

if TYPE_CHECKING:
    from typing_extensions import TypeForm

Deps = TypeVar("Deps", covariant=True, default=Any)
In = TypeVar("In")
T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")
P = ParamSpec("P")

_PLAIN = StepPolicy(Retries())


class StepRunner:
    """Runs steps under one policy. `AgentContext.options` gives one; the context itself has the plain policy."""

    def __init__(self, host: Host, policy: Callable[[str], StepPolicy]) -> None:
        self._host, self._journal, self._settings, self._policy = host, host.journal, host.settings, policy

    async def step(self, name: str, fn: Callable[P, Returned[T]], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run `fn` and record the outcome: its value, read back as its return type, or `StepFailed`.

        - `fn` is a coroutine function, a plain function (run in a thread), or an async generator, whose last value is
          the outcome and whose earlier ones are progress.
        - The arguments must be payloads. Reach a pool or a client through a closure or a bound method. The log has
          only a digest of each, since they may be secrets; `App(record_arguments=True)` stores their first 200 bytes
          too.
        - The value is read back as `fn`'s return type, or as plain JSON if it has none. An error is `StepFailed`, with
          `code` (`step_failed` or `timeout`), `error_type` and `traceback`. Both are the same live and on replay.
        - A step runs at least once, and never again once it is recorded. Inside it, `step_id()` is an idempotency key
          that is the same in every attempt, takeover and retry, unless its arguments have changed. A fork has keys of
          its own.
        - A `timeout` is for each attempt, and cannot stop a thread. Attempts are counted in memory, so a takeover
          counts afresh.

        Inside an async step the context still works, but for `step`, `exit` and `continue_as_new`. What it does there
        is fenced and logged, and not replayed: a recorded step skips all of it, and a step that runs again does all of
        it again. A wait there keeps the agent on its worker. Messages that a step took go back to the inbox unless its
        outcome, a value or its last failure, is recorded. `ctx.relay` is the worker's connection, for steps only; it
        records nothing.
        """
        value: T = await run_step(self._host, self._policy(name), self._progress, name, fn, args, kwargs)
        return value

    async def _progress(self, value: object) -> None:
        await self._note("progress", "agent.progress", value, public=True)

    async def _note(self, kind: str, event_type: str, data: object, public: bool) -> None:
        text = write_payload(self._settings, JSON, data, event_type, InvalidOutput)
        operation = self._journal.operation(kind, event_type, None, "instant")
        await self._journal.record(operation, {"type": event_type, "data": text}, public=public)


class AgentContext(StepRunner, Generic[Deps]):
    """Every method is recorded, so that on a replay it gives what it gave before and does nothing twice.

    An agent is parked when every branch waits on the context and no step runs. When it is evicted from its worker's
    memory, is released or loses its lease, its context is closed and then its branches are cancelled.

    `loop.time()` moves only when a timer fires. Give `asyncio.as_completed` a list. A set or a generator of coroutines
    is refused unless their arguments tell them apart. A framework's plain `def` callback that goes through
    `anyio.to_thread` works, as if it were called directly.

    A lock, a semaphore or a queue that agents share is refused when one agent waits for another on it, or parks while
    it holds one that is a global.
    """

    def __init__(
        self, host: Host, definition: AgentDefinition, results: ResultWriter, deps: Any, memo: str = "null"
    ) -> None:
        super().__init__(host, lambda _: _PLAIN)
        self._definition, self._results, self._deps = definition, results, deps
        self.name, self.kind, self.parent = host.journal.name, definition.kind, host.journal.head.parent
        self.generation, self._memo = host.journal.generation, memo

    @property
    def memo(self) -> Any:
        """What the spawn, or else the last `continue_as_new`, was given as `memo`, as JSON data."""
        return JSON.decode(self._memo)

    @property
    def deps(self) -> Deps:
        deps: Deps = self._deps
        return deps

    @property
    def tenant(self) -> str | None:
        """What this agent starts inherits it, and the labels."""
        return self._journal.head.tenant

    @property
    def labels(self) -> dict[str, str]:
        return labels_in(self._journal.head.labels)

    @property
    def replaying(self) -> bool:
        """Whether the log shows that the code at this point has run before."""
        return self._journal.replaying

    @property
    def run_id(self) -> str:
        """The same on every replay. It is new in a retry, in a fork, and when a resume follows a failure."""
        return self._journal.run_id

    @property
    def budget(self) -> Budget | None:
        """The tightest caps of this agent and of its ancestors as they were when it began, if there are any."""
        return self._journal.head.budget()

    @property
    def result_schema(self) -> JsonSchema:
        """The JSON Schema that a result must fit: the kind's type, and the spawn's `result_schema` on top."""
        return self._results.json_schema()

    @property
    def relay(self) -> Relay:
        """For steps: the worker's connection, with this agent as the caller. Nothing done through it is recorded."""
        return self._host.relay._acting_as(msgspec.structs.replace(self._host.scope, replayed=False))

    def options(
        self,
        *,
        retries: int = 0,
        backoff: Duration = _PLAIN.retries.backoff,
        timeout: Duration | None = None,
        concurrency: int | None = None,
        rate: str | None = None,
        limit: Limit | Iterable[Limit] | None = None,
        id: str | None = None,
        raises: type[Exception] | Iterable[type[Exception]] | Callable[[], Iterable[type[Exception]]] = (),
        reserve: Usage | RequestMeter | None = None,
        background: bool = False,
    ) -> StepRunner:
        """A policy for `.step(...)`. With `id`, a replay matches the step by that alone, whatever its arguments.

        An error of a class in `raises` is not retried, and is raised as that class in place of `StepFailed`.
        Each attempt first waits until it can `reserve` that much of every budget. It should `spend` before it ends.
        While only `background` steps run, the agent parks in its worker's memory, and a drain does not wait.

        An error in `raises` is rebuilt as the nearest class listed, without its `__init__`, from its `args` and those
        attributes that are payloads, as plain JSON. `raises` may also be a function that gives the classes, which is
        called only when the step has failed.
        """
        expected = listed_classes(raises)
        if not isinstance(reserve, Usage | RequestMeter | None):
            raise TypeError(f"reserve takes a Usage, or a meter from ctx.meter(...), got {reserve!r}")
        policy, shared = Retries.of(retries, backoff, timeout), limits_of("", None, None, limit)
        matched_by = None if id is None else check_name(id, "a step's id")
        return StepRunner(
            self._host,
            lambda name: StepPolicy(
                policy,
                limits_of(f"step:{self.kind}:{name}", concurrency, rate, shared),
                matched_by,
                expected,
                reserve,
                background,
            ),
        )

    # Results and events

    async def submit_result(
        self, data: object, *, final: bool = True, metadata: Mapping[str, Any] | None = None
    ) -> None:
        """Append a result. A value that breaks the kind's type or the spawn's `result_schema` is `InvalidOutput`."""
        entry = self._results.entry(data, final, metadata)
        operation = self._journal.operation("result", "", [data, bool(final)], "instant")
        await self._journal.record(operation, entry, public=True)
        self._journal.has_final |= bool(final)

    async def progress(self, value: object) -> None:
        """Append an `agent.progress` event, for watchers."""
        await self._progress(value)

    async def emit(self, type: str, data: object, *, public: bool = False) -> None:
        """Append an event of your own type to the log, and with `public` to the feed."""
        await self._note("emit", check_own_type(admit_name(self._settings, type, "an event's type")), data, public)

    async def spend(self, usage: Usage, *, model: str | None = None) -> None:
        """Count usage against the budgets of this agent and its ancestors. Past its own, it ends or pauses here."""
        if not isinstance(usage, Usage):
            raise TypeError(f"spend takes a Usage, got {usage!r}")
        if not isinstance(model, str | None):
            raise TypeError(f"model must be a model's name, got {model!r}")
        text = msgspec.json.encode(usage).decode()
        journal, ownership = self._journal, self._host.ownership

        def count() -> None:
            journal.draft.spend(usage, model)
            if ownership:
                TokenReservation(token_limiters(journal, ownership)).use(usage.tokens)

        if ownership and (step := journal.current_step()):  # No replay would come here to count it.
            ownership.charge(journal.head, usage, model=model)
            spending_of(journal, ownership, step).tokens.use(usage.tokens)
            await self._remember("spend", text)
        else:
            await self._remember("spend", text, along=count)

    async def usage(self) -> Usage:
        """What this agent and its descendants had spent when it first came here."""
        return (await recorded_head(self._host, "usage", self.name)).status(self.name).usage

    def meter(self, model: str, prompt: object, **options: Unpack[MeterOptions]) -> RequestMeter:
        """A meter for one request to a model. `prompt` is all that will be sent, in any form: only its size counts.

        `max_output_tokens` is the request's own cap. `provider` is an id such as `"anthropic"`, or the URL of its API.
        `reports_cost` says whether the provider may report the cost itself. The last `report` is counted, so do not
        also `spend` it.
        """
        return RequestMeter(self._host, model, prompt, **options)

    # Calls and children

    @overload
    async def call(self, action: Action[None, T], **options: Unpack[CallOptions]) -> T: ...
    @overload
    async def call(self, action: Action[In, T], input: In, **options: Unpack[CallOptions]) -> T: ...
    @overload
    async def call(self, action: str, input: Any = None, **options: Unpack[CallOptions]) -> Any: ...
    async def call(self, action: Any, input: Any = None, **options: Unpack[CallOptions]) -> Any:
        """As `Relay.call`, with this agent as the caller.

        A release, a deadline or a passed budget also cancels each `ctx.call` that has not begun, unless it has an
        `idempotency_key`.
        """
        return await delegation.call(self._host, action, input, options)

    @overload
    async def invoke(self, action: Action[None, T], **options: Unpack[InvokeOptions]) -> Invocation[T]: ...
    @overload
    async def invoke(self, action: Action[In, T], input: In, **options: Unpack[InvokeOptions]) -> Invocation[T]: ...
    @overload
    async def invoke(self, action: str, input: Any = None, **options: Unpack[InvokeOptions]) -> Invocation[Any]: ...
    async def invoke(self, action: Any, input: Any = None, **options: Unpack[InvokeOptions]) -> Invocation[Any]:
        """As `Relay.invoke`, with this agent as the caller."""
        return await delegation.invoke(self._host, action, input, options)

    @overload
    async def spawn(
        self,
        agent: Agent[None, T],
        *,
        result_schema: JsonSchema | None = None,
        detach: bool = False,
        **options: Unpack[SpawnOptions],
    ) -> AgentHandle[T]: ...
    @overload
    async def spawn(
        self,
        agent: Agent[In, T],
        input: In,
        *,
        result_schema: JsonSchema | None = None,
        detach: bool = False,
        **options: Unpack[SpawnOptions],
    ) -> AgentHandle[T]: ...
    @overload
    async def spawn(
        self,
        agent: str,
        input: Any = None,
        *,
        result_schema: JsonSchema | None = None,
        detach: bool = False,
        **options: Unpack[SpawnOptions],
    ) -> AgentHandle[Any]: ...
    @overload
    async def spawn(
        self,
        agent: Agent[In, Any] | str,
        input: In | None = None,
        *,
        result_schema: "TypeForm[T]",
        detach: bool = False,
        **options: Unpack[SpawnOptions],
    ) -> AgentHandle[T]: ...
    async def spawn(
        self,
        agent: Any,
        input: Any = None,
        *,
        result_schema: Any = None,
        detach: bool = False,
        **options: Unpack[SpawnOptions],
    ) -> AgentHandle[Any]:
        """As `Relay.spawn`, with this agent as the parent. Its exit releases the child, unless that is detached.

        An agent that the spawn only attached to is not released. A child that is retried from outside is back under
        its parent's release and budget; if the parent was released or passed its deadline or budget, retry the parent.
        A parent's retry does not reach the children from before its `continue_as_new`: retry those first, and then the
        parent.

        A child's exit, first result and first final result are copied to its parent's log, so `result()` and the
        `wait_for_*` methods work after the child's own log has expired. So does `result()` of an invocation.
        `results()`, `events()`, `status()` and a handle from `ctx.attach` need the other log to be there when they are
        first called.
        """
        return await delegation.spawn(self._host, agent, input, result_schema, detach, options)

    @overload
    async def attach(self, name: str, agent: Agent[Any, T]) -> AgentHandle[T]: ...
    @overload
    async def attach(self, name: str, agent: str | None = None) -> AgentHandle[Any]: ...
    async def attach(self, name: str, agent: Any = None) -> AgentHandle[Any]:
        """As `Relay.attach`."""
        return await delegation.attach(self._host, name, agent)

    # Messages and questions

    async def send(self, to: Recipient, data: object, **options: Unpack[SendOptions]) -> str:
        """As `Relay.send`, with this agent as the sender."""
        return await messaging.send(self._host, to, data, options)

    @overload
    async def receive(self, type: JsonSchema | None = None, *, timeout: Duration | None = None) -> Message[Any]: ...
    @overload
    async def receive(self, type: "TypeForm[T]", *, timeout: Duration | None = None) -> Message[T]: ...
    async def receive(self, type: Any = None, *, timeout: Duration | None = None) -> Message[Any]:
        """The oldest message of that type. The others stay, in order. Raises `TimeoutError`.

        Plain JSON goes to any type that it fits and that has all its keys. A message that was accepted before the
        timeout wins, however far behind the workers are; a later one does not.
        """
        return await messaging.receive(self._journal, type, timeout)

    async def reply(self, message: Message[Any], data: object) -> None:
        """Answer a `request`; or answer, in its thread, a message from a channel or from another agent."""
        await messaging.reply(self._host, message, data)

    def wait_for_stop(self, *, after_message: bool = False) -> asyncio.Future[Any]:
        """Begin a chat's turn, and give a future that `stop_turn` ends. Cancel it when the turn is over.

        With `after_message`, the turn begins when the function next takes a message.
        """
        return messaging.wait_for_stop(self._journal, after_message)

    async def join(self, channel: str) -> None:
        """Get the channel's messages from now on."""
        await self._membership(Join, channel)

    async def leave(self, channel: str) -> None:
        """Stop getting a channel's messages."""
        await self._membership(Leave, channel)

    async def react(
        self, message: Message[Any] | str, emoji: str, *, channel: str | None = None, remove: bool = False
    ) -> None:
        """As `Channel.react`, in this agent's name. A message that is given by its id needs its `channel`."""
        await messaging.react(self._host, Reaction.of(channel, message, emoji, remove))

    async def search(self, channel: str, query: str, **options: Unpack[SearchOptions]) -> list[Message[Any]]:
        """As `Channel.search`: what the history held when the agent first came here."""
        name = admit_name(self._settings, channel_name(channel), "a channel's name")
        return await messaging.search(self._host, name, Search.of(query, **options))

    @overload
    async def ask(self, question: str, *, details: object = None, timeout: Duration | None = None) -> bool: ...
    @overload
    async def ask(
        self, question: str, *, edit: "TypeForm[T]", details: object = None, timeout: Duration | None = None
    ) -> bool | T: ...
    @overload
    async def ask(
        self, question: str, *, type: JsonSchema, details: object = None, timeout: Duration | None = None
    ) -> Any: ...
    @overload
    async def ask(
        self, question: str, *, type: "TypeForm[T]", details: object = None, timeout: Duration | None = None
    ) -> T: ...
    async def ask(
        self,
        question: str,
        *,
        type: Any = bool,
        edit: Any = None,
        details: object = None,
        timeout: Duration | None = None,
    ) -> Any:
        """Ask a person, and give the first answer. Raises `TimeoutError` when the question expires.

        With `edit`, the type of an object, a yes-or-no question also takes such a value: yes, with these changes.

        A type whose rules JSON Schema cannot express, such as a model with a validator function, is refused.
        """
        return await messaging.ask(self._host, question, type, details, timeout, edit)

    def was_asked(self, **details: object) -> bool:
        """Whether the replay has yet to come to a question whose `details` have these members, as JSON data.

        If so, ask it again as it was, and its answer holds. That lets a deploy stop asking without blocking the agents
        that have asked. It records nothing.
        """
        return self._ahead.has_question(details)

    def has_record(
        self, work: str | Action[Any, Any] | Agent[Any, Any], input: object = None, *, id: str | None = None
    ) -> bool:
        """Whether the replay has yet to come to the record of that step, call or spawn, which then does not run again.

        A step is given by its name, and by its `id` or else its one argument. For an action, `id` is the call's
        `idempotency_key`, and for a kind the child's `name`. That lets a deploy begin to ask before some work, without
        asking about what has been done. It records nothing.
        """
        if isinstance(work, str):
            return self._ahead.has_work("step", work, [input], id)
        if not isinstance(work, Action | Agent):
            raise TypeError(f"has_record takes a step's name, an Action or an Agent, got {work!r}")
        return any(self._ahead.has_work(*each) for each in delegation.ways_to_start(self._host, work, input, id))

    # Time, chance and control

    async def sleep(self, d: Duration) -> None:
        """Wait, on Redis's clock and at no cost to a worker."""
        delay = milliseconds(d, "a sleep")
        operation = self._journal.operation("sleep", "", delay / 1000, "rest")
        operation.timeout_ms, operation.wait = delay, Wait("timer", f"{delay / 1000:g} s")
        operation.begin = lambda: self._journal.log_start(operation)
        await self._journal.issue(operation)

    async def now(self) -> datetime:
        """The time in UTC when the agent first came here."""
        now = self._host.clock.now()
        return datetime.fromisoformat(await self._remember("now", f'"{now.isoformat()}"'))

    async def uuid(self) -> UUID:
        """A random id, the same on every replay."""
        return UUID(await self._remember("uuid", f'"{uuid4()}"'))

    @overload
    async def first(self, a: Awaitable[T], b: Awaitable[U], /) -> tuple[Literal[0], T] | tuple[Literal[1], U]: ...
    @overload
    async def first(
        self, a: Awaitable[T], b: Awaitable[U], c: Awaitable[V], /
    ) -> tuple[Literal[0], T] | tuple[Literal[1], U] | tuple[Literal[2], V]: ...
    @overload
    async def first(self, *awaitables: Awaitable[T]) -> tuple[int, T]: ...
    async def first(self, *awaitables: Awaitable[Any]) -> tuple[int, Any]:
        """The index and value of the first to end, or its error. The others are cancelled, unless they are tasks.

        A `receive` that loses takes nothing; a call or a child that loses goes on.
        """
        if not awaitables:
            raise ValueError("first needs something to wait for")
        racers = [asyncio.ensure_future(each) for each in awaitables]
        own = [racer for racer, given in zip(racers, awaitables, strict=True) if racer is not given]
        try:
            await asyncio.wait(racers, return_when=asyncio.FIRST_COMPLETED)
            index = next(index for index, racer in enumerate(racers) if racer.done())
        finally:
            for racer in own:
                racer.cancel()
        messaging.unreceive(self._journal, [racer for racer in own if racer is not racers[index]])
        await self._remember("first", str(index), arguments={"winner": index})
        return index, racers[index].result()

    async def patched(self, id: str) -> bool:
        """False in an agent that had passed this point before the line was there; otherwise true. It never changes.

        It is false while the agent is replaying, or while a retry or a fork has kept records to come. The answer is
        recorded, and holds for that id until `continue_as_new`. Code without the line goes on only if it makes every
        record that follows a true answer, so a rollback blocks.

        Without a patch, changed code is matched with the log by a digest of each operation's arguments, which ignores
        the order of keys and sets, and fields that are at their defaults. That check has limits:

        - `receive`, `now`, `uuid` and asyncio's timers are matched by their count in a branch. One that is added ahead
          of others takes the next one's record, unnoticed unless that changes an argument.
        - A step that is added to or dropped from a branch can change which wins a race. A `first` with another winner
          blocks.
        - A drop is noticed when the code reaches a later record, parks or ends. New steps before that point do run.
        - A new `sleep`, `receive` or `ask` ahead of a record that may not be dropped looks like a drop, and blocks.
        - A renamed step is told from an added one by a trial replay, which runs no step. Where that cannot tell, one
          with the record's arguments counts as renamed, and one with others runs. After a true `patched`, every new
          step runs.
        - A renamed action or kind is a new call or spawn, and runs.
        - The record of a dropped step stays in the log, and blocks a later step of the same name with other arguments.
        - Agents that began under format 1 count over all their branches together.
        """
        return self._journal.patched(check_name(id, "a patch's id"))

    async def continue_as_new(self, input: object = None, *, memo: object = None) -> NoReturn:
        """Start the function again on `input`, with the same name, inbox and children. Replay begins there.

        `memo` is for state that has no place in the input's type. The function then finds it in `ctx.memo`.

        The generation, deadline, budget and everyone's handles stay too. Running steps are cancelled, timers and open
        questions are withdrawn, and no `finally` block can record anything. To reach a child again, pass its name in
        the input and use `ctx.attach`. The earlier log is kept while the agent lives, in the archive if there is one.
        """
        fields = {"input": write_payload(self._settings, self._definition.input, input, self.kind)}
        if memo is not None:
            fields["memo"] = write_payload(self._settings, JSON, memo, "the memo")
        await self._journal.stop(Verdict("continued", fields))

    async def exit(self, error: str | None = None, *, code: int | None = None, signal: str | None = None) -> NoReturn:
        """End here, as `failed` if there is an `error`. `code` and `signal` tell how a process that it ran ended.

        No `finally` block can record anything after it.
        """
        details = {name: storable(str(value)) for name, value in (("error", error), ("signal", signal)) if value}
        if code is not None:
            details["code"] = str(int(code))
        await self._journal.stop(Verdict("exited", {"cause": "failed" if error else "completed", **details}))

    async def block(self, reason: str) -> NoReturn:
        """Block here, for code that finds that it does not fit its log. A `resume` replays the function."""
        await self._journal.stop(Verdict("blocked", {"error": str(reason)}))

    @cached_property
    def _ahead(self) -> RecordsAhead:
        return RecordsAhead(self._journal)

    def _work(self) -> Work:
        return self._journal._work()

    async def _membership(self, change: type[Membership], channel: str) -> None:
        name = admit_name(self._settings, channel_name(channel), "a channel's name")
        await run_effect(
            self._journal, change(channel=name, agent=self.name, generation=self._journal.generation), name, []
        )

    async def _remember(
        self, kind: str, value: str, arguments: object = None, along: Callable[[], None] | None = None
    ) -> Any:
        operation = self._journal.operation(kind, "", arguments, "instant")
        outcome = await self._journal.record(operation, operation.entry("completed", {"value": value}), along=along)
        return msgspec.json.decode(outcome["value"])
