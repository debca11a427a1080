"""Limits on tokens: a request reserves the most that it may use, and is then counted at what it did use."""

import asyncio
from collections.abc import Sequence
from typing import Any

from ...model.limits import Numbers, parse_tokens
from ...store.commands.limits import Tokens
from ...store.ids import new_id
from .limits import NO_CAP, Grant, Limiter, RateLimiter


class TokenLimiter(RateLimiter):
    """Its one permit is for a whole request, however many tokens that reserves."""

    command = Tokens

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._kept: dict[str, int] = {}
        self._added: list[str] = []

    @staticmethod
    def is_needed(numbers: Numbers) -> bool:
        return numbers.tokens is not None

    @staticmethod
    def _rate_in(numbers: Numbers) -> tuple[int, float] | None:
        return parse_tokens(numbers.tokens, least=0) if numbers.tokens else None

    async def take(self, wanted: int, timeout: float | None = None, tokens: int = 0) -> Grant:
        """Work that reserves nothing still waits until something is left."""
        return await super().take(max(1, tokens), timeout)

    def give_unused(self, grant: Grant, kept: int) -> None:
        self.cut(grant, 0)

    def cut(self, grant: Grant, tokens: int) -> None:
        self._kept[grant.tag] = tokens
        self._send_soon()

    def add(self, tokens: int) -> None:
        """These were used with no reservation."""
        self._added.append(_tag(tokens))
        self._send_soon()

    async def _ask(self, wanted: int, in_line: bool) -> tuple[Grant, float | None]:
        tag, kept, added, self._kept, self._added = _tag(wanted), self._kept, self._added, {}, []
        try:
            granted, retry_in = await self._send(
                wanted, in_line, window=self.window_ms, tag=tag, kept=kept, added=added
            )
        except asyncio.CancelledError:
            if wanted:
                # The command may not have been sent; or Redis may have granted what nobody now takes.
                self._kept |= kept
                self._added += added
                self.cut(Grant(self, 1, tag), 0)
            raise
        return Grant(self, min(1, granted), tag), retry_in


def _tag(tokens: int) -> str:
    return f"{new_id()[:12]}:{min(tokens, NO_CAP)}"


class TokenReservation:
    """What one request or step holds of each of its `limiters`. What it uses beyond that is counted as it comes."""

    def __init__(self, limiters: tuple[TokenLimiter, ...], grants: Sequence[Grant] = (), tokens: int = 0) -> None:
        self.limiters, self._left, self._used = limiters, tokens, 0
        self._grants: dict[Limiter, Grant] = {grant.limiter: grant for grant in grants}

    def use(self, tokens: int) -> None:
        covered = min(tokens, self._left)
        self._left, self._used = self._left - covered, self._used + covered
        for limiter in self.limiters if tokens > covered else ():
            limiter.add(tokens - covered)

    def close(self, succeeded: bool) -> None:
        """Some providers report no usage. Their requests keep all that they reserved, or the limit would not hold."""
        kept = self._used or self._left * succeeded
        for limiter in self.limiters:
            if grant := self._grants.pop(limiter, None):
                limiter.cut(grant, kept)
        self._left = 0
