"""What Claude refuses: a forced tool, stale thinking and blank messages. And what it caches."""

import json

import pytest

from relay_actors.llm import Conversation, Message, Prompts, Text
from relay_actors.llm.adapters import Opaque
from tests.llm.support import anthropic_blocks, anthropic_call, refusal

EPHEMERAL = {"type": "ephemeral"}


class Claude:
    """Signs each `...` in its replies with all that came before, and refuses a block whose signature is stale."""

    def __init__(self, *replies):
        self.replies, self.signed, self.got_back = list(replies), [], []

    def __call__(self, body):
        before, got_back = [body.get("system"), body.get("tools")], []
        for block in (block for message in body["messages"] for block in message["content"]):
            if block["type"] == "thinking":
                got_back.append(int(block["signature"]))
                if self.signed[got_back[-1]] != json.dumps(before, sort_keys=True):
                    return refusal(400, "The block is bound to a different conversation.")
            before.append(block)
        self.got_back.append(got_back)
        start = len(before)
        for block in self.replies.pop(0):
            if block is ...:
                self.signed.append(json.dumps(before, sort_keys=True))
                before.append({"type": "thinking", "thinking": "", "signature": str(len(self.signed) - 1)})
            else:
                before.append({"type": "text", "text": block} if isinstance(block, str) else block)
        return anthropic_blocks(*before[start:])


def looks_up(company, id="toolu_1"):
    return anthropic_call("lookup", {"company": company}, id=id, caller={"type": "direct"})


async def test_thinking_goes_back_while_nothing_before_it_has_changed(server, connect, lookup):
    server.answer = claude = Claude([..., "Well", looks_up("A"), ..., looks_up("B", "b")], [..., "Done"], ["Bye"])
    chat = Conversation(connect("anthropic"), system="Be brief", tools=[lookup], on_unhandled="execute")
    await chat.conversate("Go").join()
    resumed = Conversation(connect("anthropic"), system="Be brief", tools=[lookup], history=chat.dump())
    await resumed.conversate("Thanks").join()
    assert claude.got_back == [[], [0, 1], [0, 1, 2]]


@pytest.mark.parametrize("change", ["system", "tools", "history"])
async def test_thinking_stays_behind_after_a_change_and_new_thinking_goes_back(server, connect, lookup, change):
    server.answer = claude = Claude([..., "One"], [..., "Two"], ["Three"])
    chat = Conversation(connect("anthropic"))
    await chat.conversate("Go").join()
    changes = {"system": "New", "tools": [lookup], "history": [Message("user", (Text("Summary"),)), chat.history[1]]}
    chat = Conversation(connect("anthropic"), **{"history": chat.history, change: changes[change]})
    await chat.conversate("On").join()
    await chat.conversate("On").join()
    assert claude.got_back == [[], [], [1]]


async def test_thinking_that_follows_a_corrected_call_stays_behind(server, connect, lookup, ran):
    server.answer = claude = Claude([..., looks_up([]), ..., looks_up("B", "b")], [..., looks_up("A")], ["Done"])
    await Conversation(connect("anthropic"), tools=[lookup], on_unhandled="execute").conversate("Go").join()
    assert (ran, claude.got_back) == (["A", "B"], [[], [0], [0]])


async def test_a_prompt_that_comes_and_goes_leaves_no_gap_in_the_thinking(server, connect, lookup):
    server.answer = claude = Claude([..., looks_up("A")], [..., "Done"], [..., "More"], ["Bye"])
    chat = Conversation(
        connect("anthropic"), tools=[lookup], on_unhandled="execute", prompts=Prompts(describe="Sum up")
    )
    for text in ("Go", "On", "On"):
        await chat.conversate(text).join()
    assert claude.got_back == [[], [], [0], [0, 2]]


async def test_thinking_with_no_digest_or_nothing_after_it_stays_behind(server, connect):
    server.answer = claude = Claude([...], ["Done"])
    old = Opaque("anthropic", {"type": "thinking", "thinking": "", "signature": "99"})
    history = [Message("user", (Text("Hi"),)), Message("assistant", (old, Text("Hello")))]
    chat = Conversation(connect("anthropic"), history=history)
    await chat.conversate("Go").join()
    await chat.conversate("On").join()
    assert claude.got_back == [[], []]


@pytest.mark.parametrize(
    ("model", "options", "forced"),
    [
        ("claude-haiku-4-5", {}, True),
        ("claude-haiku-4-5", {"thinking": {"type": "enabled", "budget_tokens": 1024}}, False),
        ("claude-opus-5-5", {}, False),
        ("claude-opus-5-5", {"thinking": {"type": "disabled"}}, False),
        ("a-later-model", {}, False),
    ],
)
async def test_only_a_model_that_allows_it_is_forced_to_call(server, connect, model, options, forced):
    server.responses.append(anthropic_blocks(anthropic_call("final_answer", {"value": 3})))
    assert await Conversation(connect("anthropic", model, **options)).structured(int, "Count") == 3
    assert server.requests[0].get("tool_choice") == ({"type": "tool", "name": "final_answer"} if forced else None)


async def test_a_blank_message_is_still_a_message(server, connect):
    server.responses.append(anthropic_blocks("Yes?"))
    await Conversation(connect("anthropic")).conversate(" ").join()
    assert server.requests[0]["messages"] == [
        {"role": "user", "content": [{"type": "text", "text": "(empty message)"}]}
    ]


@pytest.mark.parametrize(("options", "mark"), [({}, EPHEMERAL), ({"cache_control": None}, None)])
async def test_the_prompt_is_cached_and_so_is_a_conversation_that_goes_on(server, connect, options, mark):
    server.answer = lambda body: anthropic_blocks("Hello")
    chat = Conversation(connect("anthropic", **options), system="Be brief")
    await chat.conversate("One").join()
    await chat.conversate("Two").join()
    marks = [(body["system"][0].get("cache_control"), body.get("cache_control")) for body in server.requests]
    assert marks == [(mark, None), (mark, mark)]
