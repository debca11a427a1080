"""Stores what this release writes, for every later release to open: python -m tests.compatibility.write_namespace

Run it once for each release, and never change or delete the files of earlier ones.
"""

import asyncio
import io
import os
import sqlite3
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

from relay_actors import Relay
from relay_actors.store.transfer import export_namespace
from tests.compatibility.scenario import archived, format_2, leave_unfinished
from tests.compatibility.support import SETTINGS
from tests.support.servers import RedisServer

HERE = Path(__file__).parent


async def exported(url):
    await export_namespace(url, "relay", file := io.BytesIO(), with_archive=False)
    return file.getvalue()


async def written(directory):
    """Each file's content, by its path with `{}` for the release."""
    with RedisServer(directory) as server, server.client() as redis:
        async with Relay(server.url, shards=2, settings=SETTINGS) as relay:
            await format_2.leave_unfinished(relay)
            await leave_unfinished(relay)
        files = {"namespaces/{}.jsonl": await exported(server.url)}
        redis.flushall()
        with patch.dict(os.environ, RELAY_ARCHIVE=f"sqlite:///{directory}/archive.db"):
            async with Relay(server.url, shards=2, settings=archived.SETTINGS) as relay:
                await archived.leave_unfinished(relay, redis)
            files["archives/{}.jsonl"] = await exported(server.url)
    with closing(sqlite3.connect(directory / "archive.db")) as database:
        return files | {"archives/{}.sql": "\n".join([*database.iterdump(), ""]).encode()}


if __name__ == "__main__":
    # Workers' names and tracebacks are stored too, and should say nothing of the machine.
    with patch("socket.gethostname", return_value="host"), tempfile.TemporaryDirectory() as directory:
        files = asyncio.run(written(Path(directory)))
    root, folder = bytes(HERE.parents[1]), directory.encode()
    for name, content in files.items():
        path = HERE / name.format(version("relay-actors"))
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.replace(folder, b".").replace(root, b".").replace(root.replace(b"/", rb"\\/"), b"."))
        print(f"Wrote {path}")
