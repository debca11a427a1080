import asyncio
import io
import json
import sys
from subprocess import PIPE

from relay_actors.store.transfer import export_namespace, import_namespace


async def exported(url, namespace):
    file = io.BytesIO()
    await export_namespace(url, namespace, file)
    return file.getvalue().splitlines(keepends=True)


async def copy(server, namespace, shards):
    """The name of the copy."""
    await import_namespace(server.url, f"{namespace}-copy", await exported(server.url, namespace), shards)
    return f"{namespace}-copy"


def contents(lines):
    """What an export holds, whatever order its keys were found in."""
    keys = {}
    for piece in map(json.loads, lines[1:-1]):
        whole = keys.setdefault((piece["shard"], piece["key"]), {"items": []})
        whole["items"] += piece.pop("items", [])
        whole |= {name: value for name, value in piece.items() if name != "continued"}
        if whole["type"] in ("hash", "set", "zset"):
            whole["items"].sort()
    return keys


async def command(*arguments, stdin=b""):
    """The exit code, stdout and stderr of `relay-actors`."""
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "relay_actors", *map(str, arguments), stdin=PIPE, stdout=PIPE, stderr=PIPE
    )
    out, err = await process.communicate(stdin)
    return process.returncode, out, err.decode()
