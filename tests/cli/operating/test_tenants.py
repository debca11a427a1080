"""Marks, filters, pauses, limits and deletion, from the command line."""

import pytest

from relay_actors import Limit
from tests.cli.operating.conftest import suggested


async def test_work_is_marked_and_found_by_its_marks(cli, relay, serve, waiting):
    await serve()
    for name, tenant in (("a", "acme"), ("g", "globex")):
        marks = "--tenant", tenant, "--label", f"of={tenant}=x", "--priority", "low"
        await cli("spawn", "asker", "Go?", "--name", name, *marks)
        await cli("call", "price", '{"item": "tea"}', *marks)
        await waiting(name, "question")

    for choice in (("--tenant", "acme"), ("--label", "of=acme=x")):
        assert [(each["name"], each["priority"]) for each in (await cli("ps", "--json", *choice)).rows] == [
            ("a", "low")
        ]
        assert [each["agent"] for each in (await cli("questions", "--json", *choice)).rows] == ["a"]
        assert len((await cli("tail", "action.completed", "--no-follow", "--json", *choice)).rows) == 1
    assert "acme" in (await cli("ps", "--since", "1h")).stdout
    assert (await cli("ps", "--until", "2020-01-01")).stdout == ""
    assert "of=acme=x" in (await cli("show", "a")).stdout
    assert "KEY=VALUE" in (await cli("ps", "--label", "of", exit_code=2)).stderr


async def test_a_tree_is_paused_explained_resumed_cancelled_and_deleted(cli, relay, serve, waiting):
    await serve()
    boss = await relay.spawn("boss", "Go?", name="b")
    await waiting("b-ask", "question")

    assert (await cli("pause", "b", "--json")).rows == [{"agent": "b", "ok": True, "quiet": True}]
    (reason,) = (await cli("why", "b-ask", "--json")).rows
    assert reason["summary"] == "is paused, because its ancestor b is."
    assert "No agent is blocked" in (await cli("resume", "--all")).stderr
    assert (await cli(*suggested(reason))).stdout == "Resumed b.\n"

    await cli("delete", "b", exit_code=2)
    await cli("cancel", "--agent", "b", "--reason", "enough")
    assert (await boss.wait_for_exit(30)).error == "enough"
    await cli("delete", "b")
    assert not await relay.agents()


@pytest.mark.parametrize("on_step", [False, True])
async def test_why_names_a_tenants_limit_and_the_command_that_raises_it(app, cli, relay, serve, eventually, on_step):
    seats = Limit("seats", concurrency=1, per_tenant=True)

    @app.agent("sitter", limit=None if on_step else seats)
    async def sitter(ctx):
        await ctx.options(limit=seats if on_step else None).step("sit", lambda: None)

    await serve()
    await (await relay.spawn(sitter)).wait_for_exit(30)
    await cli("limits", "set", "seats", "--tenant", "acme", "--concurrency", "0")

    async def held():
        agent = await relay.spawn(sitter, tenant="acme")
        return (await agent.wait_for_exit(0.3)).reason == "timeout" and agent

    agent = await eventually(held)
    reason = (await cli("why", agent.name, "--json")).rows[-1]

    assert reason["summary"] == "waits for the limit 'seats', which allows the tenant acme 0 at once, and has 0."
    assert "acme" in (await cli("limits")).stdout
    await cli(*suggested(reason, N="1"))
    assert (await agent.wait_for_exit(30)).cause == "completed"


async def test_why_names_the_tenants_turn(cli, relay, serve, waiting):
    await serve(concurrency=1)
    await relay.spawn("cashier", name="first")
    await waiting("first", "step")
    for tenant in ("acme", "globex"):
        await relay.spawn("cashier", name=tenant, tenant=tenant)

    assert "waits for the turn of the tenant globex, at normal priority" in (await cli("why", "globex")).stdout
