"""Model agents on scripts, for the streams to tell of."""

import asyncio

from relay_actors.llm import ModelError, Text, llm_agent
from relay_actors.llm.adapters import Finish
from relay_actors.llm.messages import Reasoning
from tests.llm.support import STOP, Script, call, say


class Parrot:
    """Says what it was told, once its gate is open. It refuses to say "fail"."""

    model, prefill = "parrot", False

    def __init__(self):
        self.gate = asyncio.Event()
        self.gate.set()

    async def stream(self, request):
        heard = request.messages[-1].content[0].text
        if heard == "fail":
            raise ModelError("the parrot refuses", status=400)
        yield Text("About ")
        await self.gate.wait()
        yield Text(heard)
        yield Finish("stop")


async def search(query: str):
    """Search, with progress."""
    yield {"state": {"found": 1}}
    yield {"state": {"found": 2}}
    yield f"2 on {query}"


async def pay(amount: int) -> str:
    """Pay."""
    return f"paid {amount}"


def chat(app, *replies, tools=(search,), **options):
    script = Script(*replies)
    llm_agent(app, "chat", chat=True, adapter=script, tools=tools, input=str, parallel=True, **options)
    return script


def searching_chat(app):
    """Reasoning, text, a tool, text."""
    first = [Reasoning("Hm."), Text("Let me look."), *call("search", {"query": "owls"}), STOP]
    return chat(app, first, say("Found ", "two."), say("Bye."))


def delegating_chat(app, *topics):
    """Asks an analyst about each topic at once, and then sums up. Gives the analysts' model."""
    parrot = Parrot()
    analyst = llm_agent(app, "analyst", adapter=parrot, input=str, result=str)
    calls = [piece for index, topic in enumerate(topics) for piece in call("analyst", {"value": topic}, index=index)]
    chat(app, [*calls, STOP], say("All done."), say("Bye."), tools=[analyst])
    return parrot
