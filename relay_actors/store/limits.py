"""The limits that workers have declared, and the numbers that were set in place of theirs."""

import msgspec

from ..model.limits import Limit, Numbers, Overrides
from .commands.limits import ReadLimits
from .store import Store


async def read_declared(store: Store) -> list[Limit]:
    return [msgspec.json.decode(text, type=Limit) for text in (await _read_all(store, False, None)).values()]


async def read_overrides(store: Store, timeout: float | None = None) -> Overrides:
    found: Overrides = {}
    for field, text in (await _read_all(store, True, timeout)).items():
        name, _, tenant = field.partition("\t")
        found.setdefault(name, {})[tenant] = msgspec.json.decode(text, type=Numbers)
    return found


async def _read_all(store: Store, overrides: bool, timeout: float | None) -> dict[str, str]:
    read, found = ReadLimits(cursor="0", overrides=overrides), dict[str, str]()
    while True:
        read.cursor, page = await store.submit(read, timeout)
        found |= page
        if read.cursor == "0":
            return found
