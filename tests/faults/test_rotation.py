"""Credentials that a provider gives anew at each connection."""

import asyncio
import io

import pytest
from redis.credentials import CredentialProvider

from relay_actors import App, BlockingRelay, Relay, Settings, Unavailable, Worker
from relay_actors.store.transfer import export_namespace, import_namespace
from tests.faults.support import PATIENCE
from tests.support.cluster import Cluster
from tests.support.effects import until
from tests.support.sentinel import SERVICE, SentinelGroup


class Vault(CredentialProvider):
    def __init__(self, *servers):
        self.servers, self.version, self.failures = servers, 0, 0
        self.rotate()

    def rotate(self):
        self.version += 1
        for server in self.servers:
            server.ask("ACL", "SETUSER", "app", "reset", "on", f">pw{self.version}", "~*", "&*", "+@all")
            server.ask("CLIENT", "KILL", "USER", "app")

    def get_credentials(self):
        if self.failures > 0:
            self.failures -= 1
            raise RuntimeError("the vault is sealed")
        return "app", f"pw{self.version}"

    def has_a_lease_connection(self):
        clients = (client for server in self.servers for client in server.client().client_list())
        return any("lease" in client["name"] and client["user"] == "app" for client in clients)


@pytest.fixture(params=["server", "sentinel", "cluster"])
def topology(request, tmp_path, start_server):
    """A URL with no password, and the servers behind it, which need one."""
    if request.param == "server":
        server = start_server(password="root")
        yield f"redis://127.0.0.1:{server.port}", [server]
    elif request.param == "sentinel":
        with SentinelGroup(tmp_path, sentinels=1, password="root") as group:
            yield f"valkey+sentinel://127.0.0.1:{group.sentinels[0].port}/{SERVICE}", group.servers
    else:
        with Cluster(tmp_path, password="root") as cluster:
            yield f"redis://127.0.0.1:{cluster.primaries[0].port}", cluster.primaries


async def test_work_and_the_lease_go_on_through_a_rotation_and_a_failing_provider(topology):
    url, servers = topology
    app, vault = App(), Vault(*servers)
    ping = app.register_action("ping", lambda ctx: "pong")
    async with Relay(url, shards=2, credential_provider=vault) as relay, Worker(app, relay, lease=2):
        assert await relay.call(ping, timeout=PATIENCE) == "pong"
        vault.failures = 3
        vault.rotate()
        assert await relay.call(ping, timeout=PATIENCE) == "pong"
        await until(vault.has_a_lease_connection, "the lease to connect again")


async def test_a_blocking_relay_and_a_transfer_take_a_provider(start_server):
    server = start_server(password="root")
    url, vault, file = f"redis://127.0.0.1:{server.port}", Vault(server), io.BytesIO()

    def send_twice():
        with BlockingRelay(url, namespace="first", credential_provider=vault) as relay:
            relay.send("#news", 1)
            vault.rotate()
            relay.send("#news", 2)

    await asyncio.to_thread(send_twice)
    await export_namespace(url, "first", file, credential_provider=vault)
    await import_namespace(url, "second", io.BytesIO(file.getvalue()), credential_provider=vault)
    assert [server.ask("XLEN", key) for key in server.ask("KEYS", "second:*channel:*")] == [2]


async def test_a_provider_may_be_async_and_give_only_a_password(start_server):
    class Async(CredentialProvider):
        async def get_credentials_async(self):
            return ("pw1",)

    server = start_server(password="root")
    Vault(server)
    async with Relay(f"redis://app@127.0.0.1:{server.port}", credential_provider=Async()) as relay:
        assert relay.healthy


async def test_a_provider_that_keeps_failing_is_named(start_server):
    server = start_server()
    vault = Vault(server)
    vault.failures = 1000
    with pytest.raises(Unavailable, match="credential provider raised RuntimeError: the vault is sealed"):
        await Relay(server.url, credential_provider=vault, settings=Settings(connect_timeout=0.1)).__aenter__()


def test_a_provider_that_cannot_be_used_is_refused_at_once(monkeypatch):
    with pytest.raises(ValueError, match="Remove one"):
        Relay("redis://:pw@127.0.0.1", credential_provider=Vault())
    with pytest.raises(TypeError, match="CredentialProvider"):
        Relay("redis://127.0.0.1", credential_provider="pw")
    for reference in ("no_such_module:provider", "os:sep"):
        monkeypatch.setenv("RELAY_CREDENTIAL_PROVIDER", reference)
        with pytest.raises(ValueError, match="RELAY_CREDENTIAL_PROVIDER must"):
            Relay("redis://127.0.0.1")
