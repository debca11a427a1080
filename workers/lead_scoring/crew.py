"""The second flow: a coordinator hands leads to a crew of long-lived scorers, and sees each lead through."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from datetime import timedelta
from itertools import count
from typing import Literal

from pydantic import BaseModel, Field

from relay_actors import (
    ActionCompleted,
    ActionFailed,
    ActionFailedEvent,
    AgentContext,
    AgentExited,
    AgentHandle,
    App,
    ListenerContext,
    StepFailed,
)

from .leads import Lead, Score
from .methods import Methods, assess
from .scoring import SALES, Accepted, submit

ATTEMPTS = 3

app = App()


class Campaign(BaseModel):
    """A scorer that is silent for `patience` is nudged, and after as long again replaced."""

    leads: list[Lead]
    scorers: int = Field(default=2, ge=1)
    patience: timedelta = timedelta(minutes=1)
    approval_within: timedelta = timedelta(days=3)


class Decision(BaseModel):
    company: str
    outcome: Literal["approved", "declined", "unanswered", "not hot", "unscored"]
    score: Score | None = None


class Assignment(BaseModel):
    lead: Lead


class Nudge(BaseModel):
    """Tells a scorer to drop what it is waiting for, and to start its lead again."""


class Report(BaseModel):
    """How an assignment ended: with a `score` or with an `error`."""

    scorer: str
    score: Score | None = None
    error: str | None = None


# The scorers


@app.agent("crew.scorer")
async def crew_scorer(ctx: AgentContext[Methods]) -> None:
    """Score each lead that the channel assigns to this agent."""
    while True:
        message = await ctx.receive(Assignment)
        if ctx.name not in message.mentions:
            continue
        try:
            score = await assess_until_done(ctx, message.data.lead)
        except StepFailed as error:
            await ctx.send(message.sender, Report(scorer=ctx.name, error=str(error)))
            continue
        with suppress(ActionFailed):  # the coordinator hears of it from a listener
            await ctx.call(submit, score)


async def assess_until_done(ctx: AgentContext[Methods], lead: Lead) -> Score:
    while True:
        _, first = await ctx.first(assess(ctx, lead), ctx.receive(Nudge))
        if isinstance(first, Score):
            return first


# From the action's events to the coordinator


@app.listener(submit.completed().called_by(crew_scorer), group="crew-reports")
async def pass_on_score(ctx: ListenerContext, event: ActionCompleted[Score, Accepted]) -> None:
    await tell_coordinator(ctx, Report(scorer=event.caller.name, score=event.input))


@app.listener(submit.failed().called_by(crew_scorer), group="crew-failures")
async def pass_on_failure(ctx: ListenerContext, event: ActionFailedEvent) -> None:
    await tell_coordinator(ctx, Report(scorer=event.caller.name, error=event.error))


async def tell_coordinator(ctx: ListenerContext, report: Report) -> None:
    if parent := (await ctx.relay.attach(report.scorer)).parent:
        with suppress(AgentExited):  # the campaign was ended meanwhile
            await ctx.relay.send(parent, report)


# The coordinator


class Crew:
    """The coordinator's state. It is in no database: a replay of the agent's log builds it again."""

    def __init__(self, ctx: AgentContext, patience: timedelta) -> None:
        self._ctx, self._patience = ctx, patience.total_seconds()
        self._channel = f"#{ctx.name}"
        self._numbers = count(1)
        self._free: asyncio.Queue[AgentHandle[None]] = asyncio.Queue()
        self._reports: defaultdict[str, asyncio.Queue[Report]] = defaultdict(asyncio.Queue)

    async def hire(self) -> None:
        name = f"{self._ctx.name}-scorer-{next(self._numbers)}"
        scorer = await self._ctx.spawn(crew_scorer, name=name, channels=[self._channel], if_exists="replace")
        self._free.put_nowait(scorer)

    async def sort_reports(self) -> None:
        while True:
            report = (await self._ctx.receive(Report)).data
            self._reports[report.scorer].put_nowait(report)

    async def score(self, lead: Lead) -> Score | None:
        for _ in range(ATTEMPTS):
            scorer = await self._free.get()
            report = await self._supervise(scorer, lead)
            if report is None:
                await scorer.release("it stalled")
                await self.hire()
                continue
            self._free.put_nowait(scorer)
            if report.score:
                return report.score
            await self._ctx.progress(f"{scorer.name} failed on {lead.company}: {report.error}")
        return None

    async def _supervise(self, scorer: AgentHandle[None], lead: Lead) -> Report | None:
        await self._ctx.send(self._channel, Assignment(lead=lead), mentions=[scorer])
        if report := await self._report_of(scorer):
            return report
        with suppress(AgentExited):  # then it stays silent, and is replaced like any other
            await scorer.send(Nudge())
        return await self._report_of(scorer)

    async def _report_of(self, scorer: AgentHandle[None]) -> Report | None:
        _, report = await self._ctx.first(self._reports[scorer.name].get(), self._ctx.sleep(self._patience))
        return report if isinstance(report, Report) else None


async def decide(ctx: AgentContext, crew: Crew, lead: Lead, within: timedelta) -> Decision:
    score = await crew.score(lead)
    if score is None or score.tier != "hot":
        return Decision(company=lead.company, outcome="not hot" if score else "unscored", score=score)
    try:
        approved = await ctx.ask(f"Send {lead.company} to sales?", details=score, timeout=within)
    except TimeoutError:
        return Decision(company=lead.company, outcome="unanswered", score=score)
    if approved:
        await ctx.send(SALES, score)
    return Decision(company=lead.company, outcome="approved" if approved else "declined", score=score)


@app.agent("coordinator")
async def coordinator(ctx: AgentContext, campaign: Campaign) -> list[Decision]:
    """Have a crew score the leads, and ask a person before a hot one goes to sales."""
    crew = Crew(ctx, campaign.patience)
    for _ in range(campaign.scorers):
        await crew.hire()
    sorting = asyncio.create_task(crew.sort_reports())
    decisions = await asyncio.gather(*(decide(ctx, crew, lead, campaign.approval_within) for lead in campaign.leads))
    sorting.cancel()
    return decisions
