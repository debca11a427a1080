"""Reading a URL, without ever repeating its password."""

import logging
import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from redis.asyncio.connection import parse_url
from redis.credentials import CredentialProvider
from redis.exceptions import RedisError

from .base import Endpoint
from .connections import Options, unconnected
from .credentials import choose_provider
from .local import Embedded, Memory, simulated
from .sentinels import Sentinels
from .server import Server

log = logging.getLogger("relay_actors")

_SCHEMES = "redis[s]://, valkey[s]://, redis[s]+sentinel://, valkey[s]+sentinel://, unix://, embedded:// or memory://"

# An "@" after the host means that a password was not percent-encoded, and there is no telling where it ends.
_SHAPE = re.compile(r"(?P<scheme>[a-z+]+)://(?:[^/?#]*@)?[^@?#]*(?:\?[^@#]*)?")


def endpoint_for(url: str | None, credential_provider: CredentialProvider | None = None) -> Endpoint:
    url = url or os.environ.get("RELAY_URL")
    if not url:
        url = "embedded://.relay"
        log.warning("No URL was given and RELAY_URL is unset: using %s, a private server in this folder", url)
    scheme, separator, rest = url.partition("://")
    if scheme == "memory" and separator:
        return simulated.get(url) or Memory(url, rest)
    if scheme == "embedded" and rest:
        return Embedded(url, Path(rest).expanduser().absolute())
    options, sentinel = _read(url)
    options["credential_provider"] = choose_provider(
        credential_provider, url_has_password=bool(options.get("password"))
    )
    label = f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}"
    if sentinel:
        return Sentinels(label, options, *sentinel)
    return Endpoint(label, options) if scheme == "unix" else Server(label, options)


def _read(url: str) -> tuple[Options, tuple[list[Options], str] | None]:
    """The options for the primary and, if the URL has Sentinels, theirs and the name of the service."""
    url = re.sub("^valkey", "redis", url)
    if shape := _SHAPE.fullmatch(url):
        with suppress(ValueError, TypeError, RedisError):  # Its message may quote the password.
            match shape["scheme"]:
                case "redis+sentinel" | "rediss+sentinel":
                    return _read_sentinels(url)
                case "redis" | "rediss":
                    return _options(url, "host"), None
                case "unix":
                    return _options(url, "path"), None
    raise ValueError(
        f"cannot use the URL: expected a whole {_SCHEMES} URL, with only options that redis-py knows, "
        "and with any of @ / ? # in a password percent-encoded"
    )


def _options(url: str, required: str) -> Options:
    options = dict(parse_url(url))
    if not options.get(required):
        raise ValueError(f"no {required}")
    if url.startswith("rediss://"):
        # Before release 6, redis-py takes any host's certificate.
        options.setdefault("ssl_check_hostname", options.get("ssl_cert_reqs") != "none")
    unconnected(options)
    return options


def _read_sentinels(url: str) -> tuple[Options, tuple[list[Options], str]]:
    """`redis+sentinel://USER:PASSWORD@HOST:PORT,HOST:PORT/SERVICE/DB?sentinel_username=&sentinel_password=`"""
    scheme, _, rest = url.partition("+sentinel://")
    rest, _, query_text = rest.partition("?")
    authority, _, path = rest.partition("/")
    credentials, at, hosts = authority.rpartition("@")
    service, _, database = path.strip("/").partition("/")
    query = dict(parse_qsl(query_text))
    own = {name: query.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
    if not service or not all(address.hostname for address in addresses):
        raise ValueError("no service or no host")
    options = _options(f"{scheme}://{credentials}{at}primary/{database or 0}?{urlencode(query)}", "host")
    sentinels = [options | own | {"db": 0, "host": each.hostname, "port": each.port or 26379} for each in addresses]
    return options, (sentinels, unquote(service))
