"""The commands that start, change or end work."""

import asyncio
import threading
from decimal import Decimal

import pytest

from relay_actors import Action, ActionFailed, Agent
from relay_actors.cli.display.output import Output


async def test_call_prints_the_output(cli, serve):
    await serve()

    assert (await cli("call", "price", '{"item": "tea", "count": 2}')).stdout == "6\n"
    assert (await cli("call", "price", "-", input='{"item": "tea"}\n')).stdout == "3\n"
    assert (await cli("call", "fragile", "42")).stdout == '"42"\n'
    assert (await cli("call", "private", "--as", "billing", "--json")).rows[0]["output"] == "billing"
    for _ in range(2):
        assert (await cli("call", "account.deposit", "5", "--key", "a", "--idempotency-key", "k")).stdout == "5\n"


async def test_a_number_keeps_every_digit_that_was_typed(app, cli, serve):
    digits = "0.12345678901234567890123"

    @app.action("total")
    async def total(ctx, amounts: list[Decimal]) -> Decimal:
        return amounts[0]

    @app.agent("quote")
    async def quote(ctx, amount: Decimal) -> list[Decimal]:
        return [amount, (await ctx.receive(Decimal)).data]

    await serve()

    assert (await cli("call", "total", f"[{digits}]")).stdout == f'"{digits}"\n'
    await cli("spawn", "quote", digits, "--name", "q")
    await cli("send", "q", digits)
    assert (await cli("wait", "q")).stdout.count(digits) == 2


@pytest.mark.parametrize(("arguments", "code"), [(["fragile", "x"], "action_failed"), (["private"], "action_denied")])
async def test_a_call_that_fails_exits_with_1(arguments, code, cli, serve, faults):
    faults.add("broken")
    await serve()

    stdout, stderr = await cli("call", *arguments, exit_code=1)
    [row] = (await cli("call", *arguments, "--json", exit_code=1)).rows

    assert (stdout, row["ok"], row["code"]) == ("", False, code)
    assert stderr.splitlines()[-1] == f"{code}: {row['error']}"


async def test_a_mistake_is_named_and_starts_nothing(cli, relay, serve):
    await serve()
    mistakes = {
        ("call", "prise"): "Did you mean 'price'?",
        ("call", "boss"): "Use spawn",
        ("call", "price", "{item: tea}"): "is not valid JSON",
        ("call", "price", "3"): "must be an object",
        ("call", "price", "{}", "--no-wait"): "item",
        ("call", "account.deposit", "five", "--key", "a", "--no-wait"): "must be an integer",
        ("call", "account.deposit", "5"): "with --key",
        ("call", "price", "--key", "a"): "takes no --key",
        ("call", "price", "--timeout", "soon"): "not a duration",
        ("spawn", "price"): "Use call",
        ("spawn", "bos"): "Did you mean 'boss'?",
        ("spawn", "boss", "--timeout", "1"): "--timeout needs --wait",
        ("spawn", "boss"): "must be a string",
        ("spawn", "boss", "x", "--max-usd", "nan"): "usd must be a number",
        ("send", "nobody", "hi"): "no agent named 'nobody'",
        ("wait", "--call", "abc"): "no invocation abc",
        ("cancel", "abc"): "no invocation abc",
        ("remove-listener", "audi"): "Did you mean 'audit'?",
        ("remove-listener", "audit"): "Add --yes",
        ("answer", "abc", "yes"): "no open question",
        ("resume",): "either names or --all",
        ("dead", "redrive"): "either ids",
        ("dead", "discard", "0.1-1"): "no dead letter",
    }

    for arguments, message in mistakes.items():
        assert message in (await cli(*arguments, exit_code=2)).stderr
    assert [event async for event in relay.events(after="oldest", follow=False)] == []


async def test_a_call_outlives_its_wait(cli, serve):
    await (await serve()).__aexit__()

    [row] = (await cli("call", "fragile", "a", "--timeout", "50ms", "--json", exit_code=4)).rows
    other = (await cli("call", "fragile", "b", "--no-wait")).stdout.strip()
    await serve()

    assert (await cli("wait", "--call", row["invocation_id"])).stdout == '"a"\n'
    assert (await cli("wait", "--call", other)).stdout == '"b"\n'


async def test_a_call_found_on_the_feed_can_be_cancelled(cli, relay, serve):
    await serve()
    endless, ended = await relay.invoke("endless"), await relay.invoke("fragile", "x")
    await ended.result()
    assert f"[{endless.id}]" in (await cli("tail", "--action", "endless", "--no-follow", "--full")).stdout

    rows = (await cli("cancel", endless.id, ended.id, "--json")).rows

    assert [(row["invocation_id"], row["cancelled"]) for row in rows] == [(endless.id, True), (ended.id, False)]
    assert (await cli("wait", "--call", endless.id, "--json", exit_code=1)).rows[0]["code"] == "cancelled"


async def test_every_wait_that_runs_out_says_so_in_the_same_way(cli, relay):
    await relay.spawn(Agent("ghost"), name="ghost")
    call = await relay.invoke(Action("absent"))

    for wait in (["wait", "ghost"], ["wait", "--call", call.id], ["send", "ghost", "hi", "--reply"]):
        [row] = (await cli(*wait, "--timeout", "50ms", "--json", exit_code=4)).rows
        assert (row["ok"], row["reason"]) == (False, "timeout")


