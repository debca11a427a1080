"""Starting, finding, steering and waiting for agents."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import Query
from msgspec import UNSET, Struct
from pydantic import AwareDatetime, Field
from starlette.requests import Request

from relay_actors import (
    AgentHandle,
    Budget,
    Cause,
    Exited,
    Idle,
    Message,
    Page,
    Ready,
    Result,
    SavedState,
    State,
    Status,
    TimedOut,
)
from relay_actors.protocols.differences import compare

from ..disconnects import while_connected
from ..responses import Json, described, gives
from ..routing import (
    LONGEST_WAIT,
    AsCaller,
    Body,
    Labels,
    MarkedBody,
    Name,
    PageSize,
    Seconds,
    Timeout,
    guarded_router,
    member_text,
)

router = guarded_router("/api", "agents")


class BudgetRequest(Body):
    tokens: int | None = Field(None, ge=0, le=10**14)
    usd: float | None = Field(None, ge=0, le=10**9)
    on_exceeded: Literal["exit", "pause"] | None = None

    def budget(self) -> Budget:
        return Budget(tokens=self.tokens, usd=self.usd, on_exceeded=self.on_exceeded)


class _Capped(Body):
    deadline: Seconds | None = None
    budget: BudgetRequest | None = None

    @property
    def limits(self) -> dict[str, Any]:
        return {"deadline": self.deadline, "budget": self.budget and self.budget.budget()}


class RetryRequest(_Capped):
    at: str | None = None


class ForkRequest(Body):
    """`at` is an operation's name or an event's id. An `outcome` of null is a value too."""

    at: str
    name: str | None = None
    outcome: Any = None
    budget: BudgetRequest | None = None
    labels: dict[str, str] | None = None


class ResumeRequest(Body):
    keep: bool | None = None
    budget: BudgetRequest | None = None


class SpawnRequest(_Capped, MarkedBody):
    kind: str
    input: Any = None
    name: str | None = None
    result_schema: dict[str, Any] | bool | None = None
    if_exists: Literal["attach", "replace", "retry"] = "attach"
    channels: list[str] = Field([], max_length=100)
    on_failure: Literal["exit", "block"] | None = None
    memo: Any = None


class ReleaseRequest(Body):
    reason: str | None = None


class MessageRequest(Body):
    data: Any
    idempotency_key: str | None = None
    thread: str | None = None
    mentions: list[str] = Field([], max_length=1000)
    metadata: dict[str, Any] | None = None


class ReplyRequest(Body):
    data: Any
    timeout: Annotated[Seconds, Field(le=LONGEST_WAIT)] = 30


class Spawned(Struct):
    """`created` is false if the agent was there already."""

    name: str
    kind: str
    generation: str
    created: bool

    @classmethod
    def of(cls, agent: AgentHandle[Any]) -> "Spawned":
        return cls(agent.name, agent.kind, agent.generation, agent.created)


class AgentDetail(Struct):
    """`result` is the final one. `saved_state` is a stateful actor's."""

    status: Status
    result: Result[Any] | None
    exit: Exited | None
    saved_state: SavedState | None


class Waited(Struct, omit_defaults=True):
    """The member that `reason` names is there."""

    reason: Literal["result", "exited", "ready", "idle", "timeout"]
    result: Result[Any] | None = None
    exited: Exited | None = None
    ready: Ready | None = None
    idle: Idle | None = None


class Sent(Struct):
    id: str


class Replied(Struct):
    reason: Literal["reply", "timeout"]
    data: Any = UNSET


class Released(Struct):
    released: bool


class Stopped(Struct):
    stopped: bool


class Resumed(Struct):
    resumed: bool


@router.get("/agents", responses=gives(Page[Status]))
async def list_agents(
    relay: AsCaller,
    labels: Labels,
    kind: str | None = None,
    status: State | None = None,
    parent: str | None = None,
    tenant: str | None = None,
    cause: Cause | None = None,
    prefix: str | None = None,
    search: Annotated[str | None, Query(description="Any part of the name, in any case")] = None,
    since: AwareDatetime | None = None,
    until: AwareDatetime | None = None,
    order: Literal["newest"] | None = None,
    limit: PageSize = 100,
    after: str | None = None,
) -> Json:
    """A page of the agents that pass every filter given. Pass its `next` as `after` for the rest."""
    page = await relay.agents(
        kind=kind,
        status=status,
        parent=parent,
        tenant=tenant,
        labels=labels,
        cause=cause,
        prefix=prefix,
        search=search,
        since=since,
        until=until,
        order=order,
        limit=limit,
        after=after,
    )
    return Json(page)


@router.post("/agents", responses=gives(Spawned, (201, "It is new")))
async def spawn_agent(relay: AsCaller, request: Request, body: SpawnRequest) -> Json:
    """Start an agent, or attach to the one of that name and input."""
    options = body.limits | body.marks | body.model_dump(include={"memo", "on_failure"}, exclude_none=True)
    agent = await relay.spawn(
        body.kind,
        await member_text(request, "input"),
        name=body.name,
        result_schema=body.result_schema,
        if_exists=body.if_exists,
        channels=body.channels,
        **options,
    )
    return Json(Spawned.of(agent), 201 if agent.created else 200)


