"""The commands that check, settle, fork and compare runs."""

import asyncio

import pytest
from redis import Redis

from relay_actors import App
from tests.cli.operating import versions
from tests.cli.operating.versions import opened, ran

APPS = versions.__name__ + ":"


@pytest.fixture
async def orders(relay, serve, waiting):
    """Three parked agents, and no worker."""
    ran.clear()
    worker = await serve(versions.deployed)
    for item in ("tea", "jam", "oil"):
        await relay.spawn("order", item, name=item)
        await waiting(item, "message")
    await worker.__aexit__()
    ran.clear()
    opened.clear()


def groups(printed):
    return [(row["verdict"], row["count"]) for row in printed.rows]


async def test_check_passes_unchanged_and_patched_code_and_writes_nothing(cli, orders, server, namespace):
    def stored():
        with Redis.from_url(server.url) as redis:
            return {key: redis.dump(key) for key in redis.scan_iter(f"*{namespace}*", 1000)}

    before = await asyncio.to_thread(stored)
    for name in ("deployed", "patched"):
        assert groups(await cli("check", APPS + name, "--json")) == [("safe", 3)]
    assert "Checked 3 agents: 3 safe." in (await cli("check", APPS + "deployed")).stderr
    assert before
    assert await asyncio.to_thread(stored) == before
    assert ran == opened == []


@pytest.mark.parametrize(
    ("name", "expected", "reason"),
    [
        ("renamed", [("blocks", 3)], "makes step 'hold' in its place"),
        ("only_tea", [("blocks", 1), ("safe", 2)], "What differs: argument 1"),
        ("shouting", [("blocks", 3)], "call 'mail'"),
        ("added", [("undecided", 3)], "makes step 'greet'"),
    ],
)
async def test_check_fails_careless_code_and_groups_by_cause(cli, orders, name, expected, reason):
    printed = await cli("check", APPS + name, "--json", exit_code=1)

    assert groups(printed) == expected
    assert reason in printed.rows[0]["reason"]
    await cli("check", APPS + name, "--allow-undecided", exit_code=int(name != "added"))
    assert ran == []


async def test_check_takes_filters_and_opens_the_lifespan_once(cli, orders, relay):
    assert groups(await cli("check", APPS + "only_tea", "j*", "--json")) == [("safe", 1)]
    assert "nothing to check" in (await cli("check", APPS + "renamed", "--state", "blocked")).stderr
    assert "no kind of agent 'odrer'" in (await cli("check", APPS + "renamed", "--kind", "odrer", exit_code=2)).stderr
    assert "open the lifespan" in (await cli("check", APPS + "with_deps", exit_code=1)).stdout
    await cli("check", APPS + "with_deps", "--lifespan")
    assert opened == [True]
    await (await relay.attach("tea")).release()
    await cli("check", APPS + "only_tea")
    await cli("check", APPS + "only_tea", "--all", exit_code=1)


def asking(text, details):
    app = App()

    @app.agent("poll")
    async def poll(ctx) -> None:
        await ctx.ask(text, details=details)

    return app


reworded, detailed, empty = asking("Stop?", 1), asking("Go on?", 2), App()


async def test_check_quotes_a_question_and_tells_its_text_from_its_details(cli, relay, serve, waiting):
    await serve(asking("Go on?", 1))
    await relay.spawn("poll", name="p")
    await waiting("p", "question")

    for name, made in [("reworded", 'ask with "Stop?"'), ("detailed", "it otherwise")]:
        printed = await cli("check", f"{__name__}:{name}", exit_code=1)
        assert f'The log has ask with "Go on?", but the code now makes {made}.' in printed.stdout


async def test_check_fails_a_kind_that_the_app_lacks_while_its_agents_live(cli, orders):
    printed = await cli("check", f"{__name__}:empty", "--json", "--allow-undecided", exit_code=1)
    assert (groups(printed), "--ignore-kind order" in printed.stderr) == ([("blocks", 3)], True)
    await cli("check", f"{__name__}:empty", "--ignore-kind", "ord*")
    await cli("check", f"{__name__}:empty", "--kind", "order", exit_code=1)
    await cli("check", f"{__name__}:empty", "other-*")

    await cli("release", "tea", "jam", "oil")
    assert "order" not in (await cli("check", f"{__name__}:empty", "--all")).stderr


async def test_check_passes_a_kind_only_if_the_workers_show_that_it_is_another_apps(cli, orders, serve):
    other = await serve(versions.deployed)
    await cli("check", f"{__name__}:reworded", exit_code=1)  # That may be this app, before its one kind was renamed.
    await serve(reworded)
    assert "Not checked: the kind 'order'" in (await cli("check", f"{__name__}:reworded")).stderr

    await other.__aexit__()
    (both := asking("Stop?", 1)).include(versions.deployed)
    await serve(both)
    await cli("check", f"{__name__}:reworded", exit_code=1)


