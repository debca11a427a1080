import asyncio
from collections import Counter

import pytest
from pydantic import BaseModel

from relay_actors import Agent, Budget
from relay_actors.llm import Conversation, ModelError, action_tool, agent_conversation, agent_tool, llm_agent
from tests.llm.support import HANG, STOP, Script, call, calls, results, say, use
from tests.model_agents.support import PATIENCE, activity, first_event
from tests.support.effects import until


class Note(BaseModel):
    text: str


async def test_a_plain_conversation_calls_actions_by_handle_and_from_the_catalog(app, relay, serve):
    @app.action("notes.save")
    async def save(ctx, note: Note) -> Note:
        """Keep a note."""
        return Note(text=note.text.upper())

    @app.action("notes.count")
    async def count(ctx) -> int:
        return 3

    await serve()
    for action in (save, (await relay.catalog()).actions["notes.save"]):
        result, offered, _ = await use([action_tool(action, relay)], "notes_save", {"text": "hi"})
        assert result.value == {"text": "HI"}
        assert (offered.description, offered.parameters["required"]) == ("Keep a note.", ["text"])
    assert (await use([action_tool(count, relay, name="how_many")], "how_many", {}))[0].value == 3
    with pytest.raises(TypeError, match=r"action_tool\(action, relay\)"):
        Conversation(Script(), tools=[save])


async def test_an_actors_action_from_the_catalog_is_refused_as_a_tool_until_it_has_a_key(app, relay, serve):
    whose = app.actor("notebook", state=dict).action("whose")(lambda ctx: ctx.key)
    await serve()
    with pytest.raises(TypeError, match="belongs to a stateful actor"):
        action_tool((await relay.catalog()).actors["notebook"]["notebook.whose"], relay)
    assert (await use([action_tool(whose.key("ada"), relay)], "notebook_whose", {}))[0].value == "ada"


async def test_aborting_a_plain_conversation_cancels_its_action(app, relay, serve):
    began = asyncio.Event()

    @app.action("slow")
    async def slow(ctx) -> None:
        began.set()
        await asyncio.Event().wait()

    await serve()
    cursor = await relay.cursor()
    chat = Conversation(Script(calls("slow", {})), tools=[action_tool(slow, relay)], on_unhandled="execute")
    turn = chat.conversate("Go")
    joined = asyncio.create_task(turn.join())
    await began.wait()
    turn.abort()

    assert (await joined).stop == "aborted"
    assert (await relay.once(slow.failed(), PATIENCE, after=cursor)).code == "cancelled"


async def test_an_agent_calls_actions_as_itself_and_parks_meanwhile(app, relay, serve):
    go_on, callers = asyncio.Event(), []

    @app.action("save", available_to=[Agent("clerk")])
    async def save(ctx, note: Note) -> str:
        callers.append(ctx.caller.name)
        await go_on.wait()
        return "saved"

    @app.action("wipe", available_to=["admin"])
    async def wipe(ctx) -> None:
        callers.append("wiped")

    script = Script([*call("save", {"text": "hi"}), *call("wipe", {}, index=1), STOP], say("Done"))
    clerk = llm_agent(app, "clerk", adapter=script, tools=[save, wipe])
    await serve(linger=0)
    agent = await relay.spawn(clerk, "Go")
    await agent.wait_for_idle(PATIENCE)
    assert (await agent.status()).state == "parked"
    go_on.set()

    assert await agent.result(PATIENCE) == "Done"
    saved, wiped = results(script.requests[1].messages)
    assert (saved.value, callers) == ("saved", [agent.name])
    assert wiped.error.startswith("ActionDenied")


async def test_sub_agents_run_together_show_under_their_parent_and_count_against_it(app, relay, serve):
    both_asked, asked = asyncio.Event(), []

    def study(request):
        asked.append(request.messages[0].text)
        if len(asked) == 2:
            both_asked.set()
        return [both_asked, *(say("Fine") if asked[-1] == "good" else [ModelError("no", 400)])]

    helper = llm_agent(app, "helper", adapter=Script(study, study), input=str, description="Studies.")
    script = Script([*call("helper", {"value": "good"}), *call("helper", {"value": "bad"}, index=1), STOP], say("Done"))
    boss = llm_agent(app, "boss", adapter=script, tools=[helper], parallel=True)
    await serve()
    cursor = await relay.cursor()
    agent = await relay.spawn(boss, "Go")

    assert await agent.result(PATIENCE) == "Done"
    good, bad = results(script.requests[1].messages)
    assert (script.requests[0].tools[0].description, good.value) == ("Studies.", "Fine")
    assert "exited without a final result (failed" in bad.error
    ids = [data["id"] for _, data in await activity(agent, "tool.called")]
    started = {data["id"]: data["agent"] for _, data in await activity(agent, "subagent.started")}
    finished = {data["id"]: data["error"] for _, data in await activity(agent, "subagent.finished")}
    assert finished == dict(zip(ids, (None, bad.error), strict=True))
    texts = [event async for event in agent.events(children=True) if event.type == "text.completed"]
    assert (started[ids[0]], agent.name, "Fine") in [(each.agent, each.parent, each.data["text"]) for each in texts]
    assert (await relay.once("subagent.started", PATIENCE, after=cursor)).data["kind"] == "helper"
    assert (await agent.status()).usage.tokens == 4 * 15


