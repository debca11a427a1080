"""`Relay`: URLs, namespaces, opening and closing."""

import asyncio
import subprocess

import pytest

from relay_actors import ActionNotFound, App, Conflict, NotFound, Relay, Settings, Unavailable, Worker
from tests.support.servers import RedisServer, free_port


async def round_trip(relay):
    app = App()
    app.register_action("echo", lambda ctx, value: value)
    async with Worker(app, relay):
        return await relay.call("echo", "hello")


async def test_a_redis_url_may_carry_a_password_and_a_database(tmp_path):
    with RedisServer(tmp_path, "--requirepass", "p@ss") as server:
        async with Relay(f"redis://:p%40ss@127.0.0.1:{server.port}/3") as relay:
            assert await round_trip(relay) == "hello"
            assert "ss@" not in repr(relay)
        with server.client(password="p@ss") as client:
            assert list(client.info("keyspace")) == ["db3"]


async def test_a_unix_url(tmp_path):
    socket = tmp_path / "s"
    with RedisServer(tmp_path, "--unixsocket", socket):
        async with Relay(f"unix://{socket}") as relay:
            assert await round_trip(relay) == "hello"


@pytest.fixture
def tls_url(tmp_path):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", free_port()
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    files = ("--tls-key-file", key, "--tls-cert-file", certificate)
    with RedisServer(tmp_path, "--tls-port", port, "--tls-auth-clients", "no", *files):
        yield f"rediss://127.0.0.1:{port}"


async def test_a_rediss_url_checks_the_certificate(tls_url, tmp_path):
    async with Relay(f"{tls_url}?ssl_ca_certs={tmp_path / 'certificate.pem'}") as relay:
        assert await round_trip(relay) == "hello"
    with pytest.raises(Unavailable, match="certificate"):
        await Relay(tls_url, settings=Settings(connect_timeout=0.5)).__aenter__()


async def test_no_url_means_the_environments(monkeypatch, server, namespace):
    monkeypatch.setenv("RELAY_URL", server.url)
    async with Relay(namespace=namespace) as relay:
        assert await round_trip(relay) == "hello"
    with server.client() as client:
        assert client.keys(f"{namespace}:*")


@pytest.mark.parametrize(
    ("variable", "given", "used"), [("shop", None, "shop"), ("shop", "mail", "mail"), ("", None, "relay")]
)
def test_no_namespace_means_the_environments(monkeypatch, variable, given, used):
    monkeypatch.setenv("RELAY_NAMESPACE", variable)
    assert Relay("memory://", namespace=given).namespace == used


def test_no_url_at_all_means_an_embedded_server_and_one_warning(monkeypatch, caplog):
    monkeypatch.delenv("RELAY_URL", raising=False)
    assert "embedded://.relay" in repr(Relay())
    assert ["embedded://.relay" in message for message in caplog.messages] == [True]


async def test_memory_is_private_unless_it_is_named(namespace):
    async with Relay("memory://") as first, Relay("memory://") as second:
        await round_trip(first)
        assert not (await second.catalog()).actions
    async with Relay(f"memory://{namespace}") as first, Relay(f"memory://{namespace}") as second:
        await round_trip(first)
        assert list((await second.catalog()).actions) == ["echo"]


@pytest.mark.parametrize(
    "url", ["localhost:6379", "http://cache", "redis://", "unix://", "embedded://", "redis://:hunter2@cache:port"]
)
def test_a_url_that_cannot_be_used_is_refused_without_its_password(url):
    with pytest.raises(ValueError, match="expected a whole redis") as refused:
        Relay(url)
    assert "hunter2" not in str(refused.value)


async def test_a_server_that_has_gone_is_named_without_its_password(tmp_path):
    with RedisServer(tmp_path) as server:
        pass
    relay = Relay(f"redis://:hunter2@127.0.0.1:{server.port}", settings=Settings(connect_timeout=0.2))
    with pytest.raises(Unavailable, match=server.url) as refused:
        await relay.__aenter__()
    assert "hunter2" not in str(refused.value)


async def test_namespaces_share_nothing(relay, connect, namespace):
    other = await connect(namespace=f"{namespace}-other")
    await round_trip(relay)
    invocation = await relay.invoke("echo")

    with pytest.raises(ActionNotFound):
        await other.call("echo")
    with pytest.raises(NotFound):
        await other.invocation(invocation.id).result()


async def test_a_namespace_keeps_its_number_of_shards(relay, connect):
    with pytest.raises(Conflict, match="shards, not 7"):
        await connect(shards=7)
    assert await round_trip(await connect(shards=None)) == "hello"


async def test_a_relay_works_only_while_it_is_open(backend):
    relay = Relay(**backend)
    for _ in range(2):
        with pytest.raises(RuntimeError, match="not open"):
            await relay.cursor()
        async with relay:
            assert relay.healthy
            assert await round_trip(relay) == "hello"
        assert not relay.healthy


async def test_closing_ends_the_waits_and_leaves_no_task(backend, app):
    never = app.register_action("never", lambda ctx: None)
    before = asyncio.all_tasks()
    async with Relay(**backend) as relay:
        await relay.add_listener("*", lambda event: None)
        invocation = await relay.invoke(never)
        waits = [asyncio.create_task(invocation.result()), asyncio.create_task(relay.once("agent.*"))]
        await relay.cursor()

    for wait in waits:
        with pytest.raises(Unavailable, match="closed"):
            await wait
    assert asyncio.all_tasks() == before
