"""`RELAY_TEST_ARCHIVE=sqlite` or `postgresql`: every namespace has an archive, and every log moves there at once."""

from collections import Counter
from contextlib import suppress

import pytest

from relay_actors.model.settings import DEFAULT_RETENTION
from relay_actors.runtime.maintenance import archiver
from relay_actors.store import logs
from relay_actors.store.archive.archive import NoArchive
from relay_actors.store.archive.moving import move_logs

counts = Counter()


def archive_everything(url, patch: pytest.MonkeyPatch):
    """A short test would be over before any worker had looked, so each read of a log first moves what may move."""
    patch.setenv("RELAY_ARCHIVE", url)
    for name in ("archive_after", "hibernate_after"):
        patch.setenv(f"RELAY_{name.upper()}", "0")
        patch.setitem(DEFAULT_RETENTION, name, 0)
    patch.setattr(archiver, "_SOONEST_LOOK", 0.005)
    read_log, read_cold = logs._read_log, logs.read_cold

    async def counted_move(store, shard, names):
        counts["segments moved"] += (moved := await move_logs(store, shard, names))
        return moved

    async def counted_read(*arguments):
        counts["reads of the archive"] += 1
        return await read_cold(*arguments)

    async def move_then_read(store, who, *arguments):
        shard = store.whole.shard_named(who.name)
        if store.archive.id and not shard.down:
            with suppress(NoArchive):
                await counted_move(store.whole, shard, [who.name])
        return await read_log(store, who, *arguments)

    patch.setattr(archiver, "move_logs", counted_move)
    patch.setattr(logs, "read_cold", counted_read)
    patch.setattr(logs, "_read_log", move_then_read)
