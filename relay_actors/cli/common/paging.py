"""Whole listings, from the API's pages."""

from collections.abc import AsyncIterator
from typing import TypeVar

from relay_actors.protocols.paging import every as every

T = TypeVar("T")


async def first(limit: int, items: AsyncIterator[T]) -> tuple[list[T], bool]:
    """Up to `limit` items, or all of them for 0, and whether there are more."""
    found: list[T] = []
    async for item in items:
        if limit and len(found) == limit:
            return found, True
        found.append(item)
    return found, False
