"""Checked by mypy and pyright, and never run. A line that ends in `# error` must be one, and no other line may be."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, Literal, assert_type

from relay_actors import (
    Action,
    ActionCompleted,
    ActionContext,
    Actor,
    ActorContext,
    Agent,
    AgentContext,
    AgentHandle,
    App,
    BlockingAgentHandle,
    BlockingInvocation,
    BlockingRelay,
    Exited,
    ListenerContext,
    Relay,
    Result,
    Status,
    TimedOut,
    messages,
)


@dataclass
class Lead:
    url: str


@dataclass
class Score:
    points: int = 0


@dataclass
class Saved:
    hot: bool


class Pool:
    async def fetch(self, url: str) -> bytes:
        return url.encode()


app = App()


@app.action("submit")
async def submit(ctx: ActionContext[Pool], score: Score) -> Saved:
    assert_type(ctx.deps, Pool)
    return Saved(score.points > 70)


@app.action("count")
def count(ctx: ActionContext) -> int:
    return 1


@app.action("spell")
async def spell(ctx: ActionContext, lead: Lead) -> AsyncIterator[str]:
    yield lead.url


async def describe(ctx: ActionContext, lead: Lead) -> dict[str, Any]:
    return {"url": lead.url}


assert_type(app.action("describe")(describe), Action[Lead, dict[str, Any]])
assert_type(app.register_action("describe", describe), Action[Lead, dict[str, Any]])


async def look_up(url: str) -> dict[str, Any]:
    return {"url": url}


def judge(page: bytes, *, strict: bool = False) -> Score:
    return Score(len(page) + strict)


@app.agent("scorer")
async def scorer(ctx: AgentContext[Pool], lead: Lead) -> Score:
    assert_type(ctx.deps, Pool)
    page = assert_type(await ctx.step("fetch", ctx.deps.fetch, lead.url), bytes)
    score = assert_type(await ctx.options(retries=2).step("judge", judge, page, strict=True), Score)
    assert_type(await ctx.step("look up", look_up, lead.url), dict[str, Any])
    assert_type(await ctx.call(submit, score), Saved)
    assert_type(await (await ctx.invoke(count)).result(), int)
    assert_type((await ctx.receive(Lead)).data, Lead)
    assert_type((await ctx.receive(list[Score])).data, list[Score])
    assert_type((await ctx.receive(Lead | Score)).data, Lead | Score)
    assert_type((await ctx.receive()).data, Any)
    assert_type(await ctx.ask("Go on?"), bool)
    assert_type(await ctx.ask("Which?", type=Literal["a", "b"]), Literal["a", "b"])

    await ctx.step("fetch", ctx.deps.fetch, lead)  # error
    await ctx.step("judge", judge)  # error
    await ctx.call(submit, lead)  # error
    ctx.deps.missing()  # error
    return score


@app.agent("parent")
async def parent(ctx: AgentContext) -> None:
    assert_type(await (await ctx.spawn(scorer, Lead(""))).result(), Score)
    await ctx.spawn(scorer, Score())  # error


tally = app.actor("tally", state=Score)


@tally.action("add")
async def add(ctx: ActorContext[Score, Pool], points: int) -> int:
    assert_type(ctx.state, Score)
    assert_type(ctx.deps, Pool)
    return ctx.state.points + points


@app.listener(submit.completed().where(lambda event: assert_type(event.output, Saved).hot), group="hot")
async def tell(ctx: ListenerContext[Pool], event: ActionCompleted[Score, Saved]) -> None:
    assert_type(ctx.deps, Pool)


async def mistyped(ctx: ListenerContext, event: ActionCompleted[Score, Lead]) -> None: ...


app.listener(submit.completed(), group="mistyped")(mistyped)  # error
submit.completed().where(lambda event: event.output.cold)  # error


async def events(relay: Relay) -> None:
    event = await relay.once(submit.completed().called_by(scorer))
    assert_type(event.input, Score)
    assert_type(event.output, Saved)
    assert_type((await relay.once(scorer.submitted())).data, Score)
    assert_type((await relay.once(messages(Lead).in_channel("leads"))).data, Lead)
    await relay.add_listener(submit.completed(), lambda event: event.output.hot)
    async for each in relay.events(submit.completed() & "action.*"):
        assert_type(each.output, Saved)

    await relay.add_listener(submit.completed(), lambda event: event.output.cold)  # error
    print((await relay.once(submit.failed())).output)  # error


async def calls(relay: Relay) -> None:
    assert_type(await relay.call(submit, Score()), Saved)
    assert_type(await relay.call(count), int)
    assert_type(await relay.call(spell, Lead("")), str)
    assert_type(await relay.call("submit", {"points": 1}), Any)
    assert_type(await relay.call(Action("submit", input=Score, output=Saved), Score()), Saved)
    assert_type(await relay.call(add.key("a"), 1), int)
    assert_type(await relay.state(tally, "a"), Score)

    await relay.call(submit, Lead(""))  # error
    await relay.call(submit)  # error
    await relay.invoke(submit, {"points": 1})  # error
    await relay.call(add.key("a"), "1")  # error


async def agents(relay: Relay) -> None:
    agent = assert_type(await relay.spawn(scorer, Lead("")), AgentHandle[Score])
    match await agent.wait_for_result(final=True):
        case Result(data=score):
            assert_type(score, Score)
        case other:
            assert_type(other, Exited | TimedOut)
    assert_type(await agent.result(), Score)
    async for result in agent.results():
        assert_type(result.data, Score)
    async for mapped in relay.map(scorer, [Lead("")]):
        assert_type(mapped.outcome, Result[Score] | Exited)
        if mapped.ok is True:  # pyright does not narrow by truth alone.
            assert_type(mapped.outcome.data, Score)
        else:
            assert_type(mapped.outcome, Exited)
    assert_type(await relay.spawn(scorer, Lead(""), result_schema=Saved), AgentHandle[Saved])
    assert_type(await relay.attach("a", Agent("scorer", input=Lead, result=Score)), AgentHandle[Score])

    await relay.spawn(scorer, Score())  # error
    await relay.spawn(scorer)  # error
    relay.map(scorer, [Score()])  # error
    print((await agent.wait_for_result()).data)  # error


def blocking(relay: BlockingRelay) -> None:
    assert_type(relay.call(submit, Score()), Saved)
    assert_type(relay.call(count), int)
    call = assert_type(relay.invoke(submit, Score()), BlockingInvocation[Saved])
    assert_type(relay.invocation(call.id, submit).result(), Saved)
    assert_type(call.cancel(), bool)
    agent = assert_type(relay.spawn(scorer, Lead(""), name="a"), BlockingAgentHandle[Score])
    assert_type(relay.spawn(scorer, Lead(""), result_schema=Saved).result(), Saved)
    assert_type(agent.wait_for_result(), Result[Score] | Exited | TimedOut)
    assert_type(agent.status(), Status)
    assert_type(next(agent.results()).data, Score)
    assert_type(next(relay.map(scorer, [Lead("")])).outcome, Result[Score] | Exited)
    assert_type(next(relay.events(submit.completed())).output, Saved)
    assert_type(relay.once(agent.submitted()).data, Score)
    assert_type(relay.state(tally, "a"), Score)
    assert_type(relay.acting_as("alice").send(agent, "hello", idempotency_key="a"), str)
    assert_type(relay.channel("#all").members(), list[str])
    relay.add_listener(submit.completed(), lambda event: event.output.hot).close()

    relay.call(submit, Lead(""))  # error
    relay.spawn(scorer)  # error
    relay.spawn(scorer, Lead(""), nome="a")  # error
    relay.resume(1)  # error
    agent.release(why="done")  # error
    relay.add_listener(submit.completed(), lambda event: event.output.cold)  # error


async def races_and_actors(ctx: AgentContext, action: ActionContext, relay: Relay, actor: Actor[int]) -> None:
    async def count() -> int:
        return 1

    won = await ctx.first(ctx.receive(Score), count())
    if won[0] == 0:
        assert_type(won[1].data, Score)
    else:
        assert_type(won[1], int)
    assert_type(action.from_thread(count()), int)
    async for event in relay.events(actor.recorded(Score)):
        assert_type(event.data, Score)
    assert_type(await ctx.first(*[count() for _ in range(5)]), tuple[int, int])
