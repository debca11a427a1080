"""`ps`, `show`, `tail`, `actions` and `top`."""

import asyncio
import subprocess

import pytest

from relay_actors import Action, Agent, App, Relay
from tests.actors.bank import define_bank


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
    await asyncio.gather(*(relay.spawn(Agent("ghost"), name=f"g{number}") for number in range(260)))

    limited = await cli("ps", "--json")

    assert len(limited.rows) == 100
    assert "--limit 0" in limited.stderr
    assert len(set(column(await cli("ps", "--quiet")))) == 260


@pytest.mark.parametrize(("moment", "move"), [("queued", "release"), ("running", "send")])
async def test_ps_lists_once_an_agent_that_moves_as_it_reads(moment, move, cli, relay, serve, waiting, monkeypatch):
    worker = await serve()
    await relay.spawn("parrot", name="polly")
    await waiting("polly", "message")
    await worker.__aexit__()
    if moment == "queued":
        await relay.send("polly", "wake up")
    listing, moves = Relay.agents, [move]

    async def agents(self, **filters):
        page = await listing(self, **filters)
        if filters["status"] == moment and moves:
            await getattr(await self.attach("polly"), moves.pop())("now")
        return page

    monkeypatch.setattr(Relay, "agents", agents)

    assert (await cli("ps", "--quiet", "--all")).stdout == "polly\n"
    assert not moves


async def test_xargs_reads_each_name_from_ps_as_one(cli, relay):
    names = ["a b", "it's", "back\\slash", "plain/é", "order\u200e7"]
    for name in names:
        await relay.spawn(Agent("ghost"), name=name)
    listed = (await cli("ps", "--quiet")).stdout.encode()

    read = await asyncio.to_thread(subprocess.check_output, ["xargs", "printf", r"%s\n"], input=listed)

    assert sorted(read.decode().splitlines()) == sorted(names)
    assert "plain/é" in listed.decode().splitlines()


async def test_show_has_the_tree_the_usage_and_the_timeline(cli, relay, serve, waiting, faults):
    faults.add("broken")
    await serve()
    await relay.spawn("boss", "OK?", name="boss")
    await waiting("boss-ask", "question")

    text = (await cli("show", "boss", "--children")).stdout
    [record] = (await cli("show", "boss", "--json", "--last", "2")).rows

    assert "1,234 tokens, $0.0200" in text
    assert "├─ boss-check  checker  failed" in text
    assert "check -> ValueError: cannot handle OK?" in text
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


async def test_show_counts_a_wide_tree_and_leads_to_its_deepest_failure(cli, app, relay, serve):
    @app.agent("branch")
    async def branch(ctx, width: int) -> None:
        if ctx.name == "top.59.1":
            raise ValueError("boom")
        for number in range(width):
            child = await ctx.spawn(branch, 2 * (number == 59), name=f"{ctx.name}.{number}")
            await child.wait_for_exit()

    await serve()
    await (await relay.spawn(branch, 60, name="top")).wait_for_exit()

    [record] = (await cli("show", "top", "--json")).rows

    assert (record["descendants"], record["more_descendants"]) == ({"completed": 61, "failed": 1}, False)
    assert [(each["name"], each["cause"]) for each in record["children"][-1]["children"]] == [("top.59.1", "failed")]
    assert len(record["children"]) == 49
    assert "Tree: 61 completed, 1 failed" in (await cli("show", "top")).stdout


async def test_odd_names_survive_the_example_in_the_help_and_a_pasted_command(cli, relay, serve, faults):
    faults.add("broken")
    await serve()
    names = ["--namespace=other", "it's\u200e7\\\x85"]
    for name in names:
        await (await relay.spawn("checker", "tea", name=name)).wait_for_exit()

    async def words(command, input=""):
        script = command.replace("relay-actors", r"printf '%s\0'")
        printed = await asyncio.to_thread(subprocess.check_output, ["bash", "-c", script], input=input.encode())
        return printed.decode().split("\0")[:-1]

    for name in names:
        assert (await words((await cli("why", "--", name)).stdout.splitlines()[-1]))[-1] == name
    [example] = [line for line in (await cli("ps", "--help")).stdout.splitlines() if "| xargs" in line]
    listed = (await cli("ps", "--state", "failed", "--quiet")).stdout
    faults.clear()
    await cli(*await words(example.partition("|")[2], listed))
    assert [(await (await relay.attach(name)).wait_for_exit()).cause for name in names] == ["completed"] * 2


async def test_show_has_an_actors_state(cli, relay, serve):
    bank = define_bank(app := App())
    worker = await serve(app, drain=30)
    await relay.call(bank.deposit.key("alice"), 5)
    await worker.__aexit__()

    [record] = (await cli("show", "account/alice", "--json")).rows

    assert (record["saved_state"]["data"]["total"], record["saved_state"]["current"]) == (5, True)
    assert 'Its state\n  {\n    "total": 5' in (await cli("show", "account/alice")).stdout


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


async def test_save_log_saves_each_agent_once_and_goes_on_past_a_wrong_name(cli, relay, tmp_path):
    await relay.spawn(Agent("ghost"), name="a/b")

    rows = (await cli("save-log", "typo", "a/b", "--kind", "ghost", "--to", str(tmp_path), "--json", exit_code=2)).rows

    assert [row.get("path", row.get("code")) for row in rows] == ["not_found", str(tmp_path / "a%2Fb.jsonl")]
    assert [file.name for file in tmp_path.iterdir()] == ["a%2Fb.jsonl"]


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
