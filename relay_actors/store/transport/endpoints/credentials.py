"""Credentials that rotate: a `CredentialProvider` is asked for them at each new connection.

`RELAY_CREDENTIAL_PROVIDER` serves every `Relay` that has neither a provider nor a password in its URL.

`get_credentials` runs in a thread, and may run in several at once. A provider that has only `get_credentials_async` is
awaited on the loop that connects; a worker's lease has a loop of its own, so keep nothing in it that belongs to one
loop. An error from the provider counts as an outage, and so does a refused password once any has been accepted.
Sentinels keep their `sentinel_password`, and the Redis of arq takes no provider.
"""

import asyncio
import os
import pkgutil

from redis import exceptions
from redis.credentials import CredentialProvider

_VARIABLE = "RELAY_CREDENTIAL_PROVIDER"


def choose_provider(given: CredentialProvider | None, *, url_has_password: bool) -> CredentialProvider | None:
    """The one given, or else, for a URL with no password, the one that the environment names."""
    if given is None:
        reference = os.environ.get(_VARIABLE)
        return _load(reference) if reference and not url_has_password else None
    if not isinstance(given, CredentialProvider):
        raise TypeError(f"credential_provider must be a redis CredentialProvider, got a {type(given).__name__}")
    if url_has_password:
        raise ValueError("the URL has a password, and a credential_provider was given too. Remove one of them.")
    return given


async def fetch_credentials(provider: CredentialProvider) -> dict[str, str]:
    """As options of a connection. A provider that fails is an outage, since the service behind it may come back."""
    try:
        # The plain method comes first: a lease has a loop of its own, and what is async is often tied to one loop.
        try:
            credentials = await asyncio.to_thread(provider.get_credentials)
        except NotImplementedError:
            credentials = await provider.get_credentials_async()
    except Exception as error:
        raise exceptions.ConnectionError(f"the credential provider raised {type(error).__name__}: {error}") from error
    match credentials:
        case [password]:
            return {"password": password}
        case [username, password]:
            return {"username": username, "password": password}
    raise exceptions.AuthenticationError("the credential provider must give (username, password) or (password,)")


def _load(reference: str) -> CredentialProvider:
    try:
        found = pkgutil.resolve_name(reference)
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(f"{_VARIABLE} must be MODULE:NAME, and {reference!r} cannot be loaded: {error}") from error
    if not isinstance(found, CredentialProvider):
        raise ValueError(f"{_VARIABLE} must name an instance of redis's CredentialProvider, and {reference} is not one")
    return found
