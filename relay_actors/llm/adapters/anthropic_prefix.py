"""Keeps stale thinking out of a request to Claude.

Claude binds a thinking block to the system prompt, the tools and every block before it, earlier thinking included, and
refuses a request in which any of those has changed. Compaction, a tool selector, a deploy and a typed turn all change
them. So each block is stored with a digest of what came before it, and goes back only where that is the same.
"""

from hashlib import blake2b
from typing import Any

import msgspec

THINKING = ("thinking", "redacted_thinking")


class Prefix:
    """A running digest of a request, and then of its reply."""

    def __init__(self, system: str, tools: list[Any]) -> None:
        self._hash = blake2b(digest_size=12)
        self.add("system", {"text": system, "tools": tools})

    def add(self, role: str, block: dict[str, Any]) -> None:
        try:
            self._hash.update(msgspec.json.encode([role, block], order="sorted"))
        except UnicodeError:  # Half of a surrogate pair, which the history will not have as it came.
            self._hash.update(b"?")

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()
