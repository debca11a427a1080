"""Keeps a budget in `usd` from counting a request of unknown cost as free."""

from dataclasses import dataclass

from relay_actors import Usage
from relay_actors.llm.adapters.protocol import Adapter
from relay_actors.llm.errors import UnknownCost
from relay_actors.llm.steps import Reply

_EXAMPLE = "price=lambda usage: (3 * usage.input_tokens + 15 * usage.output_tokens) / 1e6"


@dataclass
class CostCheck:
    """For one conversation. It is `on` under a budget in `usd`, and `priced` if there is a `price`."""

    adapter: Adapter
    priced: bool
    on: bool

    def before_request(self) -> None:
        if self.on and not (self.priced or getattr(self.adapter, "reports_cost", True)):
            raise self.refusal()

    def after(self, reply: Reply) -> None:
        self.on &= reply.strict  # A conversation that began under laxer rules goes on under them.
        # Many providers report usage last, so a reply that the harness hung up on shows nothing about them.
        if self.on and reply.finish != "hopeless" and (reply.usage == Usage() if self.priced else not reply.usage.usd):
            raise self.refusal()

    def refusal(self) -> UnknownCost:
        if self.priced:
            lack, cure = "usage", "spawn the agent with no budget in usd"
        else:
            lack, cure = "cost", f"give the agent your model's prices, as in {_EXAMPLE}"
        return UnknownCost(f"{self.adapter.model} reports no {lack}, so a budget in usd would count nothing: {cure}")
