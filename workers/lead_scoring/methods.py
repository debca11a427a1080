"""How a lead is researched and judged: the one place to put a real data source or a model."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from relay_actors import AgentContext

from . import rules
from .leads import Facts, Lead, Score


@dataclass(frozen=True)
class Methods:
    """The app's `ctx.deps`. A step's value is read back as its function's return type, so annotate these."""

    research: Callable[[Lead], Awaitable[Facts]] = rules.research
    judge: Callable[[Lead, Facts], Awaitable[Score]] = rules.judge


@asynccontextmanager
async def open_methods() -> AsyncIterator[Methods]:
    """Runs once in each worker, so this is where clients are opened."""
    yield Methods()


async def assess(ctx: AgentContext[Methods], lead: Lead) -> Score:
    """Each step is recorded, so an agent that is taken over after a crash pays for neither again."""
    facts = await ctx.step("research", ctx.deps.research, lead)
    return await ctx.step("judge", ctx.deps.judge, lead, facts)
