"""What the routes of one app share."""

from collections.abc import Mapping
from dataclasses import dataclass

from starlette.requests import Request

from relay_actors import Relay
from relay_actors.protocols.ag_ui.behaviors import ToolBehavior

from .access import Doorkeeper


@dataclass(frozen=True, slots=True)
class Gateway:
    relay: Relay
    doorkeeper: Doorkeeper
    tool_behaviors: Mapping[str, ToolBehavior]
    heartbeat: float


def gateway_of(request: Request) -> Gateway:
    gateway: Gateway = request.app.state.gateway
    return gateway
