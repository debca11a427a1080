import asyncio
from typing import Annotated

import pytest
from pydantic import BaseModel, Field, field_validator

from relay_actors import Agent, AgentExited, Exited, InvalidOutput, InvalidSchema, Result, TimedOut
from tests.agents.support import World, idle, log_of


class Score(BaseModel):
    points: Annotated[int, Field(le=100)]


class HighScore(BaseModel):
    points: Annotated[int, Field(ge=50)]


@pytest.fixture
def scorer(app):
    @app.agent("scorer")
    async def scorer(ctx, points: int) -> Score:
        return {"points": points}

    return scorer


async def test_a_returned_value_is_the_final_result_and_each_handle_gets_its_own(relay, serve, scorer):
    first, second = await relay.spawn(scorer, 1), await relay.spawn(scorer, 2)
    waiting = asyncio.gather(first.wait_for_result(), second.wait_for_result())
    await serve()

    one, two = await waiting
    assert (one.reason, one.data, one.final, one.metadata) == ("result", Score(points=1), True, None)
    assert two.data == Score(points=2)
    assert one.result_id != two.result_id
    assert await first.wait_for_exit() == Exited("completed")


async def test_the_first_result_and_the_first_final_one_can_both_be_had(app, relay, serve):
    @app.agent("drafter")
    async def drafter(ctx) -> str:
        await ctx.submit_result("draft", final=False, metadata={"try": 1})
        await ctx.receive()
        await ctx.submit_result("final")
        await ctx.submit_result("afterthought")
        return "ignored"

    await serve()
    agent = await relay.spawn(drafter)
    draft = await agent.wait_for_result()
    assert (draft.data, draft.final, draft.metadata) == ("draft", False, {"try": 1})
    assert await agent.wait_for_result(0.01, final=True) == TimedOut()

    await agent.send("go on")
    results = [result async for result in agent.results()]
    assert [result.data for result in results] == ["draft", "final", "afterthought"]
    assert [await agent.wait_for_result(), await agent.wait_for_result(final=True)] == results[:2]
    assert await agent.result() == "final"


async def test_an_exit_without_a_result_ends_the_wait(app, relay, serve):
    @app.agent("quiet")
    async def quiet(ctx) -> None:
        await ctx.progress("not a result")

    await serve()
    agent = await relay.spawn(quiet)
    assert await agent.wait_for_result() == Exited("completed")
    assert [result async for result in agent.results()] == []
    with pytest.raises(AgentExited, match="without a final result") as raised:
        await agent.result()
    assert raised.value.cause == "completed"


async def test_none_is_a_result_where_the_annotation_allows_it(app, relay, serve):
    @app.agent("finder")
    async def finder(ctx) -> str | None:
        return None

    await serve()
    assert await (await relay.spawn(finder)).result() is None


async def test_an_error_fails_the_agent_with_its_type_and_traceback(app, relay, serve):
    @app.agent("broken")
    async def broken(ctx) -> int:
        await ctx.submit_result(1, final=False)
        raise KeyError("lead")

    await serve()
    agent = await relay.spawn(broken)
    ended = await agent.wait_for_result(final=True)
    assert (ended.reason, ended.cause, ended.error_type, ended.error) == ("exited", "failed", "KeyError", "'lead'")
    assert 'raise KeyError("lead")' in ended.traceback
    assert (await agent.wait_for_result()).data == 1


@pytest.mark.parametrize("error", [SystemExit(3), asyncio.CancelledError()], ids=lambda error: type(error).__name__)
async def test_an_error_that_is_no_exception_fails_only_its_agent(app, relay, serve, scorer, error):
    @app.agent("abrupt")
    async def abrupt(ctx):
        raise error

    await serve()
    assert (await (await relay.spawn(abrupt)).wait_for_exit()).error_type == type(error).__name__
    assert await (await relay.spawn(scorer, 1)).result() == Score(points=1)


async def test_a_wait_that_runs_out_stops_nothing(app, relay, serve):
    world = World(shut=["work"])

    @app.agent("slow")
    async def slow(ctx) -> str:
        return await world.step(ctx, "work")

    await serve()
    agent = await relay.spawn(slow)
    assert (await agent.wait_for_result(0.01)).reason == "timeout"
    assert await agent.wait_for_exit(0) == await agent.wait_for_idle(0) == TimedOut()
    with pytest.raises(TimeoutError, match="it goes on"):
        await agent.result(0.01)

    world.open("work")
    assert await agent.result() == "work"
    assert isinstance(await agent.wait_for_result(0), Result)


