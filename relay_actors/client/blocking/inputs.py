"""Reads `map`'s inputs on the thread that iterates over it: a database cursor or a QuerySet works on no other."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from concurrent.futures import Future
from functools import partial
from typing import Any

from ..mapping import check_inputs
from .connection import Errands
from .loop import settle

_END = object()


def fetched(inputs: Iterable[Any], errands: Errands) -> AsyncIterator[Any]:
    check_inputs(inputs)
    take = partial(next, iter(inputs), _END)

    async def each() -> AsyncIterator[Any]:
        while True:
            taken: Future[Any] = Future()
            errands.put(partial(settle, taken, take))
            if (input := await asyncio.wrap_future(taken)) is _END:
                return
            yield input

    return each()
