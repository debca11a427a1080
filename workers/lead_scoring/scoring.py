"""The first flow: one agent for each lead reports through an action, and a listener routes the hot leads."""

from pydantic import BaseModel

from relay_actors import ActionCompleted, ActionContext, Agent, AgentContext, App, ListenerContext

from .leads import Lead, Score, tier_of
from .methods import Methods, assess

SALES = "#sales"

app = App()


class Accepted(BaseModel):
    hot: bool


@app.agent("scorer")
async def scorer(ctx: AgentContext[Methods], lead: Lead) -> Score:
    """Score one lead."""
    score = await assess(ctx, lead)
    await ctx.call(submit, score)
    return score


@app.action("scoring.submit", available_to=[scorer, Agent("crew.scorer")])
async def submit(ctx: ActionContext, score: Score) -> Accepted:
    """Report a lead's score. It must give reasons, and its tier must follow from its points."""
    if not score.reasons:
        raise ValueError(f"the score of {score.company} gives no reasons")
    if score.tier != tier_of(score.points):
        raise ValueError(f"{score.points} points are {tier_of(score.points)}, not {score.tier}")
    return Accepted(hot=score.tier == "hot")


@app.listener(submit.completed().called_by(scorer).where(lambda event: event.output.hot), group="hot-leads")
async def tell_sales(ctx: ListenerContext, event: ActionCompleted[Score, Accepted]) -> None:
    await ctx.relay.send(SALES, event.input)
    print(f"Sent to {SALES}: {event.input.company!r}, {event.input.points} points")
