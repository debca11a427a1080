"""Passwords, ACL users and TLS."""

import asyncio
import logging
import re
import shutil
import subprocess
import traceback
from pathlib import Path
from urllib.parse import quote

import pytest

from relay_actors import Action, App, Relay, Settings, Unavailable, Worker
from tests.faults.workload import Workload
from tests.support.effects import until
from tests.support.servers import free_port, wait_until

SECURITY = Path(__file__).parents[2] / "docs/run/security.md"
IMPATIENT = Settings(connect_timeout=0.2)


async def run_workload(url):
    app = App()
    async with Relay(url) as relay:
        workload = Workload(app, relay)
        await workload.watch()
        async with Worker(app, relay):
            await workload.round()
            await workload.check()


async def refusal_of(url, error=Unavailable):
    """All that a traceback would show of the error, but for the lines of source."""
    with pytest.raises(error) as raised:
        async with Relay(url, settings=IMPATIENT):
            pass
    return "".join(line for line in traceback.format_exception(raised.value) if not line.startswith("  File"))


async def test_a_password_may_hold_anything_once_it_is_percent_encoded(start_server):
    password = "p@ss/w?rd#: %é"
    server = start_server(password=password)
    await run_workload(f"redis://:{quote(password, safe='')}@127.0.0.1:{server.port}/2")
    assert list(server.info("keyspace")) == ["db2"]


async def test_a_unix_socket_works(start_server, tmp_path_factory):
    path = tmp_path_factory.mktemp("unix") / "s"
    start_server("--unixsocket", path, password="hunter2")
    await until(path.exists, "the socket")
    await run_workload(f"unix://:hunter2@{path}")


@pytest.mark.parametrize(
    "url",
    [
        "redis://:hunter2@{place}",
        "redis://nobody:hunter2@{place}",
        "redis://{place}?password=hunter2",
        "redis+sentinel://:hunter2@{place}/service?sentinel_password=hunter2",
    ],
)
@pytest.mark.parametrize("options", [("--requirepass", "other"), (), ("--rename-command", "AUTH", "")])
async def test_a_refused_password_is_in_no_error_and_no_log(url, options, start_server, caplog):
    caplog.set_level(logging.DEBUG)
    url = url.format(place=f"127.0.0.1:{start_server(*options).port}")
    shown = await refusal_of(url)

    assert "refused the connection" in shown
    assert "hunter2" not in shown + caplog.text + repr(Relay(url))


async def test_a_missing_password_is_refused_clearly(start_server):
    shown = await refusal_of(f"redis://127.0.0.1:{start_server(password='hunter2').port}")
    assert re.search(r"refused the connection.*authenticat", shown, re.IGNORECASE)


@pytest.mark.parametrize(
    "url",
    [
        "redis://user:123/hunter2@host",
        "redis://user:123?hunter2@host",
        "redis://user:123#hunter2@host",
        "redis://host?password=a@hunter2",
        "redis://user:hunter2",
        "redis://:hunter2@host?no_such_option=1",
        "redis+sentinel://:hunter2@host",
        "unix://:a/hunter2@/run/redis.sock",
        "http://:hunter2@host",
        ":hunter2@host:6379",
    ],
)
def test_a_malformed_url_is_refused_without_being_quoted(url):
    with pytest.raises(ValueError, match="cannot use the URL") as raised:
        Relay(url)
    assert "hunter2" not in str(raised.value)
    assert raised.value.__context__ is None


def documented_user():
    return re.search(r"^ACL SETUSER (.*?)\n```", SECURITY.read_text(), re.MULTILINE | re.DOTALL)[1].split()


async def test_the_documented_acl_rules_are_enough_and_confine_the_user(start_server):
    server = start_server(password="root")
    server.ask("ACL", "SETUSER", *documented_user())
    url = f"redis://relay:PASSWORD@127.0.0.1:{server.port}"

    await run_workload(url)

    denied = {dict(zip(entry[::2], entry[1::2], strict=True))["object"] for entry in server.ask("ACL", "LOG")}
    assert denied <= {"client|setinfo"}
    with pytest.raises(Unavailable, match="does not let this user"):
        await Relay(url, namespace="other").__aenter__()


@pytest.mark.parametrize("command", ["SCAN 0", "KEYS *", "RANDOMKEY", "FUNCTION FLUSH", "SCRIPT FLUSH", "FLUSHDB"])
def test_the_documented_user_can_neither_list_keys_nor_flush(command, server):
    _, *rules = documented_user()
    server.ask("ACL", "SETUSER", "documented", *rules)
    assert "no permissions" in server.ask("ACL", "DRYRUN", "documented", *command.split())
    assert server.ask("ACL", "DRYRUN", "documented", "PUBSUB", "NUMSUB", "relay:a") == "OK"


