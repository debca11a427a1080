"""The HTTP gateway: JSON routes, event streams, AG-UI and the console. It needs the `server` extra."""

from relay_actors.protocols.ag_ui.behaviors import ToolBehavior, ToolStreamEventContext, ToolStreamEventHandler

from .access import Access
from .app import create_app

__all__ = ["Access", "ToolBehavior", "ToolStreamEventContext", "ToolStreamEventHandler", "create_app"]
