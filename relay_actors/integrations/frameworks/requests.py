"""The requests to models that one running step makes: their budgets, their live text, and what they came to."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from relay_actors import AgentContext, RequestMeter, Usage
from relay_actors.protocols.activity import ActivityWriter, DeltaType

Price = Callable[[Usage], float]


class Reply(Struct):
    """A finished request, or with no `model` a text from other code. It is announced once its step is recorded."""

    id: str
    model: str
    usage: Usage
    text: str

    def announce(self, activity: ActivityWriter) -> None:
        if self.text:
            activity.text_completed(self.id, self.text, purpose="answer")
        if self.model:
            activity.model_completed(self.id, self.model, self.usage)


@dataclass
class LiveRequest:
    """A request in flight. Send it with the meter's `max_output_tokens`, `report` its usage there, and set `text`."""

    id: str
    meter: RequestMeter
    _activity: ActivityWriter | None
    text: str = ""

    def delta(self, text: str, type: DeltaType = "text.delta") -> None:
        if self._activity:
            self._activity.delta(type, self.id, text, request=self.id)


@dataclass
class RunningStep:
    """One attempt at a step. It `speaks` if its models' texts are the agent's own, as those inside a tool are not."""

    ctx: AgentContext[Any]
    id: str
    speaks: bool
    price: Price | None
    replies: list[Reply] = field(default_factory=list)
    _count: int = 0

    @asynccontextmanager
    async def request(
        self, model: str, prompt: object, *, cap: int | None = None, provider: str | None = None
    ) -> AsyncIterator[LiveRequest]:
        """Waits for room in the budgets. Its id is the same after a crash, so readers drop the text of the lost try."""
        self._count += 1
        id, activity = f"{self.id}.{self._count}", ActivityWriter(self.ctx)
        meter = self.ctx.meter(model, prompt, max_output_tokens=cap, price=self.price, provider=provider)
        request = LiveRequest(id, meter, activity if self.speaks else None)
        async with meter, activity.streaming():
            activity.model_requested(id, model, "answer")
            try:
                yield request
                meter.check(meter.usage)
            except Exception as error:
                # The step's traceback is stored for viewers, and an HTTP client's own errors can quote the API key.
                error.__cause__ = None
                activity.model_failed(id, model, str(error), meter.usage, getattr(error, "status_code", None))
                raise
        self.replies.append(Reply(id, model, meter.usage, request.text if self.speaks else ""))

    def say(self, text: str) -> None:
        """Show a text that the step has made, unless its models have spoken for it."""
        if text and self.speaks and not any(reply.text for reply in self.replies):
            self.replies.append(Reply(f"{self.id}.0", "", Usage(), text))

    async def spend_rest(self, model: str, total: Usage) -> None:
        """Count what an agent inside this step has used in all, but for those of its requests that were metered."""
        if total.tokens > (counted := sum((reply.usage for reply in self.replies), Usage())).tokens:
            rest = {name: max(0, getattr(total, name) - getattr(counted, name)) for name in Usage.__struct_fields__}
            meter = self.ctx.meter(model, "", price=self.price)
            await self.ctx.spend(usage := meter.report(Usage(**rest)))
            meter.check(usage)


running_step: ContextVar[RunningStep | None] = ContextVar("running_step", default=None)
