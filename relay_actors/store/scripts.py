"""The Lua scripts, put together from `lua/` and its includes."""

import re
from functools import cache
from hashlib import sha1
from importlib.resources import files

from msgspec import Struct

from .commands.base import BUDGET, PAGE
from .commands.workers import SUSPECT
from .keys import FORMAT, SHARD_KEYS
from .linker import link

_CONSTANTS = f"local PAGE = {PAGE}\nlocal BUDGET = {BUDGET}\nlocal SUSPECT = {SUSPECT}\nlocal FORMAT = {FORMAT}"

_INCLUDE = re.compile(r"^--@include (\w+)\n", re.MULTILINE)
_SETTING = re.compile(r"\bcontext\.(\w+)")

FULL = " when full"
"""After the name of a script that Redis has refused at `maxmemory`: one that attaches to what is there, and no more."""

# At `maxmemory` these are refused before their first write. All the others run, so that accepted work can finish.
_NEW_WORK = frozenset(
    {
        "calls/invoke",
        "calls/invoke_actor",
        "agents/spawn",
        "agents/retry",
        "agents/send",
        "agents/membership",
        "agents/react",
    }
)


class Script(Struct, frozen=True):
    """A script, and what each call of it must declare: keys of the shard, and settings."""

    source: bytes
    sha: str
    shard_keys: tuple[str, ...]
    settings: frozenset[str]


@cache
def load(name: str, shebang: bool) -> Script:
    """fakeredis knows no shebang, and has no `maxmemory` either."""
    included: dict[str, str] = {}
    _include("core", included)
    body = _expand(name.removesuffix(FULL), included)
    constants = f"{_CONSTANTS}\nlocal FULL = {str(name.endswith(FULL)).lower()}"
    header = "" if not shebang else "#!lua\n" if name in _NEW_WORK else "#!lua flags=allow-oom\n"
    text = header + link([constants, *included.values(), body])
    source, named = text.encode(), tuple(key for key in SHARD_KEYS if f'"{key}"' in text)
    sha = sha1(source, usedforsecurity=False).hexdigest()
    return Script(source, sha, named, frozenset(_SETTING.findall(text)))


def _include(library: str, included: dict[str, str]) -> None:
    if library not in included:
        included[library] = _expand(f"lib/{library}", included)


def _expand(path: str, included: dict[str, str]) -> str:
    text = files(__package__).joinpath(f"lua/{path}.lua").read_text(encoding="utf-8")
    for library in _INCLUDE.findall(text):
        _include(library, included)
    return _INCLUDE.sub("", text)
