import json
import re
import sqlite3
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import pytest

from relay_actors import Relay
from relay_actors.store.transfer import import_namespace
from tests.compatibility.scenario import archived, carry_on, format_2
from tests.compatibility.support import SETTINGS

HERE = Path(__file__).parent
FILES = sorted(HERE.glob("namespaces/*.jsonl"))
# The hash tags of two shards, spelled out: where a key is belongs to the stored format too.
TAGS = ["0", "2"]


@pytest.fixture(params=FILES, ids=lambda path: path.stem)
def path(request):
    return request.param


def as_of_now(path, client):
    """The file's lines, with timers and expiries as far from now as they were from its writing."""
    header, *pieces, end = map(json.loads, path.read_text().splitlines())
    shift = client.time()[0] * 1000 - header["exported_at"]
    for piece in pieces:
        if "expires_at" in piece:
            piece["expires_at"] += shift
        if piece["key"] == "timers":
            piece["items"] = [[timer, str(int(float(due)) + shift)] for timer, due in piece["items"]]
    return [header, *pieces, end]


def load(client, namespace, pieces):
    """Puts the keys back as they were. It does not use `import`, which a later release may teach to translate."""
    for piece in pieces:
        key, items = f"{namespace}:{{{TAGS[piece['shard']]}}}:{piece['key']}", piece.get("items", [])
        for group in piece.get("groups", []):
            assert not group["pending"]
            client.xgroup_create(key, group["name"], group["position"], mkstream=True)
        for item in items:
            client.execute_command(*WRITES[piece["type"]](key, item))
        if "last_id" in piece:
            if not client.exists(key):
                client.xadd(key, {"": ""}, "0-1", maxlen=0, approximate=False)
            client.execute_command("XSETID", key, piece["last_id"])
        if "expires_at" in piece:
            client.pexpireat(key, piece["expires_at"])


WRITES = {
    "string": lambda key, item: ("SET", key, item),
    "hash": lambda key, item: ("HSET", key, *item),
    "list": lambda key, item: ("RPUSH", key, item),
    "set": lambda key, item: ("SADD", key, item),
    "zset": lambda key, item: ("ZADD", key, item[1], item[0]),
    "stream": lambda key, item: ("XADD", key, item[0], *item[1]),
}


async def carry_on_all(path, server, namespace):
    async with Relay(server.url, namespace=namespace, settings=SETTINGS) as relay:
        await carry_on(relay)
        if path.stem != "0.1.0":
            await format_2.carry_on(relay)


def test_every_release_has_left_a_namespace():
    assert {"0.1.0", version("relay-actors")} <= {path.stem for path in FILES}


def test_a_stored_namespace_has_no_path_of_the_machine_that_wrote_it(path):
    assert not re.findall(r"[\s\"'=](?:/[\w.-]+){2,}", path.read_text().replace("\\", ""))


async def test_a_namespace_that_a_release_left_unfinished_is_carried_on(path, server, namespace):
    with server.client() as client:
        load(client, namespace, as_of_now(path, client)[1:-1])
    await carry_on_all(path, server, namespace)


async def test_the_export_of_a_release_is_imported_and_carried_on(path, server, namespace):
    with server.client() as client:
        lines = [json.dumps(line).encode() for line in as_of_now(path, client)]
    await import_namespace(server.url, namespace, lines, 3)
    await carry_on_all(path, server, namespace)


@pytest.mark.parametrize("path", sorted(HERE.glob("archives/*.jsonl")), ids=lambda path: path.stem)
async def test_a_namespace_and_the_archive_that_a_release_left_are_carried_on(path, server, namespace, tmp_path):
    with server.client() as client, closing(sqlite3.connect(tmp_path / "archive.db")) as database:
        load(client, namespace, as_of_now(path, client)[1:-1])
        database.executescript(path.with_suffix(".sql").read_text())
    archive = f"sqlite:///{tmp_path}/archive.db"
    async with Relay(server.url, namespace=namespace, archive=archive, settings=archived.SETTINGS) as relay:
        await archived.carry_on(relay)
