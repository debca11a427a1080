"""Puts a conversation's requests under its agent's budgets."""

from collections.abc import Callable
from dataclasses import dataclass

from relay_actors import AgentContext, RequestMeter, Usage
from relay_actors.llm.adapters.protocol import Adapter, Request
from relay_actors.llm.steps import Reply


@dataclass
class Costs:
    """For one conversation. One that began before costs were `checked` goes on under the rules that it had."""

    ctx: AgentContext
    adapter: Adapter
    price: Callable[[Usage], float] | None
    checked: bool = True

    def meter(self, request: Request) -> RequestMeter:
        return self.ctx.meter(
            self.adapter.model,
            request,
            max_output_tokens=getattr(self.adapter, "max_tokens", None),
            price=self.price,
            provider=getattr(self.adapter, "base_url", None),
            reports_cost=not self.checked or getattr(self.adapter, "reports_cost", True),
        )

    async def after(self, meter: RequestMeter, reply: Reply) -> None:
        self.checked &= reply.strict
        if not reply.strict:  # Its step did not count it.
            await self.ctx.spend(reply.usage, model=meter.model)
        # Many providers report usage last, so a reply that the harness hung up on shows nothing about them.
        if self.checked and reply.finish != "hopeless":
            meter.check(reply.usage)
