"""The requests to models that one running step makes: their budgets, their live text, and what they came to."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, asynccontextmanager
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
    _loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)

    def request(
        self, model: str, prompt: object, *, cap: int | None = None, provider: str | None = None
    ) -> AbstractAsyncContextManager[LiveRequest]:
        """Waits for room in the budgets. Its id is the same after a crash, so readers drop the text of the lost try."""
        request = self._request(model, prompt, cap, provider)
        return request if asyncio.get_running_loop() is self._loop else _FromThread(request, self._loop)

    @asynccontextmanager
    async def _request(
        self, model: str, prompt: object, cap: int | None, provider: str | None
    ) -> AsyncIterator[LiveRequest]:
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


@dataclass
class _FromThread(AbstractAsyncContextManager[LiveRequest]):
    """A plain `def` tool runs its agent on a loop of its own, and only the worker's loop can reach Redis."""

    request: AbstractAsyncContextManager[LiveRequest]
    loop: asyncio.AbstractEventLoop

    async def __aenter__(self) -> LiveRequest:
        request: LiveRequest = await self._on_loop(self.request.__aenter__())
        return request

    async def __aexit__(self, *error: Any) -> None:
        await self._on_loop(self.request.__aexit__(*error))

    def _on_loop(self, call: Coroutine[Any, Any, Any]) -> asyncio.Future[Any]:
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call, self.loop))


running_step: ContextVar[RunningStep | None] = ContextVar("running_step", default=None)
