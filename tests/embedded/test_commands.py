"""What the engine asks of a server works the same on Redis and on the fallback."""

import os
import subprocess
import sys

import pytest
import redis

pytestmark = pytest.mark.usefixtures("either_server")

APPEND = """
local id = redis.call('XADD', KEYS[1], '*', 'data', ARGV[1])
redis.call('PUBLISH', 'wake', id)
return {id, #ARGV[1], false, {}}
"""

WRITER = """
import sys, redis
client = redis.Redis(unix_socket_path=sys.argv[1], protocol=2, client_name="writer")
for n in range(50):
    client.evalsha(sys.argv[2], 1, "log", f"{sys.argv[3]}:{n}")
"""


def test_scripts_carry_any_bytes_and_survive_their_errors(store):
    with store.connect() as client:
        client.client_setname("engine")
        payload = b"\r\n\0\xff" + os.urandom(8 << 20)
        entry, *rest = client.evalsha(client.script_load(APPEND), 1, "log", payload)
        assert rest == [len(payload), None, []]
        assert client.xrange("log") == [(entry, {b"data": payload})]

        with pytest.raises(redis.exceptions.NoScriptError):
            client.evalsha("0" * 40, 0)
        for script, message in {
            "return redis.error_reply('LEASE_LOST to another')": "^LEASE_LOST to another$",
            "error('on purpose')": "on purpose",
            "local t = nil; return t.field": "nil value",
            "return redis.call('INCR', KEYS[1])": "WRONGTYPE",
            "this is not Lua": "near",
        }.items():
            with pytest.raises(redis.ResponseError, match=message):
                client.eval(script, 1, "log")
        assert client.client_getname() == "engine"  # still the same connection

        first, info, last = client.pipeline(transaction=False).echo("a").info().echo("b").execute()
        assert (first, info["cluster_enabled"], last) == (b"a", 0, b"b")


def test_a_subscriber_hears_the_scripts_of_several_processes(store):
    with store.connect() as client, client.pubsub() as wakes:
        wakes.subscribe("wake")
        assert wakes.get_message(timeout=10)["type"] == "subscribe"
        arguments = [client.get_connection_kwargs()["path"], client.script_load(APPEND)]
        writers = [subprocess.Popen([sys.executable, "-c", WRITER, *arguments, name]) for name in "abc"]
        heard = [wakes.get_message(timeout=20)["data"] for _ in range(150)]
        assert [writer.wait() for writer in writers] == [0, 0, 0]

        entries = client.xrange("log")
        assert heard == [entry for entry, _ in entries]
        assert len({fields[b"data"] for _, fields in entries}) == 150
        wakes.ping()
        assert wakes.get_message(timeout=10)["type"] == "pong"
