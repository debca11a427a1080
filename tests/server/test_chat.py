"""`/api/chat`."""

import asyncio

import pytest

from relay_actors.llm import ModelError, Text, llm_agent
from relay_actors.processes import ClaudeCode, cli_agent
from tests.llm.support import calls, say
from tests.processes.support import StandIn, recording
from tests.server.crew import Parrot, chat, delegating_chat, pay, searching_chat
from tests.server.support import error_of, of_type, read_all, read_hanging_up, read_until, stream, types


def message(text, kind="chat", **more):
    return {"kind": kind, "name": "talk/1", "message": text, **more}


def text_of(events):
    texts = {}
    for event in events:
        if event["type"] == "chunk":
            texts[event["id"]] = texts.get(event["id"], "") + event["text"]
        elif event["type"] == "retract":
            del texts[event["id"]]
    return list(texts.values())


async def say_to(http, text, kind="chat", **more):
    return await read_all(http, "/api/chat", message(text, kind, **more))


async def history(http):
    async with stream(http, "/api/chat/talk%2F1") as frames:
        return await read_until(frames, "caught_up")


async def test_a_message_starts_the_agent_and_the_next_goes_on_with_it(app, serve, http):
    script = searching_chat(app)
    await serve()
    first, second = await say_to(http, "Owls?"), await say_to(http, "Thanks")
    assert text_of(first) == ["Let me look.", "Found two."]
    assert [type for type in types(first) if type != "chunk"] == ["unblock", "done"]
    assert (types(second), text_of(second)) == (["chunk", "unblock", "done"], ["Bye."])
    assert len(script.requests[-1].messages) == 5


async def test_subagents_are_told_as_they_start_and_as_they_end(app, serve, http):
    parrot = delegating_chat(app, "owls", "fail")
    parrot.gate.clear()
    await serve()
    async with stream(http, "/api/chat", message("Go")) as frames:
        early = await read_until(frames, "agent_done")
        parrot.gate.set()
        events = early + await read_until(frames, "done")
    assert early[0]["type"] == "unblock"
    spawned = {each["id"]: each["description"] for each in of_type(events, "agent_spawn")}
    failed, done = of_type(events, "agent_done")
    assert (spawned[done["id"]], done["description"], done["result"], done["error"]) == (
        *["analyst: owls"] * 2,
        "About owls",
        None,
    )
    assert "the parrot refuses" in failed["error"]
    assert text_of(events) == ["All done."]


@pytest.mark.parametrize(
    ("name", "result"), [("subagent-general-purpose", "42"), ("subagent-background", "DONE.")], ids=["waited", "behind"]
)
async def test_a_command_line_agents_subagents_are_told_alike(app, serve, http, tmp_path, name, result):
    program = StandIn(tmp_path, recording(f"claude-stream-json/{name}.jsonl"))
    cli_agent(app, "claude", ClaudeCode(executable=program.path), chat=True)
    await serve()
    events = await say_to(http, "Go", "claude")
    [spawn], [done] = of_type(events, "agent_spawn"), of_type(events, "agent_done")
    assert (done["id"], done["description"]) == (spawn["id"], spawn["description"])
    assert done["result"].startswith(result)
    assert (events[-1]["type"], program.count) == ("done", 1)


async def test_done_waits_for_a_child_that_outlives_the_reply_but_not_for_one_that_rests(app, serve, relay, http):
    @app.agent("helper")
    async def helper(ctx, job: str) -> str:
        return str(await ctx.receive() if job == "rest" else await ctx.ask("Done?", type=str))

    @app.agent("boss")
    async def boss(ctx, nothing: None) -> None:
        asked = await ctx.receive()
        await asyncio.gather(ctx.spawn(helper, "rest"), ctx.spawn(helper, "work"))
        await ctx.reply(asked, "Started.")
        await ctx.receive()

    await serve()
    async with stream(http, "/api/chat", message("Go", "boss")) as frames:
        events = await read_until(frames, "question")
        question = events[-1]["id"]
        events += [] if text_of(events) else await read_until(frames, "chunk")
        await relay.answer(question, "yes")
        assert [each["result"] for each in of_type(await read_until(frames, "done"), "agent_done")] == ["yes"]
    await (await relay.attach("talk/1")).release()
    ended = await read_all(http, "/api/chat/talk%2F1")
    assert len(of_type(ended, "agent_spawn")) == len(of_type(ended, "agent_done")) == 2
    assert types(ended)[-2:] == ["caught_up", "end"]


async def test_a_reload_in_mid_run_rebuilds_the_chat_and_follows_it(app, serve, http):
    parrot = delegating_chat(app, "owls")
    parrot.gate.clear()
    await serve()
    async with stream(http, "/api/chat", message("Go")) as frames:
        await read_until(frames, "agent_spawn")
    async with stream(http, "/api/chat/talk%2F1") as frames:
        past = await read_until(frames, "caught_up")
        assert types(past) == ["user", "unblock", "agent_spawn", "caught_up"]
        assert (past[0]["message"], past[0]["sender"]) == ("Go", "ada")
        parrot.gate.set()
        assert types(await read_until(frames, "done")) == ["agent_done", "chunk", "done"]
        await say_to(http, "Thanks")
        assert types(await read_until(frames, "done")) == ["user", "chunk", "unblock", "done"]


