"""A server that is known to forget accepted work is refused."""

import io

import pytest

from relay_actors import Relay, Settings, Unavailable
from relay_actors.store.transfer import export_namespace, import_namespace
from tests.support.servers import RedisServer


async def opens(url, **options):
    async with Relay(url, **options) as relay:
        return relay.healthy


async def test_a_server_that_evicts_is_refused_unless_that_is_waived(tmp_path, monkeypatch):
    with RedisServer(tmp_path, "--maxmemory-policy", "volatile-lru") as server:
        assert await opens(server.url)  # With no maxmemory it evicts nothing.
        server.ask("CONFIG", "SET", "maxmemory", "100mb")

        for namespace in ("relay", "new"):
            with pytest.raises(
                Unavailable, match=r"volatile-lru.*Set maxmemory-policy to noeviction.*ALLOW_DATA_LOSS=1"
            ):
                await opens(server.url, namespace=namespace)
        assert server.ask("KEYS", "new:*") == []
        await export_namespace(server.url, "relay", file := io.BytesIO())
        with pytest.raises(Unavailable, match="noeviction"):
            await import_namespace(server.url, "copy", file.getvalue().splitlines())

        assert await opens(server.url, settings=Settings(allow_data_loss=True))
        monkeypatch.setenv("RELAY_ALLOW_DATA_LOSS", "1")
        assert await opens(server.url, settings=Settings(max_inbox=5))


async def test_no_namespace_is_made_on_another_machines_server_that_keeps_nothing(tmp_path):
    with RedisServer(tmp_path) as server:
        # It is the loopback address, in a form that only the resolver knows.
        elsewhere = server.url.replace("127.0.0.1", "127.1")
        with pytest.raises(Unavailable, match=r"no persistence and no replica.*Set appendonly to yes"):
            await opens(elsewhere)
        assert server.ask("DBSIZE") == 0

        assert await opens(elsewhere, namespace="waived", settings=Settings(allow_data_loss=True))
        assert await opens(server.url, namespace="local")
        assert await opens(elsewhere, namespace="local")
        server.ask("CONFIG", "SET", "save", "3600 1")
        assert await opens(elsewhere, namespace="snapshots")
        server.ask("CONFIG", "SET", "save", "", "appendonly", "yes")
        assert await opens(elsewhere, namespace="logged")
