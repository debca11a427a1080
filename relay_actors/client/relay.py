"""`Relay`: a connection to one namespace."""

import asyncio
import os
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable, Iterable, Mapping, Sequence
from copy import copy
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, Unpack, overload

from msgspec.structs import replace
from redis.credentials import CredentialProvider

from ..model.app.actor import Actor
from ..model.app.handles import Action, Agent
from ..model.app.options import check_options
from ..model.app.schedules import ScheduleDefinition, ScheduleInfo, ScheduleOptions, check_paused
from ..model.app.signatures import accepts
from ..model.durations import Duration, optional_milliseconds, optional_seconds, seconds
from ..model.events.events import Emitted, Event
from ..model.events.predicates import Named, Predicate, as_predicate, name_of_one
from ..model.info import ArchiveInfo, Catalog, LimitInfo, Overview, ServerInfo, UsageTotal
from ..model.limits import Numbers
from ..model.marks import check_labels, check_tenant
from ..model.names import channel_name
from ..model.payloads import JsonSchema, Schema
from ..model.results import Caller, DeadLetter, MappedFailure, MappedResult, Message, Page, Question, SavedState, Status
from ..model.settings import JSON, Settings, admit_name
from ..model.usage import Budget
from ..store.archive.location import locate
from ..store.archive.runs import restore_head
from ..store.commands.agents import Resume, Retry, Spawned
from ..store.commands.feed import RemoveListener
from ..store.commands.messaging import Join
from ..store.commands.schedules import RemoveSchedule
from ..store.confinement import ConfinedStore, denied
from ..store.ids import new_id
from ..store.inspection import read_servers
from ..store.logs import read_head
from ..store.store import Store, check_namespace
from ..store.transport.endpoints import endpoint_for
from . import control, feed, forks, requests, schedules
from .feed import Subscription
from .handles.agent import AgentHandle
from .handles.channel import Channel
from .handles.invocation import CallWait, DirectCall, Invocation, output_of
from .handles.ports import DirectAgent
from .mapping import map_inputs
from .queries import actors, dead_letters, limits, questions
from .queries.agents import check_parents_allow_retry
from .queries.archive import UsageFilters, read_archive, read_usage
from .queries.catalog import read_catalog
from .queries.inbox import unread_messages
from .queries.listing import AgentFilters, checked_filters, list_agents, wanted_tenant
from .queries.overview import read_overview
from .requests import (
    CallOptions,
    InvokeOptions,
    MapOptions,
    Recipient,
    RetryOptions,
    SendOptions,
    SpawnOptions,
    as_action,
    as_actor,
    as_agent,
    checked_kind,
    result_type,
)
from .scope import Scope, marked

if TYPE_CHECKING:
    from typing_extensions import TypeForm

In = TypeVar("In")
Out = TypeVar("Out")
E = TypeVar("E", bound=Event)

_MARKS = "tenant=, labels= or priority="


