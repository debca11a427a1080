import asyncio

import pytest

from relay_actors.llm import (
    Conversation,
    InvalidCall,
    ModelError,
    Prompts,
    Text,
    TurnEnded,
    UnhandledCall,
    function_tool,
)
from relay_actors.llm.adapters import Reasoning
from tests.llm.support import HANG, STOP, Script, assert_paired, call, calls, results, say

ACME = calls("lookup", {"company": "Acme"})


async def test_a_turn_is_lazy_and_waits_at_each_call(lookup, ran):
    script = Script([Reasoning("Hm"), Text("Let me "), Text("look."), *ACME], say("It has ", "12."))
    chat = Conversation(script, system="Be brief.", tools=[lookup], prompts=Prompts(describe="Explain."))
    turn, seen = chat.conversate("Score Acme"), []
    assert script.requests == []
    async for part in turn:
        if part.type == "tool":
            assert await part.success()
            assert (ran, len(script.requests)) == ([], 1)
            seen.append((await part.execute()).value)
            await part.execute()
        else:
            seen.append((part.type, part.purpose, [piece async for piece in part.stream()]))
    outcome = await turn.join()
    assert seen == [
        ("reasoning", "answer", ["Hm"]),
        ("text", "answer", ["Let me ", "look."]),
        {"company": "Acme", "staff": 12},
        ("text", "describe", ["It has ", "12."]),
    ]
    assert (outcome.stop, outcome.usage.tokens, chat.usage.tokens, ran) == ("completed", 30, 30, ["Acme"])
    assert [message.role for message in outcome.histories] == ["user", "assistant", "tool", "assistant"]
    assert [request.system for request in script.requests] == ["Be brief.", "Be brief.\n\nExplain."]


async def test_join_finishes_what_a_reader_left():
    turn = Conversation(Script(say("a", "b", "c"))).conversate("Go")
    part = await anext(turn)
    assert await anext(part.stream()) == "a"
    assert ((await turn.join()).text, await part.join()) == ("abc", "abc")


async def test_an_unhandled_call_is_skipped_by_default(lookup, ran):
    turn = Conversation(Script(ACME, say("Oh")), tools=[lookup]).conversate("Go")
    part = await anext(turn)
    assert results((await turn.join()).histories)[0].error == "This call was not run."
    with pytest.raises(TurnEnded):
        await part.execute()
    assert ran == []


async def test_an_unhandled_call_can_raise(lookup):
    chat = Conversation(Script(ACME), tools=[lookup], on_unhandled="raise")
    with pytest.raises(UnhandledCall, match="lookup"):
        await chat.conversate("Go").join()
    assert_paired(chat.history)


async def test_a_rejected_call_tells_the_model_why(lookup, ran):
    script = Script(ACME, say("Oh"))
    turn = Conversation(script, tools=[lookup], on_unhandled="execute").conversate("Go")
    part = await anext(turn)
    part.reject("Not approved")
    with pytest.raises(InvalidCall, match="settled"):
        await part.execute()
    await turn.join()
    assert (results(script.requests[1].messages)[0].error, ran) == ("Not approved", [])


async def test_the_step_limit_ends_a_loop(lookup, ran):
    chat = Conversation(Script(*[ACME] * 9), tools=[lookup], on_unhandled="execute", max_steps=3)
    assert ((await chat.conversate("Go").join()).stop, len(ran)) == ("step_limit", 3)
    assert_paired(chat.history)


async def test_parallel_calls_run_together_and_an_exclusive_one_alone():
    barrier, log = asyncio.Barrier(2), []

    async def meet(name: str):
        await barrier.wait()
        log.append(name)
        return name

    async def alone(name: str):
        return sorted(log)

    names = ["meet", "meet", "alone", "meet", "meet"]
    reply = [piece for at, name in enumerate(names) for piece in call(name, {"name": str(at)}, index=at)]
    tools = [meet, function_tool(alone, concurrent=False)]
    chat = Conversation(Script([*reply, STOP], say("Done")), tools=tools, on_unhandled="execute", parallel=True)
    outcome = await chat.conversate("Go").join()
    assert [result.value for result in results(outcome.histories)] == ["0", "1", ["0", "1"], "3", "4"]


async def test_the_caller_can_run_calls_together():
    barrier = asyncio.Barrier(2)

    async def meet():
        return await barrier.wait()

    script = Script([*call("meet", ""), *call("meet", "", index=1), STOP], say("Done"))
    turn = Conversation(script, tools=[meet], on_unhandled="raise").conversate("Go")
    running = [asyncio.create_task(part.execute()) async for part in turn if part.type == "tool"]
    assert {task.result().value for task in running} == {0, 1}


@pytest.fixture
def stuck():
    async def stuck():
        stuck.started.set()
        try:
            await asyncio.Event().wait()
        finally:
            stuck.stopped.set()

    stuck.started, stuck.stopped = asyncio.Event(), asyncio.Event()
    return stuck


