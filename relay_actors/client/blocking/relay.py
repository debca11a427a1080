"""`BlockingRelay`: a connection to one namespace, for code that is not async."""

from collections.abc import Callable, Generator, Iterable, Mapping
from copy import copy
from datetime import datetime
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack, overload

from redis.credentials import CredentialProvider

from ...model.app.actor import Actor
from ...model.app.handles import Action, Agent
from ...model.durations import Duration
from ...model.errors import RelayError
from ...model.events.events import Emitted, Event
from ...model.events.predicates import Named, Predicate
from ...model.names import channel_name
from ...model.payloads import JsonSchema
from ...model.results import DeadLetter, MappedFailure, MappedResult
from ...model.settings import Settings, admit_name
from ...model.usage import Budget
from ..relay import Relay
from ..requests import CallOptions, InvokeOptions, MapOptions, RetryOptions, SpawnOptions
from .bridge import Bridge, Connections, blocking
from .connection import Errands
from .handles import BlockingAgentHandle, BlockingChannel, BlockingInvocation
from .inputs import fetched
from .subscription import BlockingSubscription

if TYPE_CHECKING:
    from typing_extensions import TypeForm

In = TypeVar("In")
Out = TypeVar("Out")
E = TypeVar("E", bound=Event)


class BlockingRelay:
    """`Relay` without `await`. Make one and share it: it connects when first used, and again in each forked child.

    How it differs from `Relay`:

    - Its handles are `BlockingAgentHandle`, `BlockingInvocation`, `BlockingChannel` and `BlockingSubscription`.
    - Its streams are generators. Dropping or closing one ends the stream.
    - It needs neither `with` nor `close()`.
    - `map` reads its inputs on the thread that iterates, so a QuerySet or a cursor will do.
    - `add_listener` calls a plain function on a thread of its own, and that function may use the relay.

    All threads of a process share one background thread and one set of connections, and calls that they make together
    go to Redis in one batch. Context variables go with each call, so a trace continues into the worker.

    A forked child, such as a worker of `gunicorn --preload`, makes its own connections when it first needs them. It
    never reads, writes or closes its parent's. The relay, handles, invocations and channels work there. An iterator
    from before the fork raises `RuntimeError`, and a listener runs in the parent only.

    A fork waits until the background thread is at rest, for 10 s at most, so that the child inherits no lock in a held
    state. That is noticeable only while a host name is being looked up or the embedded server is starting.

    Ctrl-C ends a wait with `KeyboardInterrupt`. Like a timeout, it does not stop the work, and the relay remains
    usable. `close()` ends this process's connections and listeners, and waits in other threads raise `Unavailable`. A
    relay that nothing refers to closes itself.

    - A plain `def` handler or step may use it. An agent's own function must use `ctx`, whose calls are recorded.
    - `where` filters and payloads' validators run on the background thread. Keep them quick; they cannot use the
      relay.
    - An iterator has no timeout. `relay.once(predicate, timeout, after=event)` takes the next event with one.
    - If the parent has used the relay before it forks, the child holds idle copies of its sockets, so Redis sees those
      connections until both have gone. Python 3.12 and later also warn of a fork by a process that has a thread.
    - `memory://` is not shared between processes; `embedded://` is.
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
        self._template = Relay(
            url,
            namespace=namespace,
            name=name,
            shards=shards,
            settings=settings,
            create=create,
            credential_provider=credential_provider,
            archive=archive,
        )
        self.namespace, self.settings = self._template.namespace, self._template.settings
        self._bridge = Bridge(Connections(self._template), lambda relay: relay)
        self._borrowed = False

    def __enter__(self) -> Self:
        """Connect now."""
        if not self._borrowed:
            self._bridge.connections.closed = False
        try:
            self._bridge.get(lambda _: None)
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End this process's connections and listeners. Waits in other threads raise `Unavailable`."""
        if not self._borrowed:
            self._bridge.connections.close()

    @property
    def name(self) -> str:
        return self._template.name

    @property
    def healthy(self) -> bool:
        """False while any of its connections is lost. It connects if it has not yet."""
        try:
            return not self._bridge.connections.closed and self._bridge.get(lambda relay: relay.healthy)
        except RelayError:
            return False

    def acting_as(self, name: str) -> Self:
        """This connection under another caller's name, for a service that acts for many. Closing it does nothing."""
        return self._view(lambda relay: relay.acting_as(name))

    def for_tenant(self, name: str) -> Self:
        """This connection as one tenant has it: it starts only that tenant's work, and sees no other."""
        return self._view(lambda relay: relay.for_tenant(name))

    @property
    def tenant(self) -> str | None:
        """The tenant that `for_tenant` has confined it to."""
        return self._template.tenant

    def _view(self, narrowed: Callable[[Relay], Relay]) -> Self:
        view = copy(self)
        view._template, view._bridge, view._borrowed = narrowed(self._template), self._bridge.to(narrowed), True
        return view

    def __repr__(self) -> str:
        return f"Blocking{self._template!r}"

    # Actions

    @overload
    def invoke(self, action: Action[None, Out], **options: Unpack[InvokeOptions]) -> BlockingInvocation[Out]: ...
    @overload
    def invoke(
        self, action: Action[In, Out], input: In, **options: Unpack[InvokeOptions]
    ) -> BlockingInvocation[Out]: ...
    @overload
    def invoke(self, action: str, input: Any = None, **options: Unpack[InvokeOptions]) -> BlockingInvocation[Any]: ...
    def invoke(self, action: Any, input: Any = None, **options: Unpack[InvokeOptions]) -> BlockingInvocation[Any]:
        """Start a call. Once this returns, the call is not lost."""
        return BlockingInvocation(self._bridge, self._bridge.run(lambda relay: relay.invoke(action, input, **options)))

    @overload
    def call(self, action: Action[None, Out], **options: Unpack[CallOptions]) -> Out: ...
    @overload
    def call(self, action: Action[In, Out], input: In, **options: Unpack[CallOptions]) -> Out: ...
    @overload
    def call(self, action: str, input: Any = None, **options: Unpack[CallOptions]) -> Any: ...
    def call(self, action: Any, input: Any = None, **options: Unpack[CallOptions]) -> Any:
        """Start a call and give its output. A `TimeoutError` stops the wait, not the call."""
        return self._bridge.run(lambda relay: relay.call(action, input, **options))

    @overload
    def invocation(self, id: str) -> BlockingInvocation[Any]: ...
    @overload
    def invocation(self, id: str, action: Action[Any, Out]) -> BlockingInvocation[Out]: ...
    def invocation(self, id: str, action: Any = None) -> BlockingInvocation[Any]:
        """The call with that id. Its output is JSON unless `action` gives the type."""
        return BlockingInvocation(self._bridge, self._bridge.get(lambda relay: relay.invocation(id, action)))

    def action(self, name: str) -> Action[Any, Any]:
        """An untyped handle, for its predicates."""
        return self._template.action(name)

    # Agents

    @overload
    def spawn(
        self, agent: Agent[None, Out], *, result_schema: JsonSchema | None = None, **options: Unpack[SpawnOptions]
    ) -> BlockingAgentHandle[Out]: ...
    @overload
    def spawn(
        self,
        agent: Agent[In, Out],
        input: In,
        *,
        result_schema: JsonSchema | None = None,
        **options: Unpack[SpawnOptions],
    ) -> BlockingAgentHandle[Out]: ...
    @overload
    def spawn(
        self, agent: str, input: Any = None, *, result_schema: JsonSchema | None = None, **options: Unpack[SpawnOptions]
    ) -> BlockingAgentHandle[Any]: ...
    @overload
    def spawn(
        self,
        agent: Agent[In, Any] | str,
        input: In | None = None,
        *,
        result_schema: "TypeForm[Out]",
        **options: Unpack[SpawnOptions],
    ) -> BlockingAgentHandle[Out]: ...
    def spawn(
        self, agent: Any, input: Any = None, *, result_schema: Any = None, **options: Unpack[SpawnOptions]
    ) -> BlockingAgentHandle[Any]:
        """Start an agent, or attach to the one of that name and input. docs/build/agents.md describes the options."""
        handle = self._bridge.run(lambda relay: relay.spawn(agent, input, result_schema=result_schema, **options))
        return BlockingAgentHandle(self._bridge, handle)

    @overload
    def attach(self, name: str, agent: Agent[Any, Out]) -> BlockingAgentHandle[Out]: ...
    @overload
    def attach(self, name: str, agent: str | None = None) -> BlockingAgentHandle[Any]: ...
    def attach(self, name: str, agent: Any = None) -> BlockingAgentHandle[Any]:
        """The handle of the latest generation of that name. Its results are JSON unless `agent` gives their type."""
        return BlockingAgentHandle(self._bridge, self._bridge.run(lambda relay: relay.attach(name, agent)))

    @overload
    def retry(self, name: str, agent: Agent[Any, Out], **options: Unpack[RetryOptions]) -> BlockingAgentHandle[Out]: ...
    @overload
    def retry(self, name: str, agent: None = None, **options: Unpack[RetryOptions]) -> BlockingAgentHandle[Any]: ...
    def retry(self, name: str, agent: Any = None, **options: Unpack[RetryOptions]) -> BlockingAgentHandle[Any]:
        """Start the next generation of an agent that did not complete, keeping what it did successfully.

        With `at`, it keeps only what a fork there would.
        """
        return BlockingAgentHandle(self._bridge, self._bridge.run(lambda relay: relay.retry(name, agent, **options)))

    def fork(
        self,
        source: str | Named,
        at: Event | str,
        *,
        name: str | None = None,
        outcome: object = ...,
        budget: Budget | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> BlockingAgentHandle[Any]:
        """A new agent that keeps the source's records before `at`, and goes on live from there, on today's code.

        `at` is an event of the source's log, or an operation's name. With `outcome`, that operation is given the value.
        """
        handle = self._bridge.run(
            lambda relay: relay.fork(source, at, name=name, outcome=outcome, budget=budget, labels=labels)
        )
        return BlockingAgentHandle(self._bridge, handle)

    @overload
    def map(
        self, agent: Agent[In, Out], inputs: Iterable[In], **options: Unpack[MapOptions]
    ) -> Generator[MappedResult[Out] | MappedFailure]: ...
    @overload
    def map(
        self, agent: str, inputs: Iterable[Any], **options: Unpack[MapOptions]
    ) -> Generator[MappedResult[Any] | MappedFailure]: ...
    def map(
        self, agent: Any, inputs: Iterable[Any], **options: Unpack[MapOptions]
    ) -> Generator[MappedResult[Any] | MappedFailure]:
        """Run one agent, `NAME-INDEX`, for each input. The same `name` again resumes, and repeats no finished input."""
        errands: Errands = SimpleQueue()
        each = fetched(inputs, errands)
        return self._bridge.iterate(lambda relay: relay.map(agent, each, **options), errands)

    resume = blocking(Relay.resume)
    delete = blocking(Relay.delete)
    set_limit = blocking(Relay.set_limit)
    limits = blocking(Relay.limits)
    agents = blocking(Relay.agents)
    catalog = blocking(Relay.catalog)
    overview = blocking(Relay.overview)
    servers = blocking(Relay.servers)
    usage = blocking(Relay.usage)
    archive = blocking(Relay.archive)

    # Messages and questions

    send = blocking(Relay.send)
    inbox = blocking(Relay.inbox)
    questions = blocking(Relay.questions)
    answer = blocking(Relay.answer)

    def channel(self, name: str) -> BlockingChannel:
        """A `#channel`, for its members and history. It exists as soon as it is named."""
        return BlockingChannel(self._bridge, admit_name(self.settings, channel_name(name), "a channel's name"))

    # Stateful actors

    def state(self, actor: Actor[Out], key: str, at: Event | str | datetime | None = None) -> Out:
        """An actor's state now, or just after one of its events or an action's, or at a time."""
        return self._bridge.run(lambda relay: relay.state(actor, key, at))

    def history(self, actor: Actor[Any], key: str) -> Generator[Emitted]:
        """The events that an actor has recorded, oldest first, as they are stored."""
        return self._bridge.iterate(lambda relay: relay.history(actor, key))

    # Listeners

    @overload
    def events(
        self, predicate: Predicate[E], after: str | Event | datetime | None = None, *, follow: bool = True
    ) -> Generator[E]: ...
    @overload
    def events(
        self, predicate: str = "*", after: str | Event | datetime | None = None, *, follow: bool = True
    ) -> Generator[Event]: ...
    def events(
        self, predicate: Any = "*", after: str | Event | datetime | None = None, *, follow: bool = True
    ) -> Generator[Any]:
        """The matching events from now on, or after a cursor, a time or `"oldest"`. Without `follow`, up to now."""
        start = self.cursor() if after is None else after
        return self._bridge.iterate(lambda relay: relay.events(predicate, start, follow=follow))

    @overload
    def once(self, predicate: Predicate[E], timeout: Duration | None = None, after: str | Event | None = None) -> E: ...
    @overload
    def once(self, predicate: str, timeout: Duration | None = None, after: str | Event | None = None) -> Event: ...
    def once(self, predicate: Any, timeout: Duration | None = None, after: str | Event | None = None) -> Any:
        """The first matching event. Raises `TimeoutError`."""
        return self._bridge.run(lambda relay: relay.once(predicate, timeout, after))

    @overload
    def add_listener(self, predicate: Predicate[E], handler: Callable[[E], object]) -> BlockingSubscription: ...
    @overload
    def add_listener(self, predicate: str, handler: Callable[[Any], object]) -> BlockingSubscription: ...
    def add_listener(self, predicate: Any, handler: Callable[[Any], object]) -> BlockingSubscription:
        """Call `handler(event)` on a thread of its own, one at a time, for each matching event from now on."""
        return BlockingSubscription(self._bridge, predicate, handler)

    cursor = blocking(Relay.cursor)
    remove_listener = blocking(Relay.remove_listener)

    # Schedules

    schedule = blocking(Relay.schedule)
    schedules = blocking(Relay.schedules)
    unschedule = blocking(Relay.unschedule)

    # Dead letters

    def redrive(self, letter: str | DeadLetter) -> BlockingInvocation[Any] | None:
        """Send a dead letter's work again and delete the letter. A call gives its new invocation."""
        call = self._bridge.run(lambda relay: relay.redrive(letter))
        return None if call is None else BlockingInvocation(self._bridge, call)

    dead_letters = blocking(Relay.dead_letters)
    saved_state = blocking(Relay.saved_state)
    discard = blocking(Relay.discard)
