"""The Lua scripts, put together from `lua/` and its includes."""

import re
from functools import cache
from hashlib import sha1
from importlib.resources import files

from msgspec import Struct

from .keys import SHARD_KEYS

_INCLUDE = re.compile(r"^--@include (\w+)\n", re.MULTILINE)

# At `maxmemory` these are refused before their first write. All the others run, so that accepted work can finish.
_NEW_WORK = frozenset({"invoke", "invoke_actor", "spawn", "retry", "send", "membership"})


class Script(Struct, frozen=True):
    source: bytes
    sha: str
    wakes_agents: bool
    shard_keys: tuple[str, ...]


@cache
def load(name: str, shebang: bool) -> Script:
    """fakeredis knows no shebang, and has no `maxmemory` either."""
    included: dict[str, str] = {}
    _include("core", included)
    body = _expand(name, included)
    header = "" if not shebang else "#!lua\n" if name in _NEW_WORK else "#!lua flags=allow-oom\n"
    source = (header + "\n".join([*included.values(), body])).encode()
    named = tuple(key for key in SHARD_KEYS if f'"{key}"'.encode() in source)
    return Script(source, sha1(source, usedforsecurity=False).hexdigest(), "inbox" in included, named)


def _include(library: str, included: dict[str, str]) -> None:
    if library not in included:
        included[library] = _expand(f"lib/{library}", included)


def _expand(path: str, included: dict[str, str]) -> str:
    text = files(__package__).joinpath(f"lua/{path}.lua").read_text(encoding="utf-8")
    for library in _INCLUDE.findall(text):
        _include(library, included)
    return _INCLUDE.sub("", text)