async def test_a_sub_agent_past_its_own_budget_is_an_error_that_the_parent_reads(app, relay, serve):
    helper = llm_agent(app, "helper", adapter=Script(say("Fine")), input=str)
    script = Script(calls("ask", {"value": "Why?"}), say("Done"))
    boss = llm_agent(app, "boss", adapter=script, tools=[agent_tool(helper, name="ask", budget=Budget(tokens=1))])
    await serve()

    assert await (await relay.spawn(boss, "Go")).result(PATIENCE) == "Done"
    assert "(budget" in results(script.requests[1].messages)[0].error


@pytest.mark.parametrize(("answer", "paid", "told"), [(True, [5, 900], "ok"), (False, [5], "refused this call")])
async def test_a_guarded_call_waits_parked_for_a_person(app, relay, serve, answer, paid, told):
    ran = []

    async def pay(amount: int):
        ran.append(amount)
        return "ok"

    script = Script(calls("pay", {"amount": 5}), calls("pay", {"amount": 900}), say("Done"))
    clerk = llm_agent(app, "clerk", adapter=script, tools=[pay], approve={"pay": lambda call: call["amount"] > 100})
    await serve()
    agent = await relay.spawn(clerk, "Pay")
    await agent.wait_for_idle(PATIENCE)
    (question,) = await relay.questions()
    assert (question.question, ran) == ('Run pay with {"amount":900}?', [5])
    assert question.details == (await activity(agent, "tool.called"))[1][1]
    await relay.answer(question.id, answer)

    assert await agent.result(PATIENCE) == "Done"
    assert ran == paid
    assert told in results(script.requests[2].messages)[1].text


async def test_a_call_that_nobody_approves_in_time_does_not_run(app, relay, serve):
    ran = []
    wipe = app.register_action("disk.wipe", lambda ctx: ran.append("wiped"))
    script = Script(calls("disk_wipe", {}), say("Done"))
    clerk = llm_agent(app, "clerk", adapter=script, tools=[wipe], approve=["disk.wipe"], approval_timeout=0.05)
    await serve()
    agent = await relay.spawn(clerk, "Go")

    assert "got none in time" in (await first_event(agent, "tool.completed")).data["error"]
    assert (await agent.result(PATIENCE), ran) == ("Done", [])


async def test_an_aborted_turn_ends_what_it_had_open_and_releases_its_sub_agent(app, relay, serve):
    helper = llm_agent(app, "helper", adapter=Script([HANG]), input=str)
    script = Script(calls("helper", {"value": "Why?"}), [HANG], say("Done"))

    @app.agent("boss")
    async def boss(ctx) -> str:
        chat = await agent_conversation(ctx, script, tools=[helper])
        while True:
            winner, outcome = await ctx.first(chat.conversate("Go").join(), ctx.receive())
            if winner == 0:
                return outcome.text

    await serve()
    agent = await relay.spawn(boss)
    child = await relay.attach((await first_event(agent, "subagent.started")).data["agent"])
    await agent.send("stop")
    assert (await child.wait_for_exit(PATIENCE)).error == "its parent's turn was aborted"
    await until(lambda: len(script.requests) == 2)
    await agent.send("stop")

    assert await agent.result(PATIENCE) == "Done"
    ends = Counter(type for type, data in await activity(agent) if data.get("error"))
    assert ends == {"subagent.finished": 1, "tool.completed": 1, "model.failed": 1}


async def test_a_call_that_its_rule_cannot_judge_goes_to_a_person(app, relay, serve):
    async def pay(amount: int | None = None):
        return "paid"

    rules = {"pay": lambda arguments: arguments["amount"] > 100}
    clerk = llm_agent(app, "clerk", adapter=Script(calls("pay", {})), tools=[pay], approve=rules)
    await serve()
    asked = await first_event(await relay.spawn(clerk, "Pay"), "question.asked")
    assert asked.question == 'Run pay with {"amount":null}?'
