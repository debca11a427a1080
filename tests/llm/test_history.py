"""Resuming, compaction, choosing among many tools, and replay through `Steps`."""

import re

import msgspec
import pytest

from relay_actors import Schema
from relay_actors.llm import Conversation, File, Reply, Steps, Text, ToolResult, function_tool
from relay_actors.llm.adapters import Opaque, Reasoning
from tests.llm.support import LENGTH, STOP, Script, call, calls, results, say

ACME = calls("lookup", {"company": "Acme"})


async def test_a_dumped_history_resumes(lookup):
    chat = Conversation(Script([Opaque("x", {"a": 1}), *ACME], say("Done")), tools=[lookup], on_unhandled="execute")
    await chat.conversate(["Read this", File(b"\x00\xff")]).join()
    script = Script(ACME, say("Done again"))
    resumed = Conversation(script, tools=[lookup], history=chat.dump())
    await resumed.conversate("More").join()
    assert script.requests[0].messages[:-1] == chat.history


async def test_a_history_that_stops_at_a_call_is_mended(lookup):
    chat = Conversation(Script(ACME, say("Done")), tools=[lookup])
    await chat.conversate("Go").join()
    script = Script(say("Oh"))
    await Conversation(script, history=chat.history[:2]).conversate().join()
    assert re.search("<tool_error .*interrupted", script.requests[0].messages[-1].text)


async def test_a_long_history_is_summarized():
    script = Script(say("a" * 400), say("They spoke of a."), say("Fine"))
    chat = Conversation(script, compact_at=100)
    await chat.conversate("First").join()
    outcome = await chat.conversate("Second").join()
    assert "user: First\nassistant: aaa" in script.requests[1].messages[0].text
    assert [message.text.splitlines()[-1] for message in chat.history] == ["They spoke of a.", "Second", "Fine"]
    assert ([message.text for message in outcome.histories], outcome.usage.tokens) == (["Second", "Fine"], 30)


async def test_compaction_in_mid_turn_keeps_calls_with_their_results(lookup):
    async def summarizer(messages):
        return f"{len(messages)} messages"

    script = Script(*[ACME] * 12, say("Done"))
    chat = Conversation(script, tools=[lookup], on_unhandled="execute", compact_at=60, summarizer=summarizer)
    outcome = await chat.conversate("Go").join()
    assert (len(results(outcome.histories)), chat.history[0].purpose) == (12, "summary")
    assert max(len(request.messages) for request in script.requests) <= 7


@pytest.fixture
def many_tools(lookup):
    tool = function_tool(lookup)
    return [type(tool)(f"tool_{number}", tool.run, input=tool.input) for number in range(450)]


async def test_the_model_chooses_among_hundreds_of_tools(many_tools):
    def choose(request):
        offered = re.findall(r"^(tool_\d+):", request.messages[0].text, re.MULTILINE)
        assert len(offered) <= 200
        return say(f"I would use `{offered[-1]}`, invented_tool and {offered[-2]}.")

    script = Script(choose, choose, choose, choose, say("Done"))
    await Conversation(script, tools=many_tools, max_tools=2).conversate("Go").join()
    assert [tool.name for tool in script.requests[-1].tools] == ["tool_448", "tool_449"]


async def test_a_selector_of_your_own_needs_no_request(many_tools):
    async def selector(messages, tools):
        return [tool for tool in tools if tool.name in messages[-1].text.split()]

    script = Script(say("Done"))
    await Conversation(script, tools=many_tools, max_tools=2, selector=selector).conversate("Use tool_7").join()
    assert [tool.name for tool in script.requests[0].tools] == ["tool_7"]


class Crash(Exception):
    pass


class Journal(Steps):
    """Records each step as JSON under its id and its input, and crashes after `budget` new ones."""

    def __init__(self, records, budget):
        self.records, self.budget = records, budget

    async def reply(self, id, request, send):
        return await self._step(id, request, send, Schema.of(Reply))

    async def call(self, id, call, run):
        return await self._step(id, call, run, Schema.of(ToolResult))

    async def _step(self, id, input, work, schema):
        key = (id, msgspec.json.encode(input))
        if key not in self.records:
            if self.budget == 0:
                raise Crash
            self.budget -= 1
            self.records[key] = schema.encode(await work())
        return schema.decode(self.records[key])


async def test_a_recorded_conversation_repeats_nothing_wherever_it_crashed(lookup, ran):
    def script():
        return Script(
            [
                Reasoning("Hm"),
                Text(" "),
                Text("Look"),
                *call("lookup", {"company": "A"}),
                *call("lookup", {}, index=1),
                STOP,
            ],
            calls("lookup", {"company": list(range(500))}),
            calls("lookup", '{"company": "B', finish=LENGTH),
            say(*'{"company": "B"}'),
            say("All ", finish=LENGTH),
            say(*"All done"),
        )

    async def converse(adapter, steps, events):
        chat = Conversation(adapter, tools=[lookup], on_unhandled="execute", steps=steps)
        for pattern in ("model.completed", "*.delta", "tool.c*"):
            chat.on(pattern, events.append)
        return await chat.conversate("Go").join()

    expected_events = []
    expected = await converse(script(), Steps(), expected_events)
    assert (expected.text, ran) == ("All done", ["A", "B"])
    for crash_after in range(8):
        adapter, records, events = script(), {}, []
        ran.clear()
        with pytest.raises(Crash):
            await converse(adapter, Journal(records, crash_after), events)
        assert await converse(adapter, Journal(records, 99), events) == expected
        assert (len(adapter.requests), len(records), ran, events) == (6, 8, ["A", "B"], expected_events)
