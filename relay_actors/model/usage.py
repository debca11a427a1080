"""What models cost, and caps on it."""

import math
from typing import Literal

from msgspec import Struct


class Usage(Struct, frozen=True, kw_only=True):
    """Tokens and money spent.

    `cached_tokens` were read from a provider's cache and `cache_write_tokens` written to it. Both are part of the
    input, and `reasoning_tokens` are part of the output.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    usd: float = 0.0

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            _check_amount(name, getattr(self, name))

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: getattr(self, name) + getattr(other, name) for name in self.__struct_fields__})


class Budget(Struct, frozen=True, kw_only=True):
    """The most that an agent and its descendants may spend together.

    Past it they exit, or with `on_exceeded="pause"` wait for a larger one. In a retry, a fork or a resume, an
    `on_exceeded` that is left out stays as it was.

    `tokens` means input plus output. Usage carries over to a retry. An agent that has ended is kept for as long as its
    detached descendants live. A budget with nothing left counts as passed when a request asks for more. The reply that
    passed an agent's own budget is kept for a retry, though its `model.completed` event is not written.

    With nothing in flight, a budget that has anything left lets one request go. What the provider had reported is
    counted even if the request fails or its agent is released. A request's input is estimated at a token for every two
    bytes. Each attempt at a step reserves anew, and a replay reserves nothing. Requests inside the step, and children
    that it spawns, draw on its reservation. A dead worker's reservations come back a few seconds after its lease is
    revoked.

    When a budget pauses its tree, `agent.paused` has the `reason`, and `why` names the budget. Deadlines run on. A step
    that has begun, as a framework's request has, waits in its worker's memory. It keeps its own permits, but no slot
    and no permit of its agent's kind.

    A resume is a `Conflict` unless the total leaves something to spend. It can also change a total before that is
    passed, but cannot add a cap in another unit. What it leaves out stays as it was, `on_exceeded` too. `ctx.budget`
    keeps the totals that the agent began with.

    A command-line agent reserves nothing, so each can pass a budget by one turn. Claude Code's input tokens count at
    each model reply, and the rest of its tokens and its cost at the end of the turn; `args=["--max-budget-usd", "2"]`
    makes it stop itself. Codex's tokens count at the end of the turn, and it reports no cost. Under a budget in `usd`,
    Codex and a `Command` do not start without a `price`, and a turn of Claude Code fails if it reports tokens and no
    cost.
    """

    tokens: int | None = None
    usd: float | None = None
    on_exceeded: Literal["exit", "pause"] | None = None

    def __post_init__(self) -> None:
        if self.on_exceeded not in ("exit", "pause", None):
            raise ValueError(f'on_exceeded must be "exit" or "pause", got {self.on_exceeded!r}')
        for name in ("tokens", "usd"):
            if (amount := getattr(self, name)) is not None:
                _check_amount(name, amount)


def _check_amount(name: str, amount: float) -> None:
    if not 0 <= amount < math.inf or (name != "usd" and not isinstance(amount, int)):
        kind = "number" if name == "usd" else "whole number"
        raise ValueError(f"{name} must be a {kind}, zero or more, got {amount!r}")
