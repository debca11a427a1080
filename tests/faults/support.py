"""Small tools that the tests of faults share."""

import asyncio
from pathlib import Path

import pytest

from relay_actors.store import keys, scripts

PATIENCE = 60


def with_settings(**settings):
    return pytest.mark.parametrize("settings", [settings], indirect=True, ids=[""])


def key_of(namespace, name):
    """A key of the first shard, as docs/reference/storage.md describes them."""
    return f"{namespace}:{{{keys.tags(1)[0]}}}:{name}"


def calls_of(script):
    """What a proxy can tell a call of that script by."""
    (path,) = (each for each in Path(scripts.__file__).parent.rglob(f"{script}.lua") if each.parent.name != "lib")
    loaded = scripts.load(f"{path.parent.name}/{script}", True)
    return loaded.sha.encode(), loaded.source


async def eventually(read, wanted=bool):
    """The first value of `await read()` that is `wanted`."""
    deadline = asyncio.get_running_loop().time() + PATIENCE
    while not wanted(value := await read()):
        assert asyncio.get_running_loop().time() < deadline, f"still {value!r}"
        await asyncio.sleep(0.02)
    return value


async def dead_letters(relay, count):
    """All of them, once there are at least `count`."""
    return (await eventually(relay.dead_letters, lambda page: len(page) >= count)).items