async def test_a_server_that_forbids_time_in_scripts_is_refused(start_server):
    server = start_server()
    server.ask("ACL", "SETUSER", "timeless", "on", ">pw", "~*", "&*", "+@all", "-time")
    assert "does not let scripts call TIME" in await refusal_of(f"redis://timeless:pw@127.0.0.1:{server.port}")
    assert server.ask("DBSIZE") == 0


def test_the_documented_acl_rules_allow_every_command_of_every_script(start_server):
    server = start_server()
    server.ask("ACL", "SETUSER", *documented_user())
    lua = "".join(path.read_text() for path in (SECURITY.parents[2] / "relay_actors").rglob("*.lua"))
    commands = set(re.findall(r'redis\.p?call\("(\w+)"', lua)) - {"XGROUP", "XINFO", "PUBSUB"}
    assert len(commands) > 30
    for command in commands:
        arity = abs(server.ask("COMMAND", "INFO", command)[0][1])
        arguments = (
            ["GROUP", "g", "c", "STREAMS", "relay:k", ">"] if command == "XREADGROUP" else ["relay:k"] * (arity - 1)
        )
        assert server.ask("ACL", "DRYRUN", "relay", command, *arguments) == "OK"


async def test_a_user_with_no_channels_is_told_which_rule_is_missing(start_server):
    server = start_server()
    server.ask("ACL", "SETUSER", "mute", "on", ">pw", "~*", "resetchannels", "+@all")
    assert "add the ACL rules &relay:*" in await refusal_of(f"redis://mute:pw@127.0.0.1:{server.port}")
    assert server.ask("DBSIZE") == 0


async def test_a_user_who_is_missing_for_a_while_is_an_outage(start_server):
    server = start_server()
    rules = ["ACL", "SETUSER", "app", "on", ">pw", "~*", "&*", "+@all"]
    server.ask(*rules)
    async with Relay(f"redis://app:pw@127.0.0.1:{server.port}") as relay:
        server.ask("ACL", "DELUSER", "app")
        invoking = asyncio.ensure_future(relay.invoke(Action("anything"), 1))
        await until(lambda: server.ask("ACL", "LOG") and not relay.healthy, "a refusal")
        server.ask(*rules)
        assert (await invoking).created


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """Self-signed ones: `right` names 127.0.0.1, and `wrong` another host."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl on PATH")
    directory = tmp_path_factory.mktemp("tls")
    for name, host in (("right", "IP:127.0.0.1"), ("wrong", "DNS:elsewhere.invalid")):
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
        command += f" -subj /CN={name} -addext subjectAltName={host} -keyout {name}.key -out {name}.crt"
        subprocess.run(command.split(), cwd=directory, check=True, capture_output=True)
    return directory


@pytest.fixture
def start_tls_server(start_server, certificates):
    """Gives the server, which wants a client's certificate too, and a URL that has one."""

    def start(name, *options):
        port, certificate, key = free_port(), certificates / f"{name}.crt", certificates / f"{name}.key"
        files = ["--tls-cert-file", certificate, "--tls-key-file", key, "--tls-ca-cert-file", certificate]
        server = start_server("--tls-port", port, *files, *options)
        return server, f"rediss://127.0.0.1:{port}?ssl_certfile={certificate}&ssl_keyfile={key}"

    return start


async def test_tls_works_only_with_a_certificate_that_is_trusted(start_tls_server, certificates):
    _, url = start_tls_server("right")
    await run_workload(f"{url}&ssl_ca_certs={certificates}/right.crt")
    assert "certificate verify failed" in await refusal_of(url)


async def test_valkey_urls_are_redis_urls(start_tls_server, certificates):
    server, url = start_tls_server("right")
    for each in (server.url, f"{url}&ssl_ca_certs={certificates}/right.crt"):
        async with Relay(each.replace("redis", "valkey", 1)) as relay:
            assert relay.healthy
            assert repr(relay).startswith("Relay('valkey")


async def test_tls_checks_the_hosts_name_unless_told_not_to(start_tls_server, certificates):
    _, url = start_tls_server("wrong")
    url += f"&ssl_ca_certs={certificates}/wrong.crt"
    assert "mismatch" in await refusal_of(url)
    for option in ("ssl_check_hostname=false", "ssl_cert_reqs=none"):
        async with Relay(f"{url}&{option}") as relay:
            assert relay.healthy


async def test_tls_works_on_a_cluster(start_tls_server, certificates):
    cluster = ["--cluster-enabled", "yes", "--cluster-port", free_port(), "--tls-cluster", "yes"]
    server, url = start_tls_server("right", *cluster, "--cluster-announce-ip", "127.0.0.1")
    server.ask("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
    await asyncio.to_thread(wait_until, lambda: "cluster_state:ok" in server.ask("CLUSTER", "INFO"), "the Cluster")

    await run_workload(f"{url}&ssl_ca_certs={certificates}/right.crt")
    assert len(server.ask("KEYS", "*:catalog")) == 4
