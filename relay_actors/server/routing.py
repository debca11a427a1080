"""Routers whose every route authenticates, and the parameters that routes share."""

import json
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import unquote

import msgspec
from fastapi import APIRouter, Depends, Header, Path, Query
from fastapi.routing import APIRoute
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from starlette.requests import Request
from starlette.responses import Response

from relay_actors import Priority, Relay
from relay_actors.protocols.ag_ui.behaviors import ToolBehavior
from relay_actors.protocols.chatting import json_text

from .access import Authenticator, view_for
from .errors import ErrorBody, Refusal
from .responses import described

LONGEST_WAIT = 300


@dataclass(frozen=True, slots=True)
class Gateway:
    """What the routes of one app share. The routers are global, so they find it on the request's app."""

    relay: Relay
    authenticator: Authenticator
    tool_behaviors: Mapping[str, ToolBehavior]
    heartbeat: float


def gateway_of(request: Request) -> Gateway:
    gateway: Gateway = request.app.state.gateway
    return gateway


class _GuardedRoute(APIRoute):
    """Not a dependency, since FastAPI reads and parses the body before it runs those."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            gateway = gateway_of(request)
            access = await gateway.authenticator.admit(request)
            request.scope["relay_actors"] = {"access": access, "relay": view_for(access, gateway.relay)}
            try:
                return await handle(request)
            except ValueError as error:  # How the library refuses a malformed name, cursor or amount.
                raise Refusal(400, "bad_request", str(error)) from error

        return guarded


def guarded_router(prefix: str, tag: str) -> APIRouter:
    return APIRouter(
        prefix=prefix,
        tags=[tag],
        route_class=_GuardedRoute,
        responses={"default": described(ErrorBody, "A refusal or a failure")},
        generate_unique_id_function=lambda route: route.name,
    )


class Body(BaseModel):
    """A misspelled member is an error, and not an option that is silently left out."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class MarkedBody(Body):
    """Of a request that starts work."""

    tenant: str | None = None
    labels: dict[str, str] | None = None
    priority: Priority | None = None

    @property
    def marks(self) -> dict[str, Any]:
        return {"tenant": self.tenant, "labels": self.labels, "priority": self.priority}


async def _callers_relay(request: Request) -> Relay:
    relay: Relay = request.scope["relay_actors"]["relay"]
    return relay


def _name_in(segment: str) -> str:
    """Clients drop a segment `.` or `..`, however it is encoded. A tab, which no name holds, keeps it there."""
    name = unquote(segment)
    return name[:-1] if name in (".\t", "..\t") else name


async def _labels(
    label: Annotated[list[str] | None, Query(description="`KEY=VALUE`; all must fit")] = None,
) -> dict[str, str]:
    if odd := [each for each in label or () if "=" not in each]:
        raise ValueError(f"a label must be KEY=VALUE, got {odd[0][:80]!r}")
    return dict(each.split("=", 1) for each in label or ())


AsCaller = Annotated[Relay, Depends(_callers_relay)]
Labels = Annotated[dict[str, str], Depends(_labels)]
Name = Annotated[str, Path(description="Percent-encoded, slashes too"), AfterValidator(_name_in)]
Seconds = Annotated[float, Field(ge=0)]
Timeout = Annotated[float, Query(ge=0, le=LONGEST_WAIT, description="The seconds to wait at most")]
PageSize = Annotated[int, Query(ge=1, le=1000)]
LastEventId = Annotated[str | None, Header(alias="Last-Event-ID", description="Go on after the frame with this id")]


async def exact_body(request: Request) -> dict[str, Any]:
    """The body with every digit of its numbers, which the parsed one has rounded to floats. They are `Raw` in it."""
    body: dict[str, Any] = json.loads(await request.body(), parse_float=msgspec.Raw, parse_constant=msgspec.Raw)
    return body


async def member_text(request: Request, name: str) -> msgspec.Raw:
    """A member of the body as JSON text, for the library to read as its type."""
    return json_text((await exact_body(request)).get(name))