@pytest.mark.parametrize("wait", ["call", "reply"])
async def test_a_wait_says_when_no_worker_can_end_it(wait, cli, relay, monkeypatch):
    monkeypatch.setattr("relay_actors.cli.diagnosis.stalls._FIRST_PAUSE", 0.01)
    agent, call = await relay.spawn(Agent("ghost"), name="ghost"), await relay.invoke(Action("absent"))
    told, remark = threading.Event(), Output.remark
    monkeypatch.setattr(Output, "remark", lambda *arguments: (remark(*arguments), told.set()))
    arguments = ["wait", "--call", call.id] if wait == "call" else ["send", "ghost", "hi", "--reply"]

    waiting = asyncio.create_task(cli(*arguments, "--json", exit_code=1))
    await asyncio.to_thread(told.wait, 30)
    await asyncio.gather(agent.release(), call.cancel())

    printed = await waiting
    assert "no live worker" in printed.stderr.lower()
    assert printed.rows[0]["ok"] is False


async def test_spawn_attaches_replaces_and_waits(cli, serve):
    await serve()

    assert await cli("spawn", "checker", "a", "--name", "job") == ("job\n", "")
    assert "exists already" in (await cli("spawn", "checker", "a", "--name", "job")).stderr
    await cli("spawn", "checker", "b", "--name", "job", exit_code=2)
    assert (await cli("spawn", "checker", "b", "--name", "job", "--if-exists", "replace", "--wait")).stdout == '"b"\n'


async def test_a_spent_budget_fails_the_wait_and_a_retry_can_raise_it(cli, serve):
    await serve()

    spawned = await cli("spawn", "checker", "a", "--name", "job", "--max-tokens", "9", "--wait", "--json", exit_code=1)
    await cli("retry", "job", "--max-tokens", "9000")

    assert spawned.rows[0]["cause"] == "budget"
    assert (await cli("wait", "job", "--for", "exit")).stderr == "job completed.\n"


async def test_send_delivers_and_can_wait_for_the_reply(cli, relay, serve):
    await serve()
    drifter = await relay.spawn("drifter", name="drift")
    await relay.spawn("parrot", name="polly")
    await relay.spawn(Agent("ghost"), name="ghost")

    await cli("wait", "drift", "--for", "idle")
    await cli("wait", "drift", "--timeout", "0", exit_code=4)
    await cli("send", "drift", "plain text")

    assert await drifter.result() == "plain text"
    assert (await cli("send", "polly", '{"n": 1}', "--reply")).stdout == '{"n":1}\n'
    assert "was sent" in (await cli("send", "ghost", "hi", "--reply", "--timeout", "50ms", exit_code=4)).stderr


async def test_one_wrong_name_does_not_stop_a_release_of_the_others(cli, relay):
    agents = [await relay.spawn(Agent("ghost"), name=name) for name in "ab"]

    rows = (await cli("release", "a", "typo", "", "b", "a", "--reason", "stale", "--json", exit_code=2)).rows

    assert [row.get("released", row.get("code")) for row in rows] == [True, "not_found", "invalid_input", True, False]
    assert [(await agent.wait_for_exit()).error for agent in agents] == ["stale", "stale"]


async def test_answers_are_read_by_the_type_of_their_question(cli, relay, serve, waiting):
    await serve()
    chooser = await relay.spawn("chooser", name="chooser")
    await waiting("chooser", "question")
    ids = {row["question"]: row["id"] for row in (await cli("questions", "--json")).rows}

    assert "Answer: blue or red" in (listed := (await cli("questions")).stdout)
    assert "Answer: text" in listed
    assert "has 2 questions open" in (await cli("answer", "chooser", "red", exit_code=2)).stderr
    assert "green" in (await cli("answer", ids["Which?"], "green", exit_code=2)).stderr
    await cli("answer", ids["Which?"], "red", "--by", "on-call")
    await cli("answer", "chooser", "42")

    assert await chooser.result() == ["red", "42"]
    assert (await relay.once("question.answered", after="oldest")).by == "on-call"


async def test_dead_letters_are_listed_sent_again_and_discarded(cli, relay, serve, faults):
    faults.add("broken")
    await serve()
    for text in "abc":
        with pytest.raises(ActionFailed):
            await relay.call("fragile", text)
    a, b, _ = [row["id"] for row in (await cli("dead", "--json")).rows]
    faults.clear()

    assert "ValueError: cannot handle a" in (await cli("dead")).stdout
    assert "in check" in (await cli("dead", "show", a)).stdout
    [sent] = (await cli("dead", "redrive", a, "--json")).rows
    assert await relay.invocation(sent["invocation_id"]).result() == "a"
    assert "would delete 2" in (await cli("dead", "discard", "--all", exit_code=2)).stderr
    await cli("dead", "discard", "--all", "--name", "another", "--yes")
    await cli("dead", "discard", b)
    assert len((await cli("dead", "redrive", "--all", "--json")).rows) == 1
    assert await cli("dead") == ("", "No dead letters.\n")
