"""A chat and its sub-agents. Whatever it is asked, it follows a script, and its findings are made up."""

import asyncio

from pydantic import BaseModel

from relay_actors import App
from relay_actors.llm import Message, ModelError, ToolResult, llm_agent
from relay_actors.llm.adapters import CallPiece, Request
from relay_actors.testing import ScriptedModel, tool_call

# For each task: its records, the seconds that they take to read, and what they show.
TASKS = {
    "Check the warehouse's packing times": ("warehouse", 2, "Packing is steady, at about 4 hours for an order."),
    "Compare the carriers' delivery times": ("carriers", 7, "The northern route has slipped from 2 days to 5."),
}
FAILING_TASK = "Read the customs records"
PACE = 0.05  # seconds for a word

app = App()


class Task(BaseModel):
    description: str


async def read_records(source: str) -> str:
    """Read the records of one part of the shop."""
    _, seconds, finding = next(task for task in TASKS.values() if task[0] == source)
    await asyncio.sleep(seconds)
    return finding


async def refund(order: int, amount: int) -> str:
    """Pay a customer back."""
    return f"Order {order} was refunded ${amount}."


def results_in(message: Message) -> list[ToolResult]:
    return [block for block in message.content if isinstance(block, ToolResult)]


def research(request: Request) -> str | CallPiece:
    last = request.messages[-1]
    if results := results_in(last):
        return results[0].text
    if last.text not in TASKS:
        raise ModelError("the script has no line for this task")
    return tool_call("read_records", {"source": TASKS[last.text][0]})


def converse(request: Request) -> str | list[str | CallPiece]:
    last = request.messages[-1]
    if results := results_in(last):
        if results[0].name == "refund":
            return results[0].text if results[0].success else "Nothing was refunded."
        if not results[0].success:
            return "The sub-agent failed, as the script has it. Open it to see why."
        return "The delay is on the northern route, and not in the warehouse. Ask me for a refund next."
    asked = last.text.lower()
    if "refund" in asked:
        return ["A refund needs your approval.", tool_call("refund", {"order": 1042, "amount": 80})]
    if "fail" in asked:
        return ["This sub-agent is going to fail.", tool_call("researcher", {"description": FAILING_TASK})]
    return [
        "I am a scripted model, so I always look into late orders. Two sub-agents will share the work.",
        *(tool_call("researcher", {"description": task}) for task in TASKS),
    ]


researcher = llm_agent(
    app,
    "researcher",
    description="Looks into one part of the shop.",
    adapter=ScriptedModel(otherwise=research, pace=PACE, model="scripted-model"),
    tools=[read_records],
    prompt=lambda task: task.description,
    input=Task,
    result=str,
)

chat = llm_agent(
    app,
    "chat",
    chat=True,
    description='A scripted model. Say anything to see sub-agents, "refund" to be asked, or "fail" for a failure.',
    adapter=ScriptedModel(otherwise=converse, pace=PACE, model="scripted-model"),
    tools=[researcher, refund],
    approve=["refund"],
    input=str,
    parallel=True,
)
