"""The HTTP gateway: JSON routes, event streams, AG-UI and the console. It needs the `server` extra."""

from importlib.util import find_spec

if not (find_spec("fastapi") and find_spec("ag_ui")):
    raise ImportError("relay_actors.server needs the server extra: pip install 'relay-actors[server]'")

from relay_actors.protocols.ag_ui.behaviors import ToolBehavior, ToolStreamEventContext, ToolStreamEventHandler

from .access import Access
from .app import create_app

__all__ = ["Access", "ToolBehavior", "ToolStreamEventContext", "ToolStreamEventHandler", "create_app"]
