"""Stores what this release writes, for every later release to open: python -m tests.compatibility.write_namespace

Run it once for each release, and never change or delete the files of earlier ones.
"""

import asyncio
import io
import tempfile
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

from relay_actors import Relay
from relay_actors.store.transfer import export_namespace
from tests.compatibility.scenario import leave_unfinished
from tests.compatibility.support import SETTINGS
from tests.support.servers import RedisServer

HERE = Path(__file__).parent


async def exported():
    with tempfile.TemporaryDirectory() as directory, RedisServer(Path(directory)) as server:
        async with Relay(server.url, shards=2, settings=SETTINGS) as relay:
            await leave_unfinished(relay)
        file = io.BytesIO()
        await export_namespace(server.url, "relay", file)
        return file.getvalue()


if __name__ == "__main__":
    # Workers' names and tracebacks are stored too, and should say nothing of the machine.
    with patch("socket.gethostname", return_value="host"):
        lines = asyncio.run(exported())
    root = bytes(HERE.parents[1])
    lines = lines.replace(root, b".").replace(root.replace(b"/", rb"\\/"), b".")
    path = HERE / "namespaces" / f"{version('relay-actors')}.jsonl"
    path.write_bytes(lines)
    print(f"Wrote {path}")