async def test_a_bad_result_raises_in_the_agent_and_appends_nothing(app, relay, serve):
    @app.agent("learner")
    async def learner(ctx) -> Score:
        with pytest.raises(InvalidOutput, match=r"\$.points must be at most 100, got 140"):
            await ctx.submit_result({"points": 140})
        with pytest.raises(InvalidOutput, match="metadata must be a mapping"):
            await ctx.submit_result({"points": 1}, metadata=[1])
        return Score(points=100)

    await serve()
    agent = await relay.spawn(learner)
    assert await agent.result() == Score(points=100)
    assert len(await log_of(agent, "agent.result")) == 1


async def test_a_bad_return_value_fails_the_agent(relay, serve, scorer):
    await serve()
    ended = await (await relay.spawn(scorer, 140)).wait_for_result()
    assert (ended.cause, ended.error_type) == ("failed", "InvalidOutput")


async def test_a_result_schema_binds_one_spawn_on_top_of_the_kinds_type(relay, serve, scorer):
    schema = {"properties": {"points": {"minimum": 50}}}
    await serve()

    async def outcome(points, result_schema):
        ended = await (await relay.spawn(scorer, points, result_schema=result_schema)).wait_for_result()
        return ended.data if isinstance(ended, Result) else ended.error_type

    assert await outcome(60, schema) == Score(points=60)
    assert await outcome(60, HighScore) == HighScore(points=60)
    assert await outcome(10, None) == await outcome(10, True) == Score(points=10)
    for points, result_schema in [(10, schema), (10, HighScore), (140, schema), (60, False)]:
        assert await outcome(points, result_schema) == "InvalidOutput"


async def test_the_agent_and_its_log_see_the_result_schema_as_it_was_given(app, relay, serve):
    @app.agent("mirror")
    async def mirror(ctx):
        return {"schema": ctx.result_schema}

    schema = {"type": "object", "required": ["schema"], "description": "anything"}
    await serve()
    bound, free = await relay.spawn(mirror, result_schema=schema), await relay.spawn(mirror)
    assert await bound.result() == {"schema": schema}
    assert (await log_of(bound))[0].result_schema == schema
    assert (await log_of(free))[0].result_schema is None


async def test_a_type_that_json_schema_cannot_carry_is_refused_as_a_result_schema(relay, scorer):
    class Even(BaseModel):
        points: int

        @field_validator("points")
        @classmethod
        def even(cls, points):
            assert points % 2 == 0
            return points

    with pytest.raises(InvalidSchema):
        await relay.spawn(scorer, 2, result_schema=Even)


async def test_another_client_gets_json_by_name_and_checked_values_by_type(relay, connect, serve, scorer):
    await serve()
    await relay.spawn(scorer, 7, name="seven")
    other = await connect()
    assert await (await other.attach("seven")).result() == {"points": 7}
    assert await (await other.attach("seven", Agent("scorer", result=Score))).result() == Score(points=7)
    with pytest.raises(InvalidOutput, match="at least 50"):
        await (await other.attach("seven", Agent("scorer", result=HighScore))).result()


async def test_results_and_lifecycle_reach_listeners(app, relay, serve):
    @app.agent("waiter")
    async def waiter(ctx, points: int) -> Score:
        await ctx.receive()
        return Score(points=points)

    await serve()
    start = await relay.cursor()
    other, agent = await relay.spawn(waiter, 1), await relay.spawn(waiter, 2)
    for each in (other, agent):
        await idle(each)
        await each.send("go")

    result = await relay.once(agent.submitted(), after=start)
    assert (result.agent, result.data) == (agent.name, Score(points=2))
    assert result.result_id == (await agent.wait_for_result()).result_id
    assert (await relay.once(agent.exited(), after=start)).cause == "completed"
    assert (await relay.once(agent.idle(), after=start)).agent == agent.name
    assert (await relay.once(waiter.spawned().where(lambda event: event.input == 1), after=start)).agent == other.name
