"""`create_app`: the gateway as an ASGI app."""

import secrets
import sys
from collections.abc import Collection, Mapping
from importlib.metadata import version

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware

from relay_actors import Relay
from relay_actors.protocols.ag_ui.behaviors import ToolBehavior, checked_behaviors

from . import errors
from .access import DEFAULT_CALLER, Authenticate, Authenticator, Tokens, view_for
from .fallback import Fallback
from .openapi import DocumentedApp
from .perimeter import LOOPBACK, Perimeter, checked_hosts, checked_origins
from .responses import Json
from .routes import ROUTERS
from .routing import Gateway

_ENVELOPE_BYTES = 64 * 1024


def create_app(
    relay: Relay,
    *,
    tokens: Tokens | str | None = None,
    authenticate: Authenticate | None = None,
    allowed_hosts: Collection[str] = LOOPBACK,
    allowed_origins: Collection[str] = (),
    max_body_bytes: int | None = None,
    heartbeat: float = 15,
    tool_behaviors: Mapping[str, ToolBehavior] | None = None,
    console: bool = True,
) -> FastAPI:
    """An app to serve, or to mount in Starlette or FastAPI. `relay` must be open, on the server's loop, while it runs.

    With neither `tokens` nor `authenticate`, it makes a token and prints it.

    - `tokens`: a token, or a mapping from tokens to a name or an `Access`. The default name is `http`. Only the
      OpenAPI document and the console's files need no token.
    - `authenticate(request)`: asked about each request that has no known token. It may be `async`, and gives an
      `Access`, or `None` to refuse. A stream is checked when it opens.
    - `allowed_hosts`: what the `Host` header may say, without a port. The default is loopback's names, and `*` allows
      any.
    - `allowed_origins`: other sites whose pages may use it, such as `https://app.example.com`. They get CORS headers.
    - `max_body_bytes`: by default `max_payload_bytes` and 64 KiB.
    - `heartbeat`: the seconds between a stream's comment lines.

    Bodies are JSON, and an unknown member is an error. Percent-encode names, slashes too, and put `%09` after the
    names `.` and `..`, which clients would drop. A call that outlasts its `timeout` gives a 202 with its `id`. An
    error also has `issues`, `error_type` and `invocation_id` where they apply.

    - A chat or AG-UI stream, and a log with `children=true`, reads the logs from their start, so opening one takes
      longer as the conversation grows.
    - While an agent is queued or blocked, its stream has only heartbeats. `GET agents/NAME` says why.
    """
    hosts, origins = checked_hosts(allowed_hosts), checked_origins(allowed_origins)
    if not heartbeat > 0:
        raise ValueError(f"heartbeat must be more than zero seconds, got {heartbeat!r}")
    if max_body_bytes is None:
        max_body_bytes = relay.settings.max_payload_bytes + _ENVELOPE_BYTES
    if not max_body_bytes > 0:
        raise ValueError(f"max_body_bytes must be more than zero, got {max_body_bytes!r}")
    if tokens is None and authenticate is None:
        tokens = secrets.token_urlsafe(24)
        print(f"The gateway's token is {tokens}", file=sys.stderr, flush=True)
    authenticator = Authenticator({tokens: DEFAULT_CALLER} if isinstance(tokens, str) else tokens or {}, authenticate)
    for access in authenticator.known:
        view_for(access, relay)  # A bad name fails now, and not at its first request.

    app = DocumentedApp(
        title="relay-actors",
        version=version("relay-actors"),
        openapi_url="/api/openapi.json",
        docs_url=None,  # Both of FastAPI's viewers load their scripts from elsewhere.
        redoc_url=None,
        redirect_slashes=False,
        default_response_class=Json,
        exception_handlers=dict.fromkeys(errors.HANDLED, errors.handle),
    )
    app.state.gateway = Gateway(relay, authenticator, checked_behaviors(tool_behaviors or {}), heartbeat)
    for router in ROUTERS:
        app.include_router(router)
    app.router.default = Fallback(console)
    if origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            allow_credentials=True,
        )
    app.add_middleware(Perimeter, hosts, origins, max_body_bytes)
    return app
