"""What the killed worker runs. The model's address comes from the environment."""

import asyncio
import os

from relay_actors import App, step_id
from relay_actors.llm import AnthropicMessages, OpenAIChat, llm_agent
from tests.support.effects import outside

app = App()


async def charge(amount: int) -> str:
    outside().record("charge", str(amount))
    return "charged"


async def ship() -> str:
    outside().record("ship", step_id())
    if os.environ.get("SHIPPING_HANGS"):
        await asyncio.Event().wait()
    return "shipped"


model = OpenAIChat("stand-in", base_url=os.environ["MODEL_URL"], api_key="made-up")
llm_agent(app, "seller", adapter=model, tools=[charge, ship])
llm_agent(app, "openai_chat", chat=True, adapter=model)
claude = AnthropicMessages("stand-in", base_url=os.environ["MODEL_URL"], api_key="made-up")
llm_agent(app, "anthropic_chat", chat=True, adapter=claude)
