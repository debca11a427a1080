"""How a lead is researched and judged: the one place to put a real data source or a model."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass

from relay_actors import AgentContext, StepFailed
from relay_actors.llm import InvalidCall, ModelError, TurnEnded
from relay_actors.llm.adapters import Adapter
from workers.configured_model import configured_model

from . import rules
from .leads import Facts, Lead, Score
from .model import judge_with_model


@dataclass(frozen=True)
class Methods:
    """The app's `ctx.deps`. A step's value is read back as its function's return type, so annotate these."""

    research: Callable[[Lead], Awaitable[Facts]] = rules.research
    judge: Callable[[Lead, Facts], Awaitable[Score]] = rules.judge
    model: Adapter | None = None
    """Judges in place of `judge`."""


@asynccontextmanager
async def open_methods() -> AsyncIterator[Methods]:
    """Runs once in each worker, so this is where clients are opened."""
    async with configured_model() or nullcontext() as model:
        yield Methods(model=model)


async def assess(ctx: AgentContext[Methods], lead: Lead) -> Score:
    """Each step is recorded, so an agent that is taken over after a crash pays for neither again."""
    facts = await ctx.step("research", ctx.deps.research, lead)
    if ctx.deps.model is None:
        return await ctx.step("judge", ctx.deps.judge, lead, facts)
    try:
        return await judge_with_model(ctx, ctx.deps.model, lead, facts)
    except (InvalidCall, ModelError, TurnEnded) as error:  # callers handle one kind of failure, whoever judges
        raise StepFailed(f"the model gave no score: {error}") from error
