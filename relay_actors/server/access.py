"""Who a request comes from, and what they may do."""

import hashlib
import inspect
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from types import EllipsisType

from starlette.requests import Request

from relay_actors import Relay

from .errors import Refusal

DEFAULT_CALLER = "http"

_TOKEN = re.compile(r"[!-~]+")


@dataclass(frozen=True, slots=True, init=False)
class Access:
    """`name` is the caller that `available_to`, policies and the logs see. `read_only` allows only GET.

    With a `tenant`, the caller has `relay.for_tenant(tenant)` on every route. Leave it out for one who may see all.
    """

    name: str
    read_only: bool
    tenant: str | None

    def __init__(self, name: str, *, read_only: bool = False, tenant: str | EllipsisType = ...) -> None:
        if tenant is None:  # As from a user's record that lacks one.
            raise ValueError(f"{name!r} has the tenant None. For a caller who may see every tenant, leave tenant= out.")
        for field, value in (("name", name), ("read_only", read_only), ("tenant", None if tenant is ... else tenant)):
            object.__setattr__(self, field, value)


def view_for(access: Access, relay: Relay) -> Relay:
    return (relay if access.tenant is None else relay.for_tenant(access.tenant)).acting_as(access.name)


Tokens = Mapping[str, Access | str]
Authenticate = Callable[[Request], Awaitable[Access | None] | Access | None]


class Authenticator:
    """Admits a request by its token, or else by the app's own `authenticate`."""

    def __init__(self, tokens: Tokens, authenticate: Authenticate | None) -> None:
        if not isinstance(tokens, Mapping) or not all(isinstance(who, Access | str) for who in tokens.values()):
            raise TypeError("tokens must be one token, or a mapping from each token to a name or an Access")
        if not all(isinstance(token, str) and _TOKEN.fullmatch(token) for token in tokens):
            raise ValueError("a token must be one or more ASCII letters, digits or signs, with no spaces")
        self._tokens = {_digest(token): Access(who) if isinstance(who, str) else who for token, who in tokens.items()}
        self._authenticate = authenticate

    @property
    def known(self) -> set[Access]:
        return set(self._tokens.values())

    async def admit(self, request: Request) -> Access:
        access = await self._identify(request)
        if access is None:
            raise Refusal(401, "unauthorized", "send a valid token, as the header `Authorization: Bearer TOKEN`")
        if access.read_only and request.method not in ("GET", "HEAD"):
            raise Refusal(403, "read_only", f"{access.name} may read, but may change nothing")
        return access

    async def _identify(self, request: Request) -> Access | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and (known := self._tokens.get(_digest(token.strip()))):
            return known
        if self._authenticate is None:
            return None
        verdict = self._authenticate(request)
        access = await verdict if inspect.isawaitable(verdict) else verdict
        if not isinstance(access, Access | None):
            raise TypeError(f"authenticate must give an Access, or None to refuse, got a {type(access).__name__}")
        return access


def _digest(token: str) -> bytes:
    """Looking up digests takes a time that tells nothing about how near a guess was."""
    return hashlib.sha256(token.encode()).digest()
