"""The support desk in LangGraph. With a real model it also needs `langchain`, and that provider's package."""

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt

from relay_actors import App
from relay_actors.integrations.langgraph import durable_agent
from workers.frameworks import shop


@tool
async def refund(order: str) -> str:
    """Pay an order back, once a person agrees."""
    return await shop.refund(order) if interrupt(f"Refund {order}?", response_schema=bool) else "It was not approved."


def stand_in(messages: list[AnyMessage]) -> AIMessage:
    message, results = "", list[str]()
    for each in messages:
        if isinstance(each, HumanMessage):
            message, results = each.text, []
        elif isinstance(each, ToolMessage):
            results.append(each.text)
    if isinstance(move := shop.next_move(message, results), str):
        return AIMessage(move)
    return AIMessage("", tool_calls=[{"id": move.id, "name": move.tool, "args": move.arguments}])


tools = [tool(shop.look_up), refund]
model: Runnable[list[AnyMessage], AIMessage] = RunnableLambda(stand_in)
if shop.MODEL:
    from langchain.chat_models import init_chat_model

    model = init_chat_model(shop.MODEL).bind_tools(tools)


async def think(state: MessagesState) -> MessagesState:
    return {"messages": [await model.ainvoke([SystemMessage(shop.INSTRUCTIONS), *state["messages"]])]}


builder = StateGraph(MessagesState).add_node(think).add_node(ToolNode(tools))
builder.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge("tools", "think")

app = App()
support = durable_agent(app, "support", builder.compile(), chat=True)
