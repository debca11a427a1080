"""Joins Lua files into one script that does little before its first command.

Redis runs a script from its top at every call, and making all its functions and tables would be most of what a small
batch costs. So a definition that nothing uses is left out, and one that only a single function needs, directly or
through others, is made at that function's first call. This also keeps a script within Lua's 200 local names.

So files must give each top-level name only once in a script. And since a definition may be made late, its value must
not depend on when, and it must have no other effect. Only a call of `deferred` keeps its place.
"""

import re
from collections.abc import Iterable
from itertools import takewhile

from msgspec import Struct

_COMMENT = re.compile(r"^ *--.*\n", re.MULTILINE)
# A statement of the top level begins at the margin, as does the line that closes one.
_STATEMENT = re.compile(r"^(?=\S)(?!end\b|[})])", re.MULTILINE)
_DEFINED = re.compile(r"local (?:function (\w+)|([\w, ]+) =)")
# The first three pass over strings, comments and fields.
_NAME = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|--.*|(?<!\.)\.\w+|(\w+)""")

# The name stands for the function itself after the first call. Whoever kept the earlier value still reaches it.
_LAZY = """local {name} do local made
{name} = function(...)
if not made then
{private}{function}made = {name}
end
{name} = made
return made(...)
end end
"""


class _Statement(Struct, eq=False):
    """`private` has the definitions that only this function needs, last first."""

    text: str
    function: str | None = None
    private: list["_Statement"] = []

    def __str__(self) -> str:
        private = "".join(map(str, reversed(self.private)))
        if self.function and private:
            return _LAZY.format(name=self.function, private=private, function=self.text)
        return private + self.text


def link(files: Iterable[str]) -> str:
    script = _Statement("")
    # For each name that is used further on: the functions that all its uses are within, outermost first.
    used_within: dict[str, tuple[_Statement, ...]] = {}
    seen: set[str] = set()
    for text in reversed(_STATEMENT.split(_COMMENT.sub("", "\n".join(files)))):
        defined = _DEFINED.match(text)
        names = re.findall(r"\w+", defined[1] or defined[2]) if defined else []
        assert seen.isdisjoint(names), f"two files of one script define {names}"
        seen.update(names)
        uses = [used_within[name] for name in names if name in used_within]
        if names and not uses:
            continue
        words = set(_NAME.findall(text)).difference(names)
        home = _common(uses) if names and "deferred" not in words else (script,)
        statement = _Statement(text, defined and defined[1])
        home[-1].private.append(statement)
        within = (*home, statement) if statement.function else home
        for name in words:
            used_within[name] = _common([used_within.get(name, within), within])
    return str(script)


def _common(nestings: list[tuple[_Statement, ...]]) -> tuple[_Statement, ...]:
    levels = zip(*nestings, strict=False)
    return tuple(level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels))
