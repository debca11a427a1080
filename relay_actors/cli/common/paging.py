"""Whole listings, from the API's pages."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeVar

from relay_actors import Page

T = TypeVar("T")

_PAGE = 250


async def every(listing: Callable[..., Awaitable[Page[T]]], **filters: Any) -> AsyncIterator[T]:
    after = None
    while True:
        page = await listing(limit=_PAGE, after=after, **filters)
        for item in page:
            yield item
        if (after := page.next) is None:
            return


async def first(limit: int, items: AsyncIterator[T]) -> tuple[list[T], bool]:
    """Up to `limit` items, or all of them for 0, and whether there are more."""
    found: list[T] = []
    async for item in items:
        if limit and len(found) == limit:
            return found, True
        found.append(item)
    return found, False
