"""`ps`, `show`, `tail`, `actions` and `top`."""

import asyncio

from relay_actors import Action, Agent


def column(printed, index=0):
    return [line.split()[index] for line in printed.stdout.splitlines()]


async def test_ps_lists_the_living_and_filters(cli, relay, serve, waiting, faults):
    faults.add("broken")
    await serve()
    await relay.spawn("boss", "OK?", name="boss")
    await relay.spawn(Agent("ghost"), name="ghost")
    await waiting("boss-ask", "question")

    assert set(column(await cli("ps"))) == {"NAME", "boss", "boss-ask", "ghost"}
    assert "question: OK?" in (await cli("ps", "--kind", "asker")).stdout
    assert column(await cli("ps", "-q", "--state", "failed")) == ["boss-check"]
    assert column(await cli("ps", "-qa", "--parent", "boss")) == ["boss-ask", "boss-check"]
    assert [row["state"] for row in (await cli("ps", "gh*", "--json")).rows] == ["queued"]
    assert await cli("ps", "--state", "blocked") == ("", "No agents match.\n")


async def test_ps_says_when_it_leaves_some_out_and_can_list_all(cli, relay):
    for number in range(260):
        await relay.spawn(Agent("ghost"), name=f"g{number}")

    limited = await cli("ps", "--json")

    assert len(limited.rows) == 100
    assert "--limit 0" in limited.stderr
    assert len(set(column(await cli("ps", "--quiet")))) == 260


async def test_show_has_the_tree_the_usage_and_the_timeline(cli, relay, serve, waiting, faults):
    faults.add("broken")
    await serve()
    await relay.spawn("boss", "OK?", name="boss")
    await waiting("boss-ask", "question")

    text = (await cli("show", "boss", "--children")).stdout
    [record] = (await cli("show", "boss", "--json", "--last", "2")).rows

    assert "1,234 tokens, $0.0200" in text
    assert "├─ boss-check  checker  failed" in text
    assert 'check ["OK?"] -> ValueError: cannot handle OK?' in text
    assert [child["name"] for child in record["children"]] == ["boss-check", "boss-ask"]
    assert len(record["events"]) == 2 < record["earlier_events"]


async def test_show_cuts_a_wide_tree_short_and_says_so(cli, app, relay, serve):
    @app.agent("fan")
    async def fan(ctx) -> None:
        await asyncio.gather(*(ctx.spawn("parrot") for _ in range(60)))

    await serve()
    await (await relay.spawn(fan, name="fan")).wait_for_exit()

    [record] = (await cli("show", "fan", "--json")).rows

    assert (len(record["children"]), record["more_children"]) == (50, True)


async def test_show_leaves_the_library_out_of_a_traceback_unless_asked(cli, relay, serve, faults):
    faults.add("broken")
    await serve()
    await (await relay.spawn("checker", "tea", name="job")).wait_for_exit()

    brief, full = await cli("show", "job"), await cli("show", "job", "--full")

    assert "predicaments.py" in brief.stdout
    assert "relay_actors/runtime" not in brief.stdout
    assert "relay_actors/runtime" in full.stdout


async def test_tail_reads_the_past_by_type_name_time_and_cursor(cli, relay, serve):
    await serve()
    await (await relay.spawn("checker", "tea", name="job")).result()
    await relay.call("fragile", "x")

    async def tail(*arguments):
        return [
            (row["type"], row.get("action")) for row in (await cli("tail", "--no-follow", "--json", *arguments)).rows
        ]

    assert await tail("action.completed", "--since", "1h") == [("action.completed", n) for n in ("price", "fragile")]
    assert await tail("action.*", "--agent", "j*") == [("action.invoked", "price"), ("action.completed", "price")]
    assert await tail("--action", "frag*", "-n", "1") == [("action.invoked", "fragile")]
    assert await tail("--kind", "parrot") == []
    cursor = (await cli("tail", "--after", "oldest", "--action", "fragile", "-n", "1", "--json")).rows[0]["cursor"]
    assert await tail("--after", cursor) == [("action.completed", "fragile")]


async def test_tail_helps_with_a_selector_that_matches_nothing(cli, relay):
    await relay.spawn(Agent("ghost"), name="casper")

    assert "--agent casper" in (await cli("tail", "casper", "--no-follow")).stderr
    assert "Did you mean 'action.failed'?" in (await cli("tail", "action.fail", exit_code=2)).stderr


async def test_actions_lists_what_was_announced_and_whether_it_is_served(cli, serve):
    worker = await serve()
    rows = {row["name"]: row for row in (await cli("actions", "--json")).rows}
    await worker.__aexit__()

    assert [rows[name]["type"] for name in ("price", "account.deposit", "boss")] == ["action", "actor", "agent"]
    assert {row["workers"] for row in rows.values()} == {1}
    assert "price (action): workers 0" in (price := (await cli("actions", "price")).stdout)
    assert '"item"' in price
    assert "Available to: billing" in (await cli("actions", "private")).stdout


async def test_top_prints_once_in_a_pipe_with_the_worst_queue_first(cli, relay, serve):
    worker = await serve()
    await relay.invoke(Action("zzz"))
    await relay.call("fragile", "x")

    lines = [line.split() for line in (await cli("top")).stdout.splitlines() if line]
    [overview] = (await cli("top", "--json")).rows

    assert lines[[line[0] for line in lines].index("QUEUE") + 1][:5] == ["zzz", "action", "0", "0", "1"]
    assert lines[-1][:2] == [worker.id, "alive"]
    assert sum(minute["calls_completed"] for minute in overview["minutes"]) == 1
