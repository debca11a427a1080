"""What is checked before any route: the Host, the Origin and the size of the body."""

import re
from collections.abc import Collection
from urllib.parse import unquote

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .errors import Refusal, refused

LOOPBACK = ("localhost", "127.0.0.1", "[::1]")

_HOST = re.compile(r"\*|[^\s/:*]+|\[[^\s/*]+\]")
_ORIGIN = re.compile(r"[^\s/:*]+://[^\s/*]+")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def checked_hosts(hosts: Collection[str]) -> list[str]:
    return _checked(hosts, _HOST, "allowed_hosts", "a host is * or a name with no scheme or port, such as example.com")


def checked_origins(origins: Collection[str]) -> list[str]:
    form = "an origin is a scheme and a host, such as https://example.com:8443"
    return _checked(origins, _ORIGIN, "allowed_origins", form)


def _checked(given: Collection[str], pattern: re.Pattern[str], option: str, form: str) -> list[str]:
    """In lower case, as browsers send them. One of another form would match no request, and nobody would be told."""
    if isinstance(given, str):
        raise TypeError(f"{option} must be a list, such as [{given!r}]")
    if bad := [each for each in given if not pattern.fullmatch(each)]:
        raise ValueError(f"{form}, got {bad[0]!r}")
    return [each.lower() for each in given]


class Perimeter:
    """The Host check stops DNS rebinding, and the Origin check stops other sites' pages, even with cookies."""

    def __init__(self, app: ASGIApp, hosts: Collection[str], origins: Collection[str], max_body_bytes: int) -> None:
        self._app, self._origins, self._max_body_bytes = app, origins, max_body_bytes
        self._hosts = set(hosts)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        match scope["type"]:
            case "http":
                await self._guard(scope, receive, send)
            case "websocket":
                await send({"type": "websocket.close"})
            case _:
                await self._app(scope, receive, send)

    async def _guard(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        if refusal := self._refusal(Headers(scope=scope)):
            await refused(refusal)(scope, receive, send_with_headers)
        else:
            await self._app({**scope, "path": _path_in_segments(scope)}, self._limited(receive), send_with_headers)

    def _refusal(self, headers: Headers) -> Refusal | None:
        authority, origin = headers.get("host", "").lower(), headers.get("origin")
        host = authority if authority.endswith("]") else authority.rsplit(":", 1)[0]
        if self._hosts.isdisjoint((host, "*")):
            advice = "add it with --allow-host or allowed_hosts="
            return Refusal(403, "host_not_allowed", f"this gateway does not answer as {host!r}; {advice}")
        if origin not in (None, f"http://{authority}", f"https://{authority}", *self._origins):
            advice = "add it with --allow-origin or allowed_origins="
            return Refusal(403, "origin_not_allowed", f"pages of {origin!r} may not use this gateway; {advice}")
        return None

    def _limited(self, receive: Receive) -> Receive:
        """Counts what arrives, since a chunked body declares no length."""
        size = 0

        async def counting() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > self._max_body_bytes:
                raise Refusal(413, "limit_exceeded", f"the body is over max_body_bytes, {self._max_body_bytes}")
            return message

        return counting


def _path_in_segments(scope: Scope) -> str:
    """Servers decode `%2F` before routing, which would cut a name in two. `routing.Name` decodes it afterwards."""
    raw = (scope.get("raw_path") or b"").decode("latin-1")
    segments = map(unquote, raw.split("/")) if unquote(raw) == scope["path"] else scope["path"].split("/")
    return "/".join(segment.replace("%", "%25").replace("/", "%2F") for segment in segments)