@pytest.mark.parametrize(("option", "runs"), [("--keep", []), ("--no-keep", ["tea"])])
async def test_why_offers_keep_and_resume_settles_the_block(cli, orders, relay, serve, option, runs):
    await serve(versions.renamed)
    await relay.send("tea", "go")
    await relay.once("agent.blocked", 60, after="oldest")

    assert "--keep" in (await cli("why", "tea", "--json")).rows[0]["advice"]
    await cli("resume", "tea", option)

    await (await relay.attach("tea")).result(60)
    assert ran == runs


async def test_a_fork_is_shown_as_one_and_compared_with_its_source(cli, orders, relay, serve, waiting):
    await serve(versions.deployed)
    assert (await cli("fork", "tea", "--at", "charge", "--name", "b", "--max-usd", "1")).stdout == "b\n"
    await cli("fork", "tea", "--at", "charge", "--name", "c", "--outcome", "card 2")
    for name in "bc":
        await waiting(name, "message")
    assert ran == ["card"]
    assert not (await cli("fork", "tea", "--at", "charge", "--name", "b", "--json")).rows[0]["created"]
    await cli("fork", "tea", "--at", "nowhere", exit_code=2)

    shown = (await cli("show", "b")).stdout.splitlines()
    assert ["Forked", "from", "tea"] in [each.split() for each in shown]
    assert ["reserve" in each for each in shown if each.endswith("(kept)")] == [True]
    assert "FORKED FROM" in (await cli("ps")).stdout

    (row,) = (await cli("diff", "tea", "b", "--json")).rows
    found = row["difference"]
    assert (found["same"], found["a"]["value"], found["b"]["value"]) == (2, "card 2", "card 1")
    assert (row["a"]["steps_run"], row["b"]["steps_run"], row["b"]["steps_kept"]) == (2, 1, 1)
    assert "do not differ" in (await cli("diff", "tea", "c")).stdout
    assert (await cli("diff", "tea", "jam", "--json")).rows[0]["difference"]["b"]["input"] == "jam"
    await relay.send("c", "go")
    await (await relay.attach("c")).wait_for_exit(60)
    printed = (await cli("diff", "tea", "c")).stdout
    assert "tea has nothing there" in printed
    assert '["tea 1","card 2"]' in printed


async def test_diff_passes_over_ids_times_and_the_names_of_children(cli, relay, serve):
    app, offset, turns = App(), [0], []

    @app.agent("child")
    async def child(ctx, number: int) -> int:
        await ctx.reply(await ctx.receive(), "ok")
        await ctx.receive()
        return number + offset[0]

    @app.agent("parent")
    async def parent(ctx) -> None:
        await asyncio.gather(ctx.now(), ctx.uuid())
        children = [await ctx.spawn(child, number) for number in (1, 2)]
        for index in turns:
            await children[index].request("ready?")
            await children[index].send("go")
            await children[index].result()

    await serve(app)
    for name, turns[:], offset[0] in [("a", [0, 1], 0), ("b", [1, 0], 0), ("c", [0, 1], 10)]:
        await (await relay.spawn(parent, name=name)).wait_for_exit(60)

    assert (await cli("diff", "a", "b", "--json")).rows[0]["difference"] is None
    assert "result 11" in (await cli("diff", "a", "c")).stdout


async def test_retry_at_runs_again_from_there(cli, orders, relay, serve, waiting):
    await (await relay.attach("tea")).release()
    await cli("retry", "tea", "--at", "charge")
    await serve(versions.deployed)
    await waiting("tea", "message")

    assert ran == ["card"]


fragile, divisors = App(), []


@fragile.agent("share")
async def share(ctx) -> int:
    return await ctx.step("count", lambda: 6) // divisors[-1]


@fragile.agent("sharer")
async def sharer(ctx) -> None:
    await (await ctx.spawn(share, name="child")).wait_for_exit()


async def test_an_agent_that_blocks_on_its_failure_is_explained_and_resumed(cli, relay, serve):
    divisors[:] = [2, 0]
    await serve(fragile)
    await cli("spawn", "share", "--name", "s", "--on-failure", "block")
    await relay.once("agent.blocked", 60, after="oldest")

    (reason,) = (await cli("why", "s", "--json")).rows
    assert (reason["type"], "ZeroDivisionError" in reason["detail"]) == ("failure", True)
    assert "// divisors[-1]" in (await cli("show", "s")).stdout
    assert groups(await cli("check", f"{__name__}:fragile", "--json")) == [("safe", 1)]
    divisors.pop()
    await cli("resume", "s")
    assert (await cli("wait", "s")).stdout == "3\n"


async def test_retry_says_that_the_parent_has_taken_the_failure(relay, serve, run):
    divisors[:] = [0]
    await serve(fragile)
    await (await relay.spawn(sharer, name="parent")).wait_for_exit(60)
    await (await relay.spawn(share, name="alone")).wait_for_exit(60)

    command = await run("retry", "alone", "child")

    assert command.stderr.count("has already taken") == 1
    assert "'parent' has already taken the failure of 'child'" in command.stderr
