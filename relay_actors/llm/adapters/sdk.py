"""What the adapters that are built on a maker's SDK have in common."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, Self


class SdkAdapter:
    """Closes its client only if it made it."""

    def __init__(self, client: Any, make_client: Callable[[], Any]) -> None:
        self._client = client or make_client()
        self._owns_client = client is None
        self.base_url = str(getattr(self._client, "base_url", "")) or None

    async def aclose(self) -> None:
        """Close the SDK's client, unless it was given as `client=`."""
        if self._owns_client:
            await self._client.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def keywords_for(create: Callable[..., Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """An SDK refuses a keyword that it does not know, though the server may know it. Those go in `extra_body`."""
    known = inspect.signature(create).parameters
    keywords = {name: value for name, value in options.items() if name in known}
    if unknown := {name: value for name, value in options.items() if name not in known}:
        if "extra_body" not in known:  # A wrapper around the SDK, which hides what it takes.
            return dict(options)
        keywords["extra_body"] = unknown | (options.get("extra_body") or {})
    return keywords
