"""Whole listings, from the API's pages."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeVar

from relay_actors import Page

T = TypeVar("T")

_PAGE = 250


async def every(listing: Callable[..., Awaitable[Page[T]]], **filters: Any) -> AsyncIterator[T]:
    """Every item of a listing such as `relay.agents`, a page at a time."""
    after = None
    while True:
        page = await listing(limit=_PAGE, after=after, **filters)
        for item in page:
            yield item
        if (after := page.next) is None:
            return
