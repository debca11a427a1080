"""arq's connection settings, from a URL as `Relay` reads it."""

import re
from contextlib import suppress
from dataclasses import fields
from typing import Any

from arq.connections import RedisSettings
from redis.asyncio.connection import parse_url

_RENAMED = {"db": "database", "path": "unix_socket_path", "socket_connect_timeout": "conn_timeout"}
# An "@" after the host means that a password was not percent-encoded, and there is no telling where it ends.
_SHAPE = re.compile(r"(?:rediss?|unix)://(?:[^/?#]*@)?[^@#]+")


def redis_settings(url: str) -> RedisSettings:
    """Unlike `RedisSettings.from_dsn`, it decodes the password, keeps the TLS options and checks the host's name."""
    url = re.sub("^valkey", "redis", url)
    options: dict[str, Any] = {}
    if _SHAPE.fullmatch(url):
        with suppress(ValueError):  # Its message may quote the password.
            options = {_RENAMED.get(name, name): value for name, value in parse_url(url).items()}
    if not options.keys() & {"host", "unix_socket_path"}:
        raise ValueError(
            "arq needs a single server: a whole redis[s]://, valkey[s]:// or unix:// URL, "
            "with any of @ / ? # in a password percent-encoded"
        )
    if url.startswith("rediss://"):
        options = {"ssl": True, "ssl_check_hostname": options.get("ssl_cert_reqs") != "none"} | options
    known = {field.name for field in fields(RedisSettings)}
    if lost := sorted(name for name in options.keys() - known if name.startswith("ssl_")):
        raise ValueError(f"arq cannot apply the URL's {', '.join(lost)}")
    return RedisSettings(**{name: value for name, value in options.items() if name in known})
