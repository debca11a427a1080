import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from relay_actors import App, Relay, Worker
from relay_actors.model.errors import Unavailable
from relay_actors.store.embedded import ensure_server, keeper, launch
from tests.support.servers import wait_until

STARTER = """
import pathlib, sys
from relay_actors.store.embedded import ensure_server, keeper
print("ready", flush=True)
input()
client = keeper.connect(ensure_server(pathlib.Path(sys.argv[1])))
print(client.incr("arrivals"), flush=True)
input()
"""


def start_together(directory, count):
    """Gives processes that have each started the server and used it, and what each one counted."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [sys.executable, "-c", STARTER, str(directory)]
    starters = [subprocess.Popen(command, **pipes, bufsize=0, start_new_session=True) for _ in range(count)]
    for starter in starters:
        assert starter.stdout.readline() == b"ready\n"
    for starter in starters:
        starter.stdin.write(b"\n")
    return starters, [int(starter.stdout.readline()) for starter in starters]


def server_pid(client):
    return client.info()["process_id"]


def test_racing_starters_share_one_server_that_outlives_them(store, either_server):
    starters, counts = start_together(store.directory, 3)
    assert sorted(counts) == [1, 2, 3]
    with store.connect() as client:
        for starter, how in zip(starters, [signal.SIGINT, signal.SIGKILL, signal.SIGHUP], strict=True):
            os.killpg(starter.pid, how)
            starter.communicate(b"\n", timeout=60)  # would hang if the server held one of the pipes
        assert client.get("arrivals") == b"3"


def test_stays_for_a_silent_client_and_stops_after_it(store, either_server, short_linger):
    with store.connect() as client:
        client.set("key", "value")
        time.sleep(2 * short_linger)  # the silence is what is tested
        assert client.get("key") == b"value"
    store.wait_until_free()
    assert not store.is_held(keeper.SERVER_LOCK)
    assert not list(store.home.glob("*.sock"))


def test_a_client_that_arrives_as_the_server_stops_is_served(store, real_server, monkeypatch):
    monkeypatch.setattr(launch, "LINGER", 0.3)
    for count, pause in enumerate([0.3, 0.33, 0.36, 0.39, 0.42, 0.45, 0], start=1):
        with store.connect() as client:
            assert client.incr("arrivals") == count
        time.sleep(pause)


def test_starts_again_with_its_data_after_a_kill(store, either_server):
    socket = ensure_server(store.directory)
    with store.connect() as client:
        client.set("key", "value")
        killed = server_pid(client)
    os.kill(killed, signal.SIGKILL)
    with ThreadPoolExecutor() as threads:
        assert set(threads.map(ensure_server, [store.directory] * 4)) == {socket}
    with store.connect() as client:
        assert server_pid(client) != killed
        assert client.get("key") == b"value"


@pytest.mark.skipif(not shutil.which("ps"), reason="needs ps to find the keeper")
def test_a_server_whose_keeper_was_killed_is_adopted(store, real_server, short_linger):
    with store.connect() as client:
        pid = server_pid(client)
        os.kill(int(subprocess.check_output(["ps", "-o", "ppid=", "-p", str(pid)])), signal.SIGKILL)
        store.wait_until_free()
    with store.connect() as client:
        assert server_pid(client) == pid
    store.wait_until_free()
    assert not store.is_held(keeper.SERVER_LOCK)


def test_a_deleted_directory_starts_empty_and_the_old_server_leaves_the_new_alone(store, real_server):
    with store.connect() as old:
        old.set("key", "value")
        shutil.rmtree(store.directory)
        with store.connect() as new:
            assert new.get("key") is None
            wait_until(lambda: not answers(old), "the old server to stop")
            with store.connect() as newer:
                assert server_pid(newer) == server_pid(new)


def answers(client):
    try:
        return client.get("key") == b"value"
    except redis.ConnectionError:
        return False


@pytest.mark.parametrize(
    "remove",
    [
        lambda store: shutil.rmtree(store.directory),
        lambda store: store.directory.rename(store.directory.with_name("trash")),
        lambda store: (store.home / keeper.SOCKET).unlink(),
    ],
    ids=["deleted", "moved", "socket"],
)
async def test_a_worker_moves_to_the_new_server_when_the_old_cannot_be_reached(store, real_server, remove):
    app, url = App(), f"embedded://{store.directory}"
    ping = app.register_action("ping", lambda ctx: "pong")
    async with Relay(url) as working, Worker(app, working, lease=1):
        assert await working.call(ping, timeout=30) == "pong"
        remove(store)
        async with Relay(url) as newcomer:
            assert await newcomer.call(ping, timeout=30) == "pong"


def test_only_the_owner_can_reach_it(store, real_server):
    store.directory.mkdir()
    store.directory.chmod(0o755)
    with store.connect() as client:
        assert client.info()["tcp_port"] == 0
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (store.directory, store.home, store.home / keeper.SOCKET)]
    assert modes == [0o755, 0o700, 0o600]


def test_a_folder_that_others_can_write_to_is_refused(store):
    store.home.mkdir(parents=True)
    store.home.chmod(0o777)
    with pytest.raises(Unavailable, match="other users can write"):
        ensure_server(store.directory)


def test_a_deep_directory_gets_a_short_socket_path(store, either_server):
    store.directory = store.directory.joinpath(*["très long nom"] * 20)
    with store.connect() as client:
        assert client.ping()
    assert len(os.fsencode(ensure_server(store.directory))) < 104


def test_a_failed_start_gives_the_servers_reason(store, real_server):
    with store.connect() as client:
        client.set("key", "value")
    store.stop()
    next(store.home.glob("appendonlydir/*.incr.aof")).write_text("not a log\n")
    with pytest.raises(Unavailable, match=r"did not start: .*Bad file format reading the append only file"):
        ensure_server(store.directory)


def test_a_directory_that_cannot_be_made_is_unavailable(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(Unavailable, match="Not a directory"):
        ensure_server(tmp_path / "file" / "store")


def test_an_old_redis_counts_as_none(store, no_server):
    program = no_server / "redis-server"
    program.write_text("#!/bin/sh\necho 'Redis server v=6.2.14 sha=00000000:0'\n")
    program.chmod(0o755)
    with store.connect() as client:
        assert client.info()["redis_version"] == "7.0.0"