async def test_hanging_up_after_every_event_loses_none_and_sends_the_message_once(app, serve, http):
    delegating_chat(app, "owls", "bats")
    await serve()
    connections = await read_hanging_up(http, "/api/chat", message("Go", id="m1"))
    assert [frame.data for frames in connections for frame in frames] == await say_to(http, "Go", id="m1")
    assert len(of_type(await history(http), "user")) == 1


async def test_a_rejoin_needs_the_turns_id_and_a_place_in_this_log(app, serve, http):
    searching_chat(app)
    await serve()
    await say_to(http, "Go")
    elsewhere = {"Last-Event-ID": "abc.1-1/0"}
    assert error_of(await http.post("/api/chat", json=message("Go"), headers=elsewhere)) == (400, "bad_request")
    assert error_of(await http.post("/api/chat", json=message("Go", id="a"), headers=elsewhere)) == (409, "conflict")
    assert len(of_type(await history(http), "user")) == 1


async def test_messages_sent_at_once_each_get_their_own_turn(app, serve, http):
    llm_agent(app, "chat", chat=True, adapter=Parrot(), input=str)
    await serve()
    turns = await asyncio.gather(*(say_to(http, word) for word in "abc"))
    assert [text_of(events) for events in turns] == [["About a"], ["About b"], ["About c"]]


async def test_a_failed_turn_is_an_error_whose_text_is_taken_back_and_the_chat_goes_on(app, serve, http):
    chat(app, [Text("Half a"), ModelError("overloaded", status=529)], say("Better."))
    await serve()
    failed = await say_to(http, "Go")
    assert (types(failed), text_of(failed)) == (["chunk", "unblock", "retract", "error"], [])
    assert "overloaded" in failed[-1]["message"]
    assert text_of(await say_to(http, "Again")) == ["Better."]


async def test_a_question_is_told_and_the_turn_goes_on_at_its_answer(app, serve, http):
    chat(app, calls("pay", {"amount": 9}), say("Paid."), tools=[pay], approve=["pay"])
    await serve()
    async with stream(http, "/api/chat", message("Pay")) as frames:
        question = (await read_until(frames, "question"))[-1]
        await http.post(f"/api/questions/{question['id']}/answer", json={"value": True})
        assert types(await read_until(frames, "done")) == ["question_closed", "chunk", "done"]


async def test_a_kind_that_takes_the_message_as_input_starts_afresh_for_a_new_one(app, serve, http):
    llm_agent(app, "once", adapter=Parrot(), input=str)
    await serve()
    first = await say_to(http, "owls", "once")
    assert await say_to(http, "owls", "once") == first
    assert text_of(first + await say_to(http, "bats", "once")) == ["About owls", "About bats"]
    assert (await say_to(http, "fail", "once"))[-1]["type"] == "error"


async def test_a_function_with_no_input_gets_the_first_message_in_its_inbox(app, serve, http):
    @app.agent("echo")
    async def echo(ctx):
        while True:
            heard = await ctx.receive()
            await ctx.reply(heard, {"echo": heard.data})

    await serve()
    assert text_of(await say_to(http, "one", "echo") + await say_to(http, "one", "echo")) == ['{"echo":"one"}'] * 2
    assert [each["message"] for each in of_type(await history(http), "user")] == ["one", "one"]


async def test_a_release_ends_the_turn_in_hand_and_the_one_that_waits(app, serve, relay, http):
    delegating_chat(app, "owls").gate.clear()
    await serve()
    async with stream(http, "/api/chat", message("Go")) as first:
        await read_until(first, "agent_spawn")
        async with stream(http, "/api/chat", message("More")) as second:
            await (await relay.attach("talk/1")).release("closing time")
            assert types([frame.data async for frame in first]) == ["agent_done", "error"]
            assert [(frame.data["type"], frame.data["message"]) async for frame in second] == [
                ("error", "closing time")
            ]


async def test_events_that_misuse_the_vocabulary_are_passed_over(app, serve, http):
    @app.agent("odd")
    async def odd(ctx, text: str) -> str:
        for type in ("text.delta", "tool.called", "tool.progress", "tool.completed", "subagent.finished"):
            for data in (None, {"id": 1}, {"id": "a", "delta": 2, "subagent": []}, {"id": "a"}):
                await ctx.emit(type, data)
        return "Fine."

    await serve()
    assert types(await say_to(http, "Go", "odd")) == ["chunk", "unblock", "done"]


async def test_a_name_of_another_kind_is_left_alone(app, serve, http):
    delegating_chat(app)
    await serve()
    await say_to(http, "owls", "analyst")
    assert error_of(await http.post("/api/chat", json=message("Go"))) == (409, "conflict")


async def test_an_input_starts_the_agent_and_the_message_waits_behind_it(app, serve, http):
    gate = asyncio.Event()

    async def add(numbers: list[int]) -> int:
        await gate.wait()
        return sum(numbers)

    @app.agent("adder")
    async def adder(ctx, numbers: list[int]) -> int:
        total = await ctx.step("add", add, numbers)
        while total > 10:
            heard = await ctx.receive()
            await ctx.reply(heard, f"{heard.data} {total}")
        return total

    await serve()
    small = message("Sum?", "adder", input=[1, 2], id="m1")
    async with stream(http, "/api/chat", small) as frames:
        gate.set()
        assert text_of(await read_until(frames, "done")) == ["3"]
    assert text_of(await read_all(http, "/api/chat", small)) == ["3"]
    for text in ("Sum?", "Again?"):
        assert text_of(await say_to(http, text, "adder", input=[10, 20])) == [f"{text} 30"]
