"""Reads `map`'s inputs on the thread that iterates over it: a database cursor or a QuerySet works on no other."""

from collections.abc import AsyncIterator, Iterable
from functools import partial
from typing import Any

from ..mapping import check_inputs
from .connection import Errands, run_errand

_END = object()


def fetched(inputs: Iterable[Any], errands: Errands) -> AsyncIterator[Any]:
    check_inputs(inputs)
    take = partial(next, iter(inputs), _END)

    async def each() -> AsyncIterator[Any]:
        while (input := await run_errand(errands, take)) is not _END:
            yield input

    return each()
