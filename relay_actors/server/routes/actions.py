"""Calling actions."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Struct
from pydantic import Field
from starlette.requests import Request

from relay_actors import ActionInfo, Caller, Invocation, Page, RelayError
from relay_actors.protocols.actions import actions_for, invoke_by_name

from ..disconnects import while_connected
from ..errors import failed
from ..responses import Json, gives
from ..routing import LONGEST_WAIT, AsCaller, MarkedBody, Name, Seconds, Timeout, guarded_router, member_text

router = guarded_router("/api", "actions")


class CallRequest(MarkedBody):
    input: Any = None
    key: str | None = Field(None, description="For an action of a stateful actor: which one")
    idempotency_key: str | None = None
    delay: Seconds | None = None
    timeout: Annotated[Seconds, Field(le=LONGEST_WAIT, description="How long to wait for the output")] = 30


class Call(Struct):
    id: str
    status: Literal["completed", "pending"]
    output: Any = UNSET


class Cancelled(Struct):
    cancelled: bool


_GIVES_CALL = gives(Call, (202, "The call goes on"))


@router.get("/actions", responses=gives(Page[ActionInfo]))
async def list_actions(relay: AsCaller) -> Json:
    """The actions that are available to the caller. One that has an `actor` is called with a `key`."""
    return Json(Page(tuple(actions_for(Caller(relay.name), await relay.catalog())), None))


@router.post("/actions/{name}", responses=_GIVES_CALL)
async def call_action(relay: AsCaller, request: Request, name: Name, body: CallRequest) -> Json:
    """Call an action, and wait a while for its output."""
    invocation = await invoke_by_name(
        relay,
        name,
        await member_text(request, "input"),
        body.key,
        idempotency_key=body.idempotency_key,
        delay=body.delay,
        **body.marks,
    )
    return await _outcome(request, invocation, body.timeout)


@router.get("/invocations/{id}", responses=_GIVES_CALL)
async def get_invocation(relay: AsCaller, request: Request, id: Name, timeout: Timeout = 0) -> Json:
    """A call's output, or its error."""
    return await _outcome(request, relay.invocation(id), timeout)


@router.post("/invocations/{id}/cancel", responses=gives(Cancelled))
async def cancel_invocation(relay: AsCaller, id: Name) -> Json:
    """End a call as `cancelled`. False if it had ended otherwise."""
    return Json(Cancelled(await relay.invocation(id).cancel()))


async def _outcome(request: Request, invocation: Invocation[Any], timeout: float) -> Json:
    try:
        async with while_connected(request):
            return Json(Call(invocation.id, "completed", await invocation.result(timeout)))
    except TimeoutError:
        return Json(Call(invocation.id, "pending"), 202)
    except RelayError as error:
        return failed(error, invocation.id)
