"""The support desk in Pydantic AI."""

from pydantic_ai import Agent, ModelMessage, ModelResponse, TextPart, Tool, ToolCallPart, ToolReturnPart, UserPromptPart
from pydantic_ai.models.function import AgentInfo, FunctionModel

from relay_actors import App
from relay_actors.integrations.pydantic_ai import durable_agent
from workers.frameworks.shop import INSTRUCTIONS, MODEL, look_up, next_move, refund


def stand_in(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
    message, results = "", list[str]()
    for part in (part for each in messages for part in each.parts):
        if isinstance(part, UserPromptPart):
            message, results = str(part.content), []
        elif isinstance(part, ToolReturnPart):
            results.append(str(part.content))
    move = next_move(message, results)
    return ModelResponse(
        [TextPart(move) if isinstance(move, str) else ToolCallPart(move.tool, move.arguments, move.id)]
    )


agent = Agent(
    MODEL or FunctionModel(stand_in),
    instructions=INSTRUCTIONS,
    tools=[look_up, Tool(refund, requires_approval=True)],
)

app = App()
support = durable_agent(app, "support", agent, chat=True)
