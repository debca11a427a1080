"""What the gateway tells of queued messages, failures, and the differences between runs."""

import asyncio

import pytest

from relay_actors import ActionFailed
from tests.faults.support import eventually
from tests.server.support import error_of


async def items(http, path, **params):
    return (await http.get(path, params=params)).json()["items"]


async def test_an_inbox_lists_what_has_not_been_taken(app, relay, serve, http):
    @app.agent("clerk")
    async def clerk(ctx) -> None:
        await ctx.ask("Begin?")
        await ctx.receive()
        await ctx.ask("Go on?")

    await serve()
    agent = await relay.spawn(clerk, None, name="..")
    ids = [await agent.send(each) for each in ("one", {"two": 2})]
    listed = await items(http, "/api/agents/..%09/inbox")
    assert [(each["id"], each["data"]) for each in listed] == [(ids[0], "one"), (ids[1], {"two": 2})]
    assert [each.data for each in await relay.inbox(agent, limit=1)] == ["one"]

    async for event in agent.events():
        if event.type == "question.asked" and event.question == "Begin?":
            await relay.answer(event.question_id, True)
        elif event.type == "question.asked":
            break
    assert [each["id"] for each in await items(http, "/api/agents/..%09/inbox")] == ids[1:]
    [answered] = await items(http, "/api/agents/..%09/events", type="question.answered")
    assert answered["answer"] is True
    assert "not_found" in error_of(await http.get("/api/agents/nobody/inbox"))


async def test_the_failures_of_each_minute_are_those_that_the_overview_counts(app, relay, serve, http):
    @app.action("check")
    async def check(ctx, number: int) -> None:
        assert number % 2

    @app.agent("order")
    async def order(ctx, number: int) -> None:
        assert number % 2

    await serve()
    for number in range(4):
        await (await relay.spawn(order, number, name=f"order-{number}")).wait_for_exit()
    await relay.call(check, 1)
    with pytest.raises(ActionFailed):
        await relay.call(check, 2)

    found = {"calls": [], "agents": []}
    for minute in (await http.get("/api/overview")).json()["minutes"][-3:]:
        for of, events in found.items():
            events += (some := await items(http, "/api/failures", of=of, minute=minute["at"]))
            assert len(some) == minute[f"{of}_failed"]
    assert [each["input"] for each in found["calls"]] == [2]
    assert [each["agent"] for each in found["agents"]] == ["order-0", "order-2"]


async def test_a_log_says_who_released_it_what_that_cut_short_and_why_it_was_retried(app, relay, serve, http):
    @app.agent("order")
    async def order(ctx) -> None:
        await ctx.step("pack", asyncio.sleep, 3600)

    await serve()
    agent = await relay.spawn(order, None, name="order")
    await eventually(agent.status, lambda status: [wait.subject for wait in status.waiting_on] == ["pack"])
    await http.post("/api/agents/order/release", json={"reason": "wrong size"})
    [exit] = await items(http, "/api/agents/order/events", type="agent.exited")
    assert exit["by"] == (await http.get("/api/session")).json()["name"]
    assert exit["waiting_on"] == [{"type": "step", "subject": "pack"}]

    await relay.retry("order")
    [start] = await items(http, "/api/agents/order/events", type="agent.spawned")
    assert (start["earlier_cause"], start["earlier_error"]) == ("released", "wrong size")


async def test_agents_and_questions_are_found_a_page_at_a_time(app, relay, serve, http):
    @app.agent("clerk")
    async def clerk(ctx) -> None:
        await ctx.ask("Ship it?")

    await serve()
    for name in ("Åsa-1", "bo-2", "to-åsa-3", "åsa-4"):
        marks = {"tenant": "acme", "labels": {"sum": "1+1=2"}} if name != "åsa-4" else {}
        await (await relay.spawn(clerk, None, name=name, **marks)).wait_for_idle()

    async def paged(path, member, **params):
        page = (await http.get(path, params=params | {"limit": 1})).json()
        [found] = page["items"]
        return [found[member], *(await paged(path, member, **params | {"after": page["next"]}) if page["next"] else [])]

    assert sorted(await paged("/api/agents", "name", search="ÅSA")) == ["to-åsa-3", "Åsa-1", "åsa-4"]
    assert await paged("/api/agents", "name", search="ÅSA", tenant="acme") == ["to-åsa-3", "Åsa-1"]
    assert await paged("/api/questions", "agent", label="sum=1+1=2") == ["Åsa-1", "bo-2", "to-åsa-3"]
    assert "bad_request" in error_of(await http.get("/api/dead-letters", params={"label": "sum"}))


async def test_two_runs_are_compared(app, relay, serve, http):
    @app.agent("quote")
    async def quote(ctx) -> int:
        return await ctx.step("weigh", lambda: 2) * await ctx.step("price", lambda: 5)

    await serve()
    await (await relay.spawn(quote, None, name="a")).wait_for_exit()
    await (await relay.fork("a", "price", name="b", outcome=7)).wait_for_exit()
    compared = (await http.get("/api/agents/a/diff/b")).json()
    assert [compared["difference"][each]["value"] for each in "ab"] == [5, 7]
    assert [compared[each]["result"] for each in "ab"] == [10, 14]
    [start] = await items(http, "/api/agents/b/events", type="agent.spawned")
    assert start["earlier_cause"] is None
