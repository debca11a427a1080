"""The support desk in the OpenAI Agents SDK."""

from agents import Agent, RunConfig, function_tool
from agents.items import TResponseOutputItem
from agents.testing import ModelCall, ModelStep, ScriptedModel, assistant_message, function_call

from relay_actors import App
from relay_actors.integrations.openai_agents import durable_agent
from workers.frameworks.shop import INSTRUCTIONS, MODEL, look_up, next_move, refund


def stand_in(call: ModelCall) -> list[TResponseOutputItem]:
    model.enqueue(ModelStep.respond(stand_in))
    message, results = "", list[str]()
    for item in call.input:
        if item.get("role") == "user":
            message, results = item["content"], []
        elif item.get("type") == "function_call_output":
            results.append(item["output"])
    move = next_move(message, results)
    return [
        assistant_message(move) if isinstance(move, str) else function_call(move.tool, move.arguments, call_id=move.id)
    ]


model = ScriptedModel([ModelStep.respond(stand_in)])
agent = Agent(
    "support",
    model=MODEL.removeprefix("openai:") if MODEL else model,
    instructions=INSTRUCTIONS,
    tools=[function_tool(look_up), function_tool(refund, needs_approval=True)],
)

app = App()
support = durable_agent(app, "support", agent, chat=True, run_options={"run_config": RunConfig(tracing_disabled=True)})
