"""arq's settings from a URL."""

import pytest
from arq import create_pool
from arq.connections import RedisSettings

from relay_actors.integrations.arq import redis_settings
from tests.support.servers import RedisServer


async def test_an_encoded_password_reaches_the_server(tmp_path):
    with RedisServer(tmp_path, password="p@ss/w%rd") as server:
        pool = await create_pool(redis_settings(f"valkey://:p%40ss%2Fw%25rd@127.0.0.1:{server.port}/2"))
        await pool.set("key", 1)
        await pool.aclose()
        assert list(server.info("keyspace")) == ["db2"]


def test_tls_options_are_kept_and_the_hosts_name_is_checked():
    assert redis_settings("rediss://host:6380?ssl_ca_certs=/ca&ssl_certfile=/crt&ssl_keyfile=/key") == RedisSettings(
        "host", 6380, ssl=True, ssl_check_hostname=True, ssl_ca_certs="/ca", ssl_certfile="/crt", ssl_keyfile="/key"
    )
    assert not redis_settings("valkeys://host?ssl_check_hostname=false").ssl_check_hostname
    assert redis_settings("unix:///run/redis.sock?db=1") == RedisSettings(
        unix_socket_path="/run/redis.sock", database=1
    )


@pytest.mark.parametrize(
    "url", ["", "redis+sentinel://:hunter2@host/relay", "redis://u:1/hunter2@h", "redis://u:hunter2"]
)
def test_what_arq_cannot_use_is_refused_without_being_quoted(url):
    with pytest.raises(ValueError, match="single server") as raised:
        redis_settings(url)
    assert "hunter2" not in str(raised.value)