@pytest.mark.parametrize("how", ["abort", "cancel", "next turn", "crash"])
async def test_every_call_has_one_result_after_an_interruption(lookup, stuck, how):
    reply = [*call("lookup", {"company": "A"}), *call("stuck", "", index=1), *call("lookup", {"company": "B"}, index=2)]
    script = Script([*reply, STOP], say("On we go"))
    chat = first = Conversation(script, tools=[lookup, stuck], on_unhandled="execute")
    turn = chat.conversate("Go")
    joining = asyncio.create_task(turn.join())
    await stuck.started.wait()
    if how == "abort":
        turn.abort()
    elif how == "cancel":
        joining.cancel()
        await stuck.stopped.wait()
    elif how == "crash":
        chat = Conversation(script, tools=[lookup], history=first.dump())

    assert (await chat.conversate("Again").join()).text == "On we go"
    done, interrupted, not_run = results(script.requests[1].messages)
    assert (done.success, not_run.error) == (True, "This call was not run.")
    assert "may or may not" in interrupted.error
    turn.abort()
    await asyncio.wait([joining])
    assert (turn.outcome.stop, stuck.stopped.is_set()) == ("aborted", True)


async def test_abort_rejects_a_pending_execute(stuck):
    turn = Conversation(Script(calls("stuck", "")), tools=[stuck]).conversate("Go")
    executing = asyncio.create_task((await anext(turn)).execute())
    await stuck.started.wait()
    turn.abort()
    with pytest.raises(TurnEnded, match="aborted"):
        await executing


async def test_giving_up_on_one_call_does_not_end_the_turn(stuck):
    turn = Conversation(Script(calls("stuck", ""), say("Oh")), tools=[stuck]).conversate("Go")
    executing = asyncio.create_task((await anext(turn)).execute())
    await stuck.started.wait()
    executing.cancel()
    outcome = await turn.join()
    assert outcome.stop == "completed"
    assert "interrupted" in results(outcome.histories)[0].error


async def test_leaving_the_block_leaves_no_task_behind(lookup):
    script, before = Script([*call("lookup", '{"comp'), HANG]), asyncio.all_tasks()
    chat = Conversation(script, tools=[lookup])
    async with chat.conversate("Go") as turn:
        part = await anext(turn)
    assert (script.hung_up, asyncio.all_tasks(), await part.success()) == (True, before, False)
    assert [message.role for message in chat.history] == ["user"]


async def test_a_failure_reaches_the_open_part_and_the_turn():
    chat, failures = Conversation(Script([Text("Hel"), ModelError("broken")])), []
    chat.on("model.failed", failures.append)
    turn = chat.conversate("Go")
    with pytest.raises(ModelError):
        await (await anext(turn)).join()
    for _ in range(2):
        with pytest.raises(ModelError):
            await turn.join()
    assert (turn.outcome.usage.tokens, [event.data["error"] for event in failures]) == (15, ["broken"])


@pytest.mark.parametrize("size", [1, 5, 999])
async def test_text_mode(lookup, ran, size):
    text = (
        'If 1 < 2, <b>look</b>.\n<tool_call name="lookup">{"company": "</tool_call>"}</tool_call>\n'
        "<tool_call name='lookup'>\n```json\n{company: 'B'}\n```\n"
    )
    script = Script(say(*(text[at : at + size] for at in range(0, len(text), size))), say("Done <tool"))
    turn = Conversation(script, tools=[lookup], tool_mode="text", on_unhandled="execute").conversate("Go")
    said = [await part.join() async for part in turn if part.type == "text"]
    assert (said, ran) == (["If 1 < 2, <b>look</b>.\n", "Done <tool"], ["</tool_call>", "B"])
    request = script.requests[1]
    assert (request.tools, [message.role for message in request.messages]) == ((), ["user", "assistant", "user"])
    assert "lookup: Find a company." in request.system
    assert '<tool_result name="lookup">{"company":"B","staff":12}</tool_result>' in request.messages[2].text


async def test_events_tell_the_story():
    async def count():
        yield "half"
        yield "whole"

    chat = Conversation(Script([Text("Hi"), *calls("count", "")], say()), tools=[count], on_unhandled="execute")
    events = []
    stop_listening = chat.on("*", events.append)
    await chat.conversate("Go").join()
    assert [(event.type, event.id) for event in events] == [
        ("model.requested", "t1.1"),
        ("text.delta", "t1.1.1"),
        ("model.completed", "t1.1"),
        ("text.completed", "t1.1.1"),
        ("tool.validated", "t1.1.2"),
        ("tool.called", "t1.1.2"),
        ("tool.progress", "t1.1.2"),
        ("tool.completed", "t1.1.2"),
        ("model.requested", "t1.2"),
        ("model.completed", "t1.2"),
    ]
    assert (events[2].data["usage"].tokens, events[6].data["value"], events[7].data["value"]) == (15, "half", "whole")
    stop_listening()
    with pytest.raises(AssertionError, match="no reply"):
        await chat.conversate("The script has run out").join()
    assert len(events) == 10


def test_mistakes_are_caught_at_once(lookup):
    with pytest.raises(ValueError, match="tool_mode must be one of"):
        Conversation(Script(), tool_mode="txt")
    with pytest.raises(ValueError, match="max_steps must be at least 1"):
        Conversation(Script(), max_steps=0)
    with pytest.raises(ValueError, match="'lookup' is taken"):
        Conversation(Script(), tools=[lookup, lookup])
    with pytest.raises(ValueError, match="no event matches"):
        Conversation(Script()).on("tool.complete", print)
    with pytest.raises(ValueError, match="nothing for the model to answer"):
        Conversation(Script()).conversate()