@router.get("/agents/{name}", responses=gives(AgentDetail))
async def get_agent(relay: AsCaller, name: Name) -> Json:
    """An agent's latest generation, as it is now."""
    agent = await relay.attach(name)
    status = await agent.status()
    result = await agent.wait_for_result(0, final=True)
    exit = await agent.wait_for_exit(0) if status.state == "exited" else None
    saved = await relay.saved_state(agent.name) if agent.name.startswith(f"{agent.kind}/") else None
    final = result if isinstance(result, Result) else None
    return Json(AgentDetail(status, final, exit if isinstance(exit, Exited) else None, saved))


@router.get("/agents/{name}/wait", responses=gives(Waited))
async def wait_for_agent(
    relay: AsCaller,
    request: Request,
    name: Name,
    until: Annotated[
        Literal["final", "result", "exit", "ready", "idle"], Query(description="`result` takes an interim one too")
    ] = "final",
    timeout: Timeout = 30,
) -> Json:
    """Wait for something to happen to an agent. The answer is the same if it happened long ago."""
    agent = await relay.attach(name)
    waits: dict[str, Callable[[float], Awaitable[Result[Any] | Exited | Ready | Idle | TimedOut]]] = {
        "final": partial(agent.wait_for_result, final=True),
        "result": agent.wait_for_result,
        "exit": agent.wait_for_exit,
        "ready": agent.wait_for_ready,
        "idle": agent.wait_for_idle,
    }
    try:
        async with while_connected(request):
            outcome = await waits[until](timeout)
    except TimeoutError:
        outcome = TimedOut()
    member: dict[str, Any] = {} if isinstance(outcome, TimedOut) else {outcome.reason: outcome}
    return Json(Waited(outcome.reason, **member))


@router.get("/agents/{name}/diff/{other}", responses=gives(dict[str, Any]))
async def diff_agents(relay: AsCaller, name: Name, other: Name) -> Json:
    """The first `difference` between two runs, and the outcome, time and usage of each, as `a` and `b`."""
    return Json((await compare(relay, name, other)).record())


@router.get("/agents/{name}/inbox", responses=gives(Page[Message[Any]]))
async def list_inbox(relay: AsCaller, name: Name, limit: PageSize = 100) -> Json:
    """The oldest messages that an agent has not taken yet."""
    return Json(Page(tuple(await relay.inbox(name, limit=limit)), None))


@router.post("/agents/{name}/messages", responses=gives(Sent))
async def send_message(relay: AsCaller, request: Request, name: Name, body: MessageRequest) -> Json:
    """Put a message in an agent's inbox. The name may also be a `#channel`."""
    id = await relay.send(
        name,
        await member_text(request, "data"),
        idempotency_key=body.idempotency_key,
        thread=body.thread,
        mentions=body.mentions,
        metadata=body.metadata,
    )
    return Json(Sent(id))


@router.post("/agents/{name}/requests", responses=gives(Replied))
async def request_reply(relay: AsCaller, request: Request, name: Name, body: ReplyRequest) -> Json:
    """Send a message, and wait a while for the agent's reply."""
    agent, data = await relay.attach(name), await member_text(request, "data")
    try:
        async with while_connected(request):
            return Json(Replied("reply", await agent.request(data, body.timeout)))
    except TimeoutError:
        return Json(Replied("timeout"))


@router.post("/agents/{name}/stop", responses=gives(Stopped))
async def stop_turn(relay: AsCaller, name: Name) -> Json:
    """End a chat's running turn, or else that of its oldest waiting message. False if there is neither."""
    return Json(Stopped(await (await relay.attach(name)).stop_turn()))


@router.post("/agents/{name}/release", responses=gives(Released))
async def release_agent(relay: AsCaller, name: Name, body: ReleaseRequest | None = None) -> Json:
    """End an agent and its attached descendants. False if it had ended already."""
    agent = await relay.attach(name)
    return Json(Released(await agent.release(body.reason if body else None)))


@router.post("/agents/{name}/retry", responses=gives(Spawned))
async def retry_agent(relay: AsCaller, name: Name, body: RetryRequest | None = None) -> Json:
    """Start the next generation of an agent that did not complete, keeping what it did successfully."""
    body = body or RetryRequest()
    return Json(Spawned.of(await relay.retry(name, at=body.at, **body.limits)))


@router.post("/agents/{name}/fork", status_code=201, responses={201: described(Spawned, "The new agent")})
async def fork_agent(relay: AsCaller, request: Request, name: Name, body: ForkRequest) -> Json:
    """Start a new agent that keeps this one's records before `at`, and goes on live from there."""
    outcome = await member_text(request, "outcome") if "outcome" in body.model_fields_set else ...
    budget = body.budget.budget() if body.budget else None
    forked = await relay.fork(name, body.at, name=body.name, outcome=outcome, budget=budget, labels=body.labels)
    return Json(Spawned.of(forked), 201)


@router.post("/agents/{name}/resume", responses=gives(Resumed))
async def resume_agent(relay: AsCaller, name: Name, body: ResumeRequest | None = None) -> Json:
    """Lift an agent's own pause, or else its block. False if it had neither.

    `keep` settles a changed operation, and `budget` is a new total.
    """
    await relay.attach(name)
    body = body or ResumeRequest()
    budget = body.budget.budget() if body.budget else None
    return Json(Resumed(await relay.resume(name, keep=body.keep, budget=budget)))
