"""From a URL to a connection with the primary that holds a slot.

Every command is a script on one slot, so routing is this small, and redis-py's Cluster and Sentinel clients are not
used: they resend commands unseen, and behave differently in each release that is supported.
"""

import asyncio
import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from redis import exceptions
from redis.asyncio import ConnectionPool
from redis.asyncio.connection import AbstractConnection, UnixDomainSocketConnection, parse_url

log = logging.getLogger("relay_actors")

Options = dict[str, Any]

# Timeouts are the caller's: redis-py's own would end a subscriber that is merely idle.
_ALWAYS: Options = {"protocol": 2, "decode_responses": True, "encoding_errors": "replace", "socket_timeout": None}
_SCHEMES = "redis://, rediss://, redis+sentinel://, rediss+sentinel://, unix://, embedded:// or memory://"


async def connect(options: Options) -> AbstractConnection:
    connection: AbstractConnection = ConnectionPool(**options | _ALWAYS).make_connection()  # type: ignore[no-untyped-call]
    try:
        await connection.connect()  # type: ignore[no-untyped-call]
    except BaseException:
        await hang_up(connection)
        raise
    return connection


async def ask(connection: AbstractConnection, *command: str | int) -> Any:
    await connection.send_command(*command)
    return await connection.read_response()


async def hang_up(connection: AbstractConnection) -> None:
    with suppress(exceptions.RedisError, OSError):
        await connection.disconnect(nowait=True)


async def _ask_once(options: Options, *command: str) -> Any:
    connection = await connect(options)
    try:
        return await ask(connection, *command)
    finally:
        await hang_up(connection)


class Endpoint:
    """One server. `label` is its URL without credentials, the only form that goes in logs and errors."""

    def __init__(self, label: str, options: Options) -> None:
        self.label = label
        self._options = options

    @property
    def default_shards(self) -> int:
        return 1

    async def dial(self, slot: int) -> AbstractConnection:
        return await connect(self._options)


class Server(Endpoint):
    """A server by host and port, or the Cluster that it turns out to belong to."""

    def __init__(self, label: str, options: Options) -> None:
        super().__init__(label, options)
        self._nodes: list[Options] = [{"host": options["host"], "port": options.get("port", 6379)}]
        self._primaries: int | None = None

    @property
    def default_shards(self) -> int:
        return 4 * self._primaries if self._primaries else 1

    async def dial(self, slot: int) -> AbstractConnection:
        if self._primaries == 0:
            return await super().dial(slot)
        # Whichever node fails to answer goes to the back, so the next attempt asks another.
        node = self._nodes[0]
        self._nodes = [*self._nodes[1:], node]
        try:
            ranges = await _ask_once(self._options | node, "CLUSTER", "SLOTS")
        except exceptions.ResponseError:
            if self._primaries:
                raise
            self._primaries = 0
            return await super().dial(slot)

        def address(entry: list[Any]) -> Options:
            return {"host": entry[0] or node["host"], "port": entry[1]}

        known = [node, *(address(entry) for _, _, *entries in ranges for entry in entries), *self._nodes]
        self._nodes = list({tuple(each.values()): each for each in known}.values())
        for first, last, primary, *_ in ranges:
            if first <= slot <= last:
                self._primaries = len({each[2][2] for each in ranges})
                return await connect(self._options | address(primary))
        raise exceptions.ConnectionError(f"no node of the Cluster serves slot {slot}")


class Sentinels(Endpoint):
    """The primary that the sentinels name."""

    def __init__(self, label: str, options: Options, sentinels: list[Options], service: str) -> None:
        super().__init__(label, options)
        self._sentinels = sentinels
        self._service = service

    async def dial(self, slot: int) -> AbstractConnection:
        sentinel = self._sentinels[0]
        self._sentinels = [*self._sentinels[1:], sentinel]
        address = await _ask_once(sentinel, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._service)
        if not address:
            raise exceptions.ConnectionError(f"the sentinel knows no service named {self._service!r}")
        return await connect(self._options | {"host": address[0], "port": int(address[1])})


class Embedded(Endpoint):
    """A private server, started again whenever it is found gone."""

    def __init__(self, label: str, directory: Path) -> None:
        super().__init__(label, {"connection_class": UnixDomainSocketConnection})
        self._directory = directory

    async def dial(self, slot: int) -> AbstractConnection:
        from .embedded import ensure_server

        return await connect(self._options | {"path": await asyncio.to_thread(ensure_server, self._directory)})


class Memory(Endpoint):
    """fakeredis in this process."""

    def __init__(self, label: str, name: str) -> None:
        from fakeredis import FakeServer
        from fakeredis.aioredis import FakeAsyncRedisConnection

        server = FakeServer.get_server(f"relay_actors:{name}", (7,), "redis") if name else FakeServer(version=(7,))
        super().__init__(label, {"connection_class": FakeAsyncRedisConnection, "server": server})

    @property
    def default_shards(self) -> int:
        return 4


def endpoint_for(url: str | None) -> Endpoint:
    url = url or os.environ.get("RELAY_URL")
    if not url:
        url = "embedded://.relay"
        log.warning("No URL was given and RELAY_URL is unset: using %s, a private server in this folder", url)
    scheme, separator, rest = url.partition("://")
    if scheme == "memory" and separator:
        return Memory(url, rest)
    if scheme == "embedded" and rest:
        return Embedded(url, Path(rest).expanduser().absolute())
    label = f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}" if separator else "the URL"
    try:
        if scheme in ("redis+sentinel", "rediss+sentinel"):
            return _sentinels(label, url)
        if scheme == "unix" and (options := dict(parse_url(url))).get("path"):
            return Endpoint(label, options)
        if scheme in ("redis", "rediss") and (options := dict(parse_url(url))).get("host"):
            return Server(label, options)
    except ValueError:
        pass  # Its message may quote the password.
    raise ValueError(f"cannot use {label}: expected a whole {_SCHEMES} URL, with special characters percent-encoded")


def _sentinels(label: str, url: str) -> Sentinels:
    """`redis+sentinel://USER:PASSWORD@HOST:PORT,HOST:PORT/SERVICE/DB?sentinel_username=&sentinel_password=`"""
    parts = urlsplit(url)
    scheme = parts.scheme.partition("+")[0]
    credentials, at, hosts = parts.netloc.rpartition("@")
    service, _, database = parts.path.strip("/").partition("/")
    query = dict(parse_qsl(parts.query))
    own = {name: query.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
    if not service or not all(address.hostname for address in addresses):
        raise ValueError("no service or no host")
    options = dict(parse_url(f"{scheme}://{credentials}{at}primary/{database or 0}?{urlencode(query)}"))
    sentinels = [options | own | {"db": 0, "host": each.hostname, "port": each.port or 26379} for each in addresses]
    return Sentinels(label, options, sentinels, unquote(service))
