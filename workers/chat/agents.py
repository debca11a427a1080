"""The chat and its two sub-agents."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field

from relay_actors import AgentContext, App, Budget, RelayError
from relay_actors.llm import agent_tool, llm_agent
from workers.configured_model import HOW, Model, configured_model


class Brief(BaseModel):
    question: str
    background: str = Field("", description="What the analyst must know: it cannot see the chat")


class Draft(BaseModel):
    text: str
    goal: str = Field(description="What the text is for")


class Review(BaseModel):
    ready: bool
    problems: list[str] = Field(description="The worst first")


@asynccontextmanager
async def open_model() -> AsyncIterator[Model]:
    if (adapter := configured_model()) is None:
        raise RelayError(f"the chat needs a model, and none is configured: {HOW}")
    async with adapter:
        yield adapter


def model(ctx: AgentContext[Model]) -> Model:
    return ctx.deps


async def current_time(zone: str = "UTC") -> str:
    """The date and time now, in a zone such as Europe/Paris."""
    return datetime.now(ZoneInfo(zone)).isoformat(timespec="seconds")


app = App(lifespan=open_model)

analyst = llm_agent(
    app,
    "analyst",
    description="Works through one self-contained question in depth. Ask several at once to split a large one.",
    adapter=model,
    system="Answer the question thoroughly. Say what you assumed, and what you do not know.",
    tools=[current_time],
    input=Brief,
    result=str,
)

reviewer = llm_agent(
    app,
    "reviewer",
    description="Checks a draft against its goal.",
    adapter=model,
    system="Review the text against its goal. Name only problems that matter.",
    input=Draft,
    result=Review,
)

chat = llm_agent(
    app,
    "chat",
    chat=True,
    description="A chat that hands work to sub-agents.",
    adapter=model,
    system="You are a helpful assistant. Answer simple questions yourself, and hand large ones to your sub-agents.",
    tools=[
        current_time,
        *(agent_tool(agent, budget=Budget(tokens=100_000), deadline=600) for agent in (analyst, reviewer)),
    ],
    input=str,
    parallel=True,
)
