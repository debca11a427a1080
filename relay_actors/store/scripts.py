"""The Lua scripts, put together from `lua/` and its includes."""

import re
from functools import cache
from hashlib import sha1
from importlib.resources import files

from msgspec import Struct

from .commands.base import BUDGET, PAGE
from .commands.workers import SUSPECT
from .keys import FORMAT, SHARD_KEYS

_CONSTANTS = f"local PAGE = {PAGE}\nlocal BUDGET = {BUDGET}\nlocal SUSPECT = {SUSPECT}\nlocal FORMAT = {FORMAT}"

_INCLUDE = re.compile(r"^--@include (\w+)\n", re.MULTILINE)
_COMMENT = re.compile(r"^ *--.*\n", re.MULTILINE)
# A statement of the top level begins at the margin, as does the line that closes one.
_STATEMENT = re.compile(r"^(?=\S)(?!end\b|[})])", re.MULTILINE)
_DEFINED = re.compile(r"local (?:function (\w+)|([\w, ]+) =)")
_WORD = re.compile(r"\w+")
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
    wakes_agents: bool
    has_queues: bool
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
    text = header + _linked([constants, *included.values(), body])
    source, named = text.encode(), tuple(key for key in SHARD_KEYS if f'"{key}"' in text)
    sha = sha1(source, usedforsecurity=False).hexdigest()
    return Script(source, sha, "lifecycle" in included, "queues" in included, named, frozenset(_SETTING.findall(text)))


def _linked(files: list[str]) -> str:
    """One script, with only what it uses. Each name is declared in a block that ends soon after its last use.

    Redis makes a script's functions and tables afresh at every call, which is most of what a small batch costs. And Lua
    allows 200 local names at a time.
    """
    texts: list[str] = []
    last_use: dict[str, int] = {}
    spans: dict[str, tuple[int, int]] = {}
    for at, text in reversed(list(enumerate(files))):
        kept, own = [], []
        for statement in reversed(_STATEMENT.split(_COMMENT.sub("", text))):
            defined = _DEFINED.match(statement)
            names = _WORD.findall(defined[1] or defined[2]) if defined else []
            if names and last_use.keys().isdisjoint(names):
                continue
            for word in _WORD.findall(statement):
                last_use.setdefault(word, at)
            own += names
            if (last := max((last_use[name] for name in names), default=at)) > at:
                assert spans.keys().isdisjoint(names), f"two files of one script export {names}"
                spans |= dict.fromkeys(names, (at, last))
                statement = statement.removeprefix("local ")
            kept.append(statement)
        for name in own:
            last_use.pop(name, None)
        texts.insert(0, "".join(reversed(kept)))
    return _block(texts, spans, 0, len(texts))


def _block(texts: list[str], spans: dict[str, tuple[int, int]], start: int, stop: int) -> str:
    """It declares the names that its first half defines for its second. A span is a name's first and last file."""
    if stop - start == 1:
        return f"do\n{texts[start]}\nend\n"
    middle = (start + stop) // 2
    shared = ", ".join(name for name, (first, last) in spans.items() if start <= first < middle <= last < stop)
    halves = _block(texts, spans, start, middle) + _block(texts, spans, middle, stop)
    return f"do\nlocal {shared}\n{halves}end\n" if shared else halves


def _include(library: str, included: dict[str, str]) -> None:
    if library not in included:
        included[library] = _expand(f"lib/{library}", included)


def _expand(path: str, included: dict[str, str]) -> str:
    text = files(__package__).joinpath(f"lua/{path}.lua").read_text(encoding="utf-8")
    for library in _INCLUDE.findall(text):
        _include(library, included)
    return _INCLUDE.sub("", text)
