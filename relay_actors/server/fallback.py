"""What answers a request that no route matches: one of the console's files, or a 404."""

from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles
from starlette.types import Receive, Scope, Send

from .errors import Refusal

_CONSOLE = Path(__file__).parent / "console"


class Fallback:
    """Not a mount at `/`, which would match before a route that lacks only the method, and swap 404 for 405."""

    def __init__(self, console: bool) -> None:
        self._files = StaticFiles(directory=_CONSOLE, html=True) if console else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._files:
            try:
                return await self._files(scope, receive, send)
            except HTTPException as error:
                if error.status_code not in (404, 405):
                    raise
        raise Refusal(404, "not_found", f"there is no route {scope['path']!r}; api/openapi.json lists them")
