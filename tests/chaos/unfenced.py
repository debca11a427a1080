"""Takes the ownership checks out of this process's Lua, to show that the checker notices."""

import re

from relay_actors.store import scripts

EDITS = {
    "lib/leases": (r"return leased\[worker\]", "return true"),
    "calls/finish": (r"if not is_current then", "if not record then"),
    "agents/commit": (
        r"(head\.owner ~= commit\.worker or head\.entry ~= commit\.entry\)? then) return LOST end",
        r"\1 head.commits = commit.number - 1 end",
    ),
}


def remove_fencing():
    fenced = scripts._expand

    def expand(path, included):
        text = fenced(path, included)
        if path in EDITS:
            text, count = re.subn(*EDITS[path], text)
            if not count:
                raise LookupError(f"the check in {path}.lua has changed; bring EDITS up to date")
        return text

    scripts._expand = expand
    for path in EDITS:
        expand(path, {})
