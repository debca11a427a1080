"""One tenant's view of a `Store`. Every command of `Relay.for_tenant` passes through `confined`.

A command that is not granted here is refused, so a new one is safe until someone has thought about it. A granted one
is sent `confined_to` the tenant, and its script then sees no other's agents, calls or questions: see lua/lib/core.lua.
"""

import asyncio
from typing import Any, TypeVar, cast

from msgspec.structs import replace

from ..model.errors import ActionDenied
from . import keys
from .commands import agents, calls, control, index, messaging, reads
from .commands.base import Command, R
from .store import Store
from .transport.shard import Receiver, Shard

C = TypeVar("C", bound=Command[Any])

_GRANTED: tuple[type[Command[Any]], ...] = (
    *(calls.Invoke, calls.ReadCall, calls.Cancel, calls.AcknowledgeFailure),
    *(agents.Spawn, agents.Retry, agents.Seed, agents.Resume, agents.Release, agents.StopTurn),
    *(agents.ReadHead, agents.ReadLog, agents.ReadEntries, agents.Watch),
    *(control.Pause, control.CancelAgent, control.ReadChildren, control.Delete),
    *(messaging.Send, messaging.ReadQuestions, messaging.Answer),
    *(reads.ReadCatalog, reads.ReadRange, index.ListAgents, index.MeasureSections),
)


def denied(tenant: str, what: str) -> ActionDenied:
    return ActionDenied(f"{what} is not open to the tenant {tenant!r}, which has only its own agents and calls")


def confined(command: C, tenant: str) -> C:
    if not isinstance(command, _GRANTED):
        raise denied(tenant, "this")
    own: Command[Any] = replace(command, confined_to=tenant)
    match own:
        case calls.Invoke(actor=str()):
            raise denied(tenant, "a stateful actor")
        case messaging.Send(is_broadcast=True) | agents.Spawn(channels=[_, *_]):
            raise denied(tenant, "a channel")
        case calls.Invoke() | agents.Spawn() if own.tenant != tenant:
            raise denied(tenant, "another tenant's work")
        case agents.Spawn():  # A name that was made for it ends in its generation.
            own.must_exist = not (own.agent.startswith(tenant + ":") or own.agent.endswith(own.generation))
        case index.OnIndex() if f"tenant\t{tenant}\t" not in own.timed:
            raise denied(tenant, "another tenant's work")
        case reads.ReadRange():
            own.agent = own.stream.partition(":")[2]
            if own.stream != keys.inbox(own.agent):
                raise denied(tenant, "this")
    return cast(C, own)


class _ConfinedShard:
    def __init__(self, shard: Shard, tenant: str) -> None:
        self._shard, self._tenant = shard, tenant

    def __getattr__(self, name: str) -> Any:
        return getattr(self._shard, name)

    def submit(self, command: Command[R], timeout: float | None = None) -> asyncio.Future[R]:
        return self._shard.submit(confined(command, self._tenant), timeout)

    def post(self, command: Command[Any], receiver: Receiver, timeout: float | None) -> None:
        self._shard.post(confined(command, self._tenant), receiver, timeout)


class ConfinedStore(Store):
    """It shares the connections of the `whole`. Whoever reads through that instead must filter by `tenant`."""

    tenant: str

    def __init__(self, whole: Store, tenant: str) -> None:
        self.whole, self.tenant = whole, tenant

    def __getattr__(self, name: str) -> Any:
        return getattr(self.whole, name)

    @property
    def shards(self) -> list[Shard]:  # type: ignore[override]
        return [cast(Shard, _ConfinedShard(shard, self.tenant)) for shard in self.whole.shards]

    async def send(self, message: messaging.Send) -> None:
        await self.whole.send(confined(message, self.tenant))
