"""`why`: each way of waiting, and that the command it suggests works."""

from datetime import datetime

import pytest

from relay_actors import Action, Agent, Budget
from tests.cli.operating.conftest import suggested


async def test_it_follows_children_down_to_the_person_who_is_awaited(cli, relay, serve, waiting):
    await serve()
    boss = await relay.spawn("boss", "Ship it?", name="the boss")
    await waiting("the boss-ask", "question")
    await boss.wait_for_idle()

    parent, child = (await cli("why", "the boss", "--json")).rows

    assert (parent["type"], parent["subject"], parent["stuck"]) == ("agent", "the boss-ask", False)
    assert (child["type"], child["depth"], child["detail"], child["stuck"]) == ("question", 1, "Ship it?", True)
    assert "Answer with yes or no" in (await cli("why", "the boss")).stdout
    await cli(*suggested(child, VALUE="yes"))
    assert await boss.result() is True


async def test_a_timer_says_when_it_is_due(cli, relay, serve, waiting):
    await serve()
    await relay.spawn("sleeper", name="nap")
    status = await waiting("nap", "timer")

    dues = [datetime.fromisoformat(row["until"]) for row in (await cli("why", "nap", "--json")).rows]

    assert [(due - status.spawned_at).total_seconds() // 600 for due in sorted(dues)] == [6, 12]


async def test_a_call_tells_an_action_that_nobody_serves_from_a_slow_one(cli, relay, serve, waiting, eventually):
    await serve()
    for action in ("absent", "endless"):
        await relay.spawn("caller", action, name=action)
        await waiting(action, "call")

    async def running():
        return "1 running" in (await cli("why", "endless")).stdout

    assert "No live worker serves 'absent'" in (await cli("why", "absent")).stdout
    await eventually(running)


async def test_a_permit_is_told_from_the_step_that_holds_it(cli, relay, serve, waiting):
    worker = await serve()
    for name, type in [("first", "step"), ("second", "permit")]:
        await relay.spawn("cashier", name=name)
        await waiting(name, type)

    assert f"first is in the step 'count' on {worker.id}" in (await cli("why", "first")).stdout
    assert "second waits for a permit to run the step 'count'" in (await cli("why", "second")).stdout


async def test_a_queued_agent_tells_no_host_from_a_rate_and_from_full_workers(cli, relay, serve, waiting, eventually):
    await relay.spawn(Agent("rationed"), name="a")
    await relay.spawn(Agent("rationed"), name="b")
    assert "no live worker hosts 'rationed'" in (await cli("why", "b")).stdout

    await serve(concurrency=1)

    async def held_back():
        return "waits for the limit" in (await cli("why", "b")).stdout

    await eventually(held_back)
    await relay.spawn("cashier", name="busy")
    await waiting("busy", "step")
    await relay.spawn("parrot", name="next")
    assert "add workers" in (await cli("why", "next")).stdout


async def test_a_parked_agent_whose_workers_have_gone_says_both(cli, relay, serve, waiting):
    worker = await serve()
    await relay.spawn("parrot", name="polly")
    await waiting("polly", "message")
    await worker.__aexit__()

    assert [row["type"] for row in (await cli("why", "polly", "--json")).rows] == ["no_worker", "message"]


async def test_agents_that_wait_for_each_other_are_a_deadlock(cli, relay, serve, waiting):
    await serve()
    for name in "ab":
        await relay.spawn("watcher", name=name)
    for name, other in ("ab", "ba"):
        await relay.send(name, other)
        await waiting(name, "agent")

    last = (await cli("why", "a", "--json")).rows[-1]

    assert (last["type"], last["summary"]) == ("deadlock", "waits in a circle: a -> b -> a.")


@pytest.mark.parametrize("all_at_once", [False, True])
async def test_a_mismatch_shows_both_sides_and_resumes(all_at_once, cli, relay, serve, waiting, faults):
    await serve(force_replay=True)
    agent = await relay.spawn("drifter", name="drift")
    await waiting("drift", "message")
    faults.add("edited")
    await agent.send("done")
    await waiting("drift", "resume")

    [reason] = (await cli("why", "drift", "--json")).rows
    assert "step 'check', but the code now makes it otherwise. What differs: argument 1" in reason["detail"]
    assert "What differs: argument 1" in (await cli("show", "drift", "--full")).stdout
    assert "1 agent blocked" in (await cli("doctor", "--sample", "0", exit_code=1)).stdout

    faults.clear()
    assert (await cli(*["resume", "--all"] if all_at_once else suggested(reason))).stdout == "Resumed drift.\n"
    assert await agent.result() == "done"


async def test_a_failure_suggests_a_retry_in_the_same_namespace(cli, relay, serve, faults, namespace):
    faults.add("broken")
    await serve()
    await (await relay.spawn("checker", "tea", name="job")).wait_for_exit()

    [reason] = (await cli("why", "job", "--json", "--namespace", namespace)).rows
    assert "ValueError: cannot handle tea" in reason["detail"]
    assert reason["command"] == f"relay-actors retry job --namespace {namespace}"

    faults.clear()
    await cli(*suggested(reason))
    assert (await cli("wait", "job")).stdout == '"tea"\n'


@pytest.mark.parametrize(
    ("cap", "flag"),
    [
        ({"budget": Budget(tokens=9)}, "--max-tokens"),
        ({"budget": Budget(usd=0.001)}, "--max-usd"),
        ({"deadline": 0.001}, "--deadline"),
    ],
)
async def test_the_retry_that_is_suggested_raises_the_cap_that_ended_the_agent(cap, flag, cli, relay, serve):
    agent = await relay.spawn(Agent("checker"), "tea", name="job", **cap)
    if "deadline" in cap:
        await agent.wait_for_exit()
    await serve()
    await agent.wait_for_exit()

    [reason] = (await cli("why", "job", "--json")).rows
    await cli(*suggested(reason, N="9000", USD="1", DURATION="1h"))

    assert flag in reason["command"]
    assert (await cli("wait", "job")).stdout == '"tea"\n'


async def test_a_suggestion_works_for_a_name_that_looks_like_an_option(cli, relay, namespace):
    await (await relay.spawn(Agent("ghost"), name="-x")).release()

    [reason] = (await cli("why", "--json", "--namespace", namespace, "--", "-x")).rows

    assert (await cli(*suggested(reason))).stdout == "Started -x again.\n"


async def test_a_suggestion_never_repeats_a_password(cli, relay, server):
    await relay.invoke(Action("absent"))
    url = server.url.replace("//", "//default:hunter2@")

    printed = await cli("doctor", "--sample", "0", "--url", url, exit_code=1)

    assert "--url URL" in printed.stdout
    assert "hunter2" not in printed.stdout + printed.stderr


async def test_an_agent_on_a_killed_worker_names_it(cli, start, relay, waiting, eventually):
    worker = start("worker", "tests.cli.app", "--lease", "1")
    await worker.logged("is running")
    await relay.spawn("double", {"n": 1, "mode": "wait"}, name="job")
    await waiting("job", "step")

    worker.process.kill()

    async def lost():
        return not any(each.alive for each in (await relay.overview()).workers)

    await eventually(lost)
    assert [row["type"] for row in (await cli("why", "job", "--json")).rows] == ["lost_worker", "no_worker", "step"]