class Relay:
    """An async context manager. `name` is the caller's name in what it sends; `shards` applies to a new namespace.

    `url` and `namespace` default to `RELAY_URL` and `RELAY_NAMESPACE`, as for the commands.
    With `create=False`, a namespace or an embedded server that does not exist yet is `NotFound`, and is not made.
    `credential_provider` is asked at each new connection. By default it is what `RELAY_CREDENTIAL_PROVIDER` names.
    `archive` is a `sqlite:///` or `postgresql://` URL, or `"none"`. It defaults to `RELAY_ARCHIVE`.

    It works on the event loop that opened it. docs/run/redis.md lists the URLs. `memory://` has 4 shards.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        namespace: str | None = None,
        name: str = "sdk",
        shards: int | None = None,
        settings: Settings | None = None,
        create: bool = True,
        credential_provider: CredentialProvider | None = None,
        archive: str | None = None,
    ) -> None:
        if namespace is None:
            namespace = os.environ.get("RELAY_NAMESPACE") or "relay"
        check_namespace(namespace, shards)
        self.namespace = namespace
        self.settings = settings or Settings.from_env()
        self._scope = Scope(Caller(admit_name(self.settings, name, "a client's name")))
        self._endpoint = endpoint_for(url, credential_provider)
        self._archive = locate(archive, self._endpoint.folder)
        self._shards, self._create = shards, create
        self._opened: Store | None = None
        self._subscriptions: set[Subscription] = set()
        self._announcing: set[asyncio.Future[Any]] = set()

    async def __aenter__(self) -> Self:
        if self._opened:
            raise RuntimeError("this Relay is open already")
        store = Store(self._endpoint, self.namespace, self.settings, self.name, archive=self._archive)
        await store.open(self._shards, self._create)
        self._opened = store
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._scope.confined:
            return  # The connection is other tenants' too.
        for subscription in list(self._subscriptions):
            await subscription.close()
        store, self._opened = self._opened, None
        if store:
            await store.close()

    @property
    def name(self) -> str:
        return self._scope.caller.name

    @property
    def healthy(self) -> bool:
        """False while any of its connections is lost."""
        return self._opened is not None and self._opened.health.ok

    def acting_as(self, name: str) -> Self:
        """This open connection under another caller's name, for a service that acts for many. Do not close it.

        Its idempotency keys are that caller's own, and a name that it gives an agent gains the agent no rights.
        """
        caller, own = Caller(admit_name(self.settings, name, "a client's name")), self._scope
        return self._acting_as(Scope(caller, remote=True, marks=own.marks, confined=own.confined))

    def for_tenant(self, name: str) -> Self:
        """This connection as one tenant has it: it starts only that tenant's work, and sees no other. Do not close it.

        A name that it gives a new agent must begin with `NAME:`. What has no tenant, such as channels, is denied.
        """
        if self.tenant not in (None, check_tenant(name)):
            raise denied(str(self.tenant), "another tenant's work")
        return self._acting_as(replace(self._scope, marks=self._scope.marks.given({"tenant": name}), confined=True))

    @property
    def tenant(self) -> str | None:
        """The tenant that `for_tenant` has confined it to."""
        return self._scope.marks.tenant if self._scope.confined else None

    def __repr__(self) -> str:
        return f"Relay({self._endpoint.label!r}, namespace={self.namespace!r})"

    # Actions

    @overload
    async def invoke(self, action: Action[None, Out], **options: Unpack[InvokeOptions]) -> Invocation[Out]: ...
    @overload
    async def invoke(self, action: Action[In, Out], input: In, **options: Unpack[InvokeOptions]) -> Invocation[Out]: ...
    @overload
    async def invoke(self, action: str, input: Any = None, **options: Unpack[InvokeOptions]) -> Invocation[Any]: ...
    async def invoke(self, action: Any, input: Any = None, **options: Unpack[InvokeOptions]) -> Invocation[Any]:
        """Start a call. Once this returns, the call is not lost."""
        store = self._store
        command = requests.invoke_command(self.settings, self._scope, action, input, options, awaited=False)
        if self._announcing:
            await asyncio.wait(self._announcing)
        if command.tenant or command.labels or command.priority:
            await store.namespace.require_upgrade(_MARKS)
        accepted = await store.submit(marked(command, store))
        port = DirectCall(store, command.call, started_here=True, created=accepted.created)
        return Invocation(command.call, accepted.created, as_action(action).output, port)

    @overload
    async def call(self, action: Action[None, Out], **options: Unpack[CallOptions]) -> Out: ...
    @overload
    async def call(self, action: Action[In, Out], input: In, **options: Unpack[CallOptions]) -> Out: ...
    @overload
    async def call(self, action: str, input: Any = None, **options: Unpack[CallOptions]) -> Any: ...
    async def call(self, action: Any, input: Any = None, **options: Unpack[CallOptions]) -> Any:
        """Start a call and give its output. A `TimeoutError` stops the wait, not the call."""
        store, timeout = self._store, optional_seconds(options.get("timeout"), "timeout") if options else None
        command = requests.invoke_command(self.settings, self._scope, action, input, options, awaited=True)
        if self._announcing:
            await asyncio.wait(self._announcing)
        if command.tenant or command.labels or command.priority:
            await store.namespace.require_upgrade(_MARKS)
        outcome = await CallWait(store).outcome(marked(command, store), timeout, is_own=not command.token)
        return output_of(outcome, JSON if command.bare else action.output)

    @overload
    def invocation(self, id: str) -> Invocation[Any]: ...
    @overload
    def invocation(self, id: str, action: Action[Any, Out]) -> Invocation[Out]: ...
    def invocation(self, id: str, action: Action[Any, Any] | None = None) -> Invocation[Any]:
        """The call with that id. Its output is JSON unless `action` gives the type."""
        port = DirectCall(self._store, admit_name(self.settings, id, "an invocation's id"))
        return Invocation(id, False, JSON if action is None else as_action(action).output, port)

    def action(self, name: str) -> Action[Any, Any]:
        """An untyped handle, for its predicates."""
        return Action(name)

    # Agents

    @overload
    async def spawn(
        self, agent: Agent[None, Out], *, result_schema: JsonSchema | None = None, **options: Unpack[SpawnOptions]
    ) -> AgentHandle[Out]: ...
    @overload
    async def spawn(
        self,
        agent: Agent[In, Out],
        input: In,
        *,
        result_schema: JsonSchema | None = None,
        **options: Unpack[SpawnOptions],
    ) -> AgentHandle[Out]: ...
    @overload
    async def spawn(
        self, agent: str, input: Any = None, *, result_schema: JsonSchema | None = None, **options: Unpack[SpawnOptions]
    ) -> AgentHandle[Any]: ...
    @overload
    async def spawn(
        self,
        agent: Agent[In, Any] | str,
        input: In | None = None,
        *,
        result_schema: "TypeForm[Out]",
        **options: Unpack[SpawnOptions],
    ) -> AgentHandle[Out]: ...
    async def spawn(
        self, agent: Any, input: Any = None, *, result_schema: Any = None, **options: Unpack[SpawnOptions]
    ) -> AgentHandle[Any]:
        """Start an agent, or attach to the one of that name and input.

        A bare name that no worker has ever hosted is `NotFound`. A handle sees only its own generation.

        When the name is taken, `if_exists` decides:

        - `"attach"`, the default, gives the existing agent's handle, with `created == False`, and applies no other
          option. With another kind or input it is a `Conflict`.
        - `"replace"` releases the agent and starts a new generation, with an empty inbox. That replaces in turn each
          attached child of the old run that it spawns again.
        - `"retry"` retries an agent that exited without completing, or starts afresh if the input differs. For any
          other agent it is as `"attach"`.

        A `result_schema` with rules that JSON Schema cannot carry, such as a validator, is `InvalidSchema`.
        """
        store = self._store
        command = requests.spawn_command(
            self.settings, self._scope, agent, input, result_schema=result_schema, **options
        )
        if self._announcing:
            await asyncio.wait(self._announcing)
        if command.tenant or command.labels or command.priority:
            await store.namespace.require_upgrade(_MARKS)
        if command.on_failure:
            await store.namespace.require_upgrade("on_failure=")
        if command.on_exceeded:
            await store.namespace.require_upgrade("on_exceeded=")
        spawned = await store.submit(marked(command, store))
        # The spawn has already queued these; doing them here too makes it a member by the time this returns.
        for channel in command.channels:
            await store.submit(Join(channel=channel, agent=command.agent, generation=spawned.who.generation))
        return self._handle(spawned, result_type(agent, result_schema))

    @overload
    async def attach(self, name: str, agent: Agent[Any, Out]) -> AgentHandle[Out]: ...
    @overload
    async def attach(self, name: str, agent: str | None = None) -> AgentHandle[Any]: ...
    async def attach(self, name: str, agent: Any = None) -> AgentHandle[Any]:
        """The handle of the latest generation of that name. Its results are JSON unless `agent` gives their type."""
        head = await read_head(self._store, admit_name(self.settings, name, "an agent's name"))
        return self._handle(Spawned(head.identity(name), created=False), checked_kind(name, head.kind, agent))

    @overload
    async def retry(self, name: str, agent: Agent[Any, Out], **options: Unpack[RetryOptions]) -> AgentHandle[Out]: ...
    @overload
    async def retry(self, name: str, agent: None = None, **options: Unpack[RetryOptions]) -> AgentHandle[Any]: ...
    async def retry(self, name: str, agent: Any = None, **options: Unpack[RetryOptions]) -> AgentHandle[Any]:
        """Start the next generation of an agent that did not complete, keeping what it did successfully.

        With `at`, it keeps only what a fork there would.

        For an agent that is alive or has completed, it is a `Conflict`. The new generation has the same input, inbox,
        channels and usage, and its deadline counts afresh. A parent that has already been given the failure will not
        get the new result, and a warning says so.

        docs/build/replay.md says what is kept.

        In a retry or a fork, an operation whose arguments have changed simply runs. So does a step with an id, under a
        new `step_id()`, and the questions after it are asked again; arguments that are not payloads count as
        unchanged. A kept value that no longer fits its type blocks.

        Once something that had failed has run again, the code may take another path. From there on `receive`, `now`,
        `uuid` and asyncio's timers are told apart by the text of the lines that lead to them. One whose line the fix
        has edited is new: it gets a new value, or waits for a new message. Where the path has changed:

        - Identical operations in one branch, and those on one line of a loop, are matched by count, so a round that
          was skipped before can take a later round's record. Give steps distinct arguments, or ids.
        - A `receive`, `now` or `uuid` that another branch now makes, as when workers share a queue, is new while the
          old branch lives. A step that has moved so runs again if its old branch waits for a person, a message or a
          time.
        - Identical steps behind a lock may swap their outcomes.
        """
        check_options("retry", options, RetryOptions.__optional_keys__)
        await self.attach(name, agent)
        await check_parents_allow_retry(self._store, name)
        deadline = optional_milliseconds(options.get("deadline"), "deadline")
        command = Retry(agent=name, generation=new_id()[:16], deadline=deadline)
        if (budget := options.get("budget")) is not None:
            command.set_budget(budget)
        if command.on_exceeded:
            await self._store.namespace.require_upgrade("on_exceeded=")
        if (at := options.get("at")) is not None:
            await forks.retry_at(self._store, command, at)
        await restore_head(self._store, name)
        spawned = await self._store.submit(marked(command, self._store))
        return self._handle(spawned, JSON if agent is None else as_agent(agent).result)

    async def fork(
        self,
        source: str | Named,
        at: Event | str,
        *,
        name: str | None = None,
        outcome: object = ...,
        budget: Budget | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> AgentHandle[Any]:
        """A new agent that keeps the source's records before `at`, and goes on live from there, on today's code.

        `at` is an event of the source's log, or an operation's name. With `outcome`, that operation is given the value.

        The source may be running or have exited, and is not touched. The same fork under the same `name` attaches.
        `Status.forked_from` names the source.
        """
        source_name = admit_name(self.settings, name_of_one(source, "source"), "an agent's name")
        spawned = await forks.fork(self._store, self._scope, source_name, at, name, outcome, budget, labels)
        return self._handle(spawned, getattr(source, "_result", JSON))

    async def resume(self, name: str, *, keep: bool | None = None, budget: Budget | None = None) -> bool:
        """Lift an agent's own pause, or else let one that is blocked go on. False if it was neither.

        `budget` is a new total, which one that its budget has paused needs. It is taken in any state but `exited`.
        Where an operation's arguments or name have changed, `keep=True` gives it the old record; False runs it anew.
        """
        command = Resume(agent=admit_name(self.settings, name, "an agent's name"), by=self.name)
        if keep is not None:
            await self._store.namespace.require_upgrade("resume(keep=)")
            command.keep = "true" if keep else "false"
        if budget is not None:
            if keep is not None:
                raise ValueError("keep= settles a block and budget= lifts a pause: resume once with each")
            await self._store.namespace.require_upgrade("resume(budget=)")
            command.set_budget(budget)
        return await self._store.submit(command)

    async def delete(self, name: str) -> None:
        """Erase an agent that has exited with its exited descendants, or an idle actor, and their dead letters.

        Every generation goes, and the name is then free. What the agent gave to others stays, such as its messages.
        Its calls and its events on the feed go with their own retention. A delayed call to a deleted actor starts that
        actor anew.

        It erases from the archive too. What the agent spent stays in the totals, without its labels. A large payload
        goes once two daily sweeps have found no reference to it.
        """
        await control.delete(self._store, admit_name(self.settings, name, "an agent's name"))

    async def agents(
        self,
        *,
        order: Literal["newest"] | None = None,
        limit: int = 100,
        after: str | None = None,
        **filters: Unpack[AgentFilters],
    ) -> Page[Status]:
        """A page of the agents that pass every filter given. By a tenant, a label, a cause or a time, newest first.

        It gives the latest generation of each, and lists actors too, under their kind. `limit` is 100 by default, and
        up to 10,000. Pass a page's `next` as `after`, with the same filters. `order="newest"` holds across shards.

        A listing reads an index that is written with each change of state, through whichever filter matches the fewest
        agents. It never uses `KEYS` or `SCAN`. Unless it is newest first, the order is by shard, then by name (by kind
        first, if there is no filter).

        Pages are not a snapshot. An agent that passes the filters throughout appears once; one that changes meanwhile
        may or may not.
        """
        return await list_agents(self._store, checked_filters(self._store, filters), order, limit, after)

    @overload
    def map(
        self, agent: Agent[In, Out], inputs: Iterable[In] | AsyncIterable[In], **options: Unpack[MapOptions]
    ) -> AsyncGenerator[MappedResult[Out] | MappedFailure]: ...
    @overload
    def map(
        self, agent: str, inputs: Iterable[Any] | AsyncIterable[Any], **options: Unpack[MapOptions]
    ) -> AsyncGenerator[MappedResult[Any] | MappedFailure]: ...
    def map(
        self, agent: Any, inputs: Iterable[Any] | AsyncIterable[Any], **options: Unpack[MapOptions]
    ) -> AsyncGenerator[MappedResult[Any] | MappedFailure]:
        """Run one agent, `NAME-INDEX`, for each input. The same `name` again resumes, and repeats no finished input.

        An input that breaks the agent's type is an `Exited` with the cause `failed`. An error from `inputs` itself is
        raised after the outcomes before it. Type checkers narrow the outcome by `ok` (pyright after `ok is True`).

        - Inputs are matched by position. A changed input fails with the `error_type` `Conflict`; but with
          `retry_failed`, a corrected input replaces one whose agent failed.
        - An input whose agent has passed its retention runs again.
        - A map waits for an agent that is blocked or has an open question. Give the kind a `deadline` to bound that.
        - To stop reading early, wrap the map in `contextlib.aclosing`. That releases no agent.
        """
        check_options("map", options, MapOptions.__optional_keys__)
        batch, concurrency, ordered = (
            options.pop("name", None),
            options.pop("concurrency", 64),
            options.pop("ordered", False),
        )
        if not isinstance(concurrency, int) or concurrency < 1:
            raise ValueError(f"concurrency must be a whole number, 1 or more, got {concurrency!r}")
        if batch is None:
            batch = (f"{self.tenant}:" if self.tenant else "") + requests.own_name(as_agent(agent).kind, new_id())
        admit_name(self.settings, batch, "a batch's name")
        requests.marks_for(self._scope, options)
        each: Any = {"if_exists": "retry" if options.pop("retry_failed", False) else "attach", **options}

        async def spawn(input: Any, name: str) -> AgentHandle[Any]:
            return await self.spawn(agent, input, name=name, **each)

        return map_inputs(spawn, inputs, batch, concurrency, ordered)

    async def catalog(self) -> Catalog:
        """The actions and agent kinds that workers have announced, with their JSON Schemas."""
        return await read_catalog(self._store)

    async def overview(self) -> Overview:
        """Workers, backlogs, listeners' lag, and counts of agents and of what ended in the last hour."""
        return await read_overview(self._whole("the overview"))

    async def usage(self, by: str | Sequence[str] = (), **filters: Unpack[UsageFilters]) -> list[UsageTotal]:
        """What agents have spent, grouped `by` any of "tenant", "kind", "model", "day" (in UTC) and labels' keys.

        It needs an archive. For a label that has one of those four names, write "label:" before it.
        """
        return await read_usage(self._store, by, filters)

    async def archive(self) -> ArchiveInfo | None:
        """Whether the namespace's archive answers, and how much waits to move there. None if it has none.

        While the archive is down, listing exited agents and attaching to an unknown name are `Unavailable`, never
        `NotFound`. An export and import is the way from SQLite to PostgreSQL.
        """
        return await read_archive(self._whole("the state of the archive"))

    async def servers(self) -> tuple[ServerInfo, ...]:
        """The version, persistence and memory of Redis: of each primary, on a Cluster."""
        endpoint = self._whole("the state of Redis").endpoint
        return await read_servers(endpoint, seconds(self.settings.reply_timeout, "reply_timeout"))

    # Limits

    async def set_limit(
        self,
        name: str,
        *,
        tenant: str | None = None,
        concurrency: int | None = None,
        rate: str | None = None,
        tokens: str | None = None,
    ) -> None:
        """Replace the stored numbers of a limit, or of one tenant's share. One left out is the code's; 0 holds work.

        A tenant's own numbers come before those with no tenant, which for a `per_tenant` limit are each tenant's
        default. A name that no worker has announced or used is `NotFound`, as is a step's that has no stored numbers
        and has been unused for eight days beyond its window.
        """
        numbers = Numbers(concurrency, *("0/s" if each in (0, "0") else each for each in (rate, tokens)))
        await limits.set_limit(self._whole("a limit"), name, tenant, numbers)

    async def limits(self) -> list[LimitInfo]:
        """Every limit, and each tenant's share that is set or in use, with what holds and awaits it."""
        return await limits.list_limits(self._whole("a limit"))

    # Messages and questions

    async def send(self, to: Recipient, data: object, **options: Unpack[SendOptions]) -> str:
        """Send a message to an agent or to a `#channel`, and give its id.

        Sending to an agent raises `NotFound` if there is none, `AgentExited` if it has ended, and `LimitExceeded` if
        its inbox holds `max_inbox` messages.

        All members get a channel's messages in one order. Workers copy a channel's message to its members after `send`
        returns, and that sender's next message by another route waits for the copies.
        """
        command = requests.send_command(self.settings, self._scope, to, data, **options)
        await self._store.send(marked(command, self._store))
        return command.message_id

    async def inbox(self, agent: str | Named, *, limit: int = 100) -> list[Message]:
        """The oldest messages that an agent has not taken yet, or had not when it exited. Their data is JSON."""
        handle = await self.attach(name_of_one(agent, "agent"))
        return await unread_messages(self._store, handle.name, limit)

    def channel(self, name: str) -> Channel:
        """A `#channel`, for its members and history. It exists as soon as it is named."""
        return Channel(
            self._whole("a channel"), admit_name(self.settings, channel_name(name), "a channel's name"), self._scope
        )

    async def questions(
        self,
        *,
        agent: str | Named | None = None,
        tenant: str | None = None,
        labels: Mapping[str, str] | None = None,
        limit: int | None = None,
        after: str | Question | None = None,
    ) -> list[Question]:
        """The open questions, oldest first. For the next `limit` of them, pass the last one as `after`."""
        store, name = self._store, None if agent is None else name_of_one(agent, "agent=")
        cursor = after.cursor if isinstance(after, Question) else after
        return await questions.open_questions(
            store, name, wanted_tenant(store, tenant), check_labels(labels), limit, cursor
        )

    async def answer(self, question: str | Question, value: object, *, by: str | None = None) -> None:
        """Answer a question, by its id. A value that does not fit is `InvalidInput`; a second answer a `Conflict`.

        A question that has expired, whose agent has exited, or that lost a `ctx.first` is `NotFound`. `by` defaults to
        the `Relay`'s name. Answering needs neither the agent's code nor a running worker.
        """
        id = question.id if isinstance(question, Question) else question
        await questions.answer(self._store, id, value, self.name if by is None else by)

    # Stateful actors

    async def state(self, actor: Actor[Out], key: str, at: Event | str | datetime | None = None) -> Out:
        """An actor's state now, or just after one of its events or an action's, or at a time.

        A key that was never called has the first state. `at` may also be an event's id. Turns that commit together
        record all their events before their answers. It runs in the calling process, and needs the actor's definition
        but no worker.
        """
        name = requests.actor_name(self.settings, as_actor(actor).kind, key)
        return await actors.state_of(self._whole("a stateful actor"), actor, name, at)

    async def saved_state(self, name: str) -> SavedState | None:
        """For a process without the actor's code: the latest snapshot of `KIND/KEY`, or None if it has none."""
        return await actors.saved_state(self._whole("a stateful actor"), admit_name(self.settings, name, "a name"))

    def history(self, actor: Actor[Any], key: str) -> AsyncIterator[Emitted]:
        """The events that an actor has recorded, oldest first, as they are stored."""
        name = requests.actor_name(self.settings, as_actor(actor).kind, key)
        return actors.history_of(self._whole("a stateful actor"), name)

    # Listeners

    async def cursor(self) -> str:
        """The present, for `after=`."""
        return feed.cursor_of((await feed.present(self._store)).positions)

    @overload
    def events(
        self, predicate: Predicate[E], after: str | Event | datetime | None = None, *, follow: bool = True
    ) -> AsyncGenerator[E]: ...
    @overload
    def events(
        self, predicate: str = "*", after: str | Event | datetime | None = None, *, follow: bool = True
    ) -> AsyncGenerator[Event]: ...
    def events(
        self, predicate: Any = "*", after: str | Event | datetime | None = None, *, follow: bool = True
    ) -> AsyncGenerator[Any]:
        """The matching events from now on, or after a cursor, a time or `"oldest"`. Without `follow`, up to now.

        A process's readers that have caught up share one read, and an event wakes only those of its type and its
        action, agent, channel or sender. A `where` function is run for each such event, so where thousands wait,
        prefer `agent.exited()` to a `where` on the name.

        A shard that is down holds back only its own events, from durable listeners too. Finding the present takes
        every shard, so meanwhile `cursor()`, and a new listener without `after`, raise `Unavailable`.
        """
        store, selected = self._store, as_predicate(predicate)
        return feed.events(store, selected, feed.starting_point(store, after), follow)

    @overload
    async def once(
        self, predicate: Predicate[E], timeout: Duration | None = None, after: str | Event | None = None
    ) -> E: ...
    @overload
    async def once(
        self, predicate: str, timeout: Duration | None = None, after: str | Event | None = None
    ) -> Event: ...
    async def once(self, predicate: Any, timeout: Duration | None = None, after: str | Event | None = None) -> Any:
        """The first matching event. Raises `TimeoutError`.

        Even with `timeout=0`, past events are searched, for up to 1 s.
        """
        store, selected, limit = self._store, as_predicate(predicate), optional_seconds(timeout, "timeout")
        return await feed.first(store, selected, feed.starting_point(store, after), limit)

    @overload
    async def add_listener(self, predicate: Predicate[E], handler: Callable[[E], object]) -> Subscription: ...
    @overload
    async def add_listener(self, predicate: str, handler: Callable[[Any], object]) -> Subscription: ...
    async def add_listener(self, predicate: Any, handler: Callable[[Any], object]) -> Subscription:
        """Call `handler(event)` on this loop, one at a time, for each matching event from now on.

        An exception in the handler is logged.
        """
        if not accepts(handler, 1):
            raise TypeError(f"a listener's handler must be a function of (event), got {handler!r}")
        subscription = Subscription(self._store, as_predicate(predicate), handler, await feed.present(self._store))
        self._subscriptions.add(subscription)
        subscription._task.add_done_callback(lambda _: self._subscriptions.discard(subscription))
        return subscription

    async def remove_listener(self, group: str) -> bool:
        """Delete a durable listener's position, so that it no longer holds the feed back. False if there was none."""
        return any(await self._store.everywhere(RemoveListener(group=admit_name(self.settings, group, "a group"))))

    # Schedules

    async def schedule(
        self,
        name: str,
        when: str | None = None,
        target: Action[In, Any] | Agent[In, Any] | str | None = None,
        input: In | None = None,
        **options: Unpack[ScheduleOptions],
    ) -> None:
        """Create or update a schedule, which starts `target` once at each tick of the cron expression `when`.

        With only a name and `paused=`, it pauses one or lets it go on.

        `target` is an `Agent`, an `Action`, or a name that a worker has announced. `input` is checked now and stored.
        Calls are made in the name of the client that wrote the schedule, so the action's `available_to` and policy
        apply.
        """
        store, name = self._store, admit_name(self.settings, name, "a schedule's name")
        if self._announcing:
            await asyncio.wait(self._announcing)
        if when is None and target is None and input is None and options.keys() == {"paused"}:
            await schedules.write(store, name, None, check_paused(options["paused"]))
            return
        if when is None or target is None:
            raise TypeError("schedule needs `when` and `target`, unless it is given only a name and paused=")
        handle = await schedules.find_target(store, target) if isinstance(target, str) else target
        definition = ScheduleDefinition.of(name, when, handle, input, **options)
        await schedules.write(store, name, schedules.plan_of(self.settings, self._scope, definition), definition.paused)

    async def schedules(self) -> list[ScheduleInfo]:
        """Every schedule, by name, with its last and next ticks and how many it has skipped."""
        if self._announcing:
            await asyncio.wait(self._announcing)
        return await schedules.list_schedules(self._store)

    async def unschedule(self, name: str) -> bool:
        """Remove a schedule. Its runs go on. False if there was none."""
        return await self._store.submit(RemoveSchedule(schedule=admit_name(self.settings, name, "a schedule's name")))

    # Dead letters

    async def dead_letters(
        self,
        *,
        tenant: str | None = None,
        labels: Mapping[str, str] | None = None,
        limit: int = 100,
        after: str | None = None,
    ) -> Page[DeadLetter]:
        """A page of the work that was given up."""
        store = self._store
        return await dead_letters.list_dead_letters(
            store, wanted_tenant(store, tenant), check_labels(labels), limit, after
        )

    async def redrive(self, letter: str | DeadLetter) -> Invocation[Any] | None:
        """Send a dead letter's work again and delete the letter. A call gives its new invocation."""
        call = await dead_letters.redrive(self._store, letter if isinstance(letter, str) else letter.id)
        return None if call is None else self.invocation(call)

    async def discard(self, letter: str | DeadLetter) -> bool:
        """Delete a dead letter. False if it was gone."""
        return await dead_letters.discard(self._store, letter if isinstance(letter, str) else letter.id)

    @property
    def _store(self) -> Store:
        if self._opened is None:
            raise RuntimeError("this Relay is not open: use it inside `async with Relay(...) as relay`")
        if self._opened.loop is not asyncio._get_running_loop():
            raise RuntimeError(
                "a Relay works only on the event loop that opened it. In an agent, use `ctx` or do this in a step; "
                "in a plain `def` handler, make the handler `async def`."
            )
        if self._scope.confined and (tenant := self._scope.marks.tenant):
            return ConfinedStore(self._opened, tenant)
        return self._opened

    def _whole(self, what: str) -> Store:
        """For what belongs to no tenant."""
        if self.tenant:
            raise denied(self.tenant, what)
        return self._store

    def _acting_as(self, scope: Scope) -> Self:
        view = copy(self)
        view._scope = scope
        return view

    def _handle(self, spawned: Spawned, result: Schema[Any]) -> AgentHandle[Any]:
        port = DirectAgent(self._store, spawned.who, spawned.created)
        return AgentHandle(spawned, result, port, self.settings, self._scope)
