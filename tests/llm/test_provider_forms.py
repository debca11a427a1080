"""Signatures, schemas and files, in the form that each provider takes."""

import json

import pytest

from relay_actors.llm import Conversation, File, ModelError, Steps, Text, Tool
from relay_actors.llm.adapters import Finish, Reasoning
from tests.llm.support import Script, anthropic_blocks, anthropic_call, openai_call, openai_stream, responses_stream

HELLO = {"openai": openai_stream("Hi"), "responses": responses_stream("Hi"), "anthropic": anthropic_blocks("Hi")}
every = pytest.mark.parametrize("provider", HELLO)


class FromRecord(Steps):
    """As in an agent, the turn reads only what was recorded of a reply."""

    isolated = True


def signature(text):
    return {"extra_content": {"google": {"thought_signature": text}}}


@pytest.mark.parametrize("steps", [Steps(), FromRecord()])
async def test_what_is_attached_to_a_call_goes_back_with_it(server, connect, lookup, steps):
    details = [
        {"type": "reasoning.text", "index": 0, "text": "Let me "},
        {"type": "reasoning.text", "index": 0, "text": "look"},
        {"type": "reasoning.text", "index": 0, "signature": "signed"},
        {"type": "reasoning.encrypted", "index": 0, "data": "sealed"},
    ]
    server.responses += [
        openai_stream(
            *({"reasoning_details": [detail]} for detail in details),
            openai_call("lookup", '{"company": "A"}'),
            {"tool_calls": [{"index": 0, **signature("first")}]},
            openai_call("lookup", "{}", id="call_2", index=1),
        ),
        openai_stream(openai_call("lookup", '{"company": "B"}')),
        HELLO["openai"],
    ]
    await Conversation(connect("openai"), tools=[lookup], on_unhandled="execute", steps=steps).conversate("Go").join()
    alone, both = (body["messages"][1] for body in server.requests[1:])
    signed = signature("first")["extra_content"]
    assert [call.get("extra_content") for call in both["tool_calls"]] == [signed, None]
    assert [call.get("extra_content") for call in alone["tool_calls"]] == [signed]
    assert both["reasoning_details"] == [details[0] | {"text": "Let me look", "signature": "signed"}, details[3]]


async def echo(arguments, progress):
    return arguments


@every
async def test_a_schema_has_no_branches_at_its_top_and_no_array_without_items(server, connect, provider):
    pair = {"type": "array", "prefixItems": [{"type": "number"}] * 2, "items": False}
    branches = [{"required": ["at"]}, {"$ref": "#/$defs/Named"}]
    named = {"required": ["tags"], "properties": {"tags": {"type": ["array", "null"]}}}
    schema = {"type": "object", "properties": {"at": pair}, "anyOf": branches, "$defs": {"Named": named}}
    server.responses.append(HELLO[provider])
    tool = Tool("find", echo, input=schema)
    await Conversation(connect(provider), tools=[tool]).conversate("Go").join()

    sent = server.requests[0]["tools"][0]
    sent = sent.get("function", sent)
    shown = sent.get("parameters") or sent["input_schema"]
    assert shown.keys() == {"type", "properties", "$defs"}
    assert shown["properties"] == {"at": pair | {"items": {}, "maxItems": 2}, "tags": {}}
    assert shown["$defs"]["Named"]["properties"]["tags"]["items"] == {}
    assert json.loads(sent["description"].partition("Schema: ")[2]) == {"anyOf": branches}
    assert tool.input.json_schema["properties"]["at"]["items"] is False


async def test_claude_sees_other_names_for_arguments_that_it_would_refuse(server, connect):
    schema = {"type": "object", "properties": {"page[size]": {}, "$top": {}, "_top": {}}, "required": ["page[size]"]}

    def answer(body):
        shown = body["tools"][0]["input_schema"]
        call = anthropic_call("find", dict(zip(shown["properties"], (1, 2, 3), strict=True)))
        return anthropic_blocks(call if len(body["messages"]) == 1 else "Done")

    server.answer = answer
    chat = Conversation(connect("anthropic"), tools=[Tool("find", echo, input=schema)], on_unhandled="execute")
    await chat.conversate("Go").join()

    shown = server.requests[1]["tools"][0]["input_schema"]
    assert all(name.isidentifier() for name in shown["properties"])
    assert shown["required"] == ["page_size_"]
    assert chat.history[2].content[0].value == {"page[size]": 1, "$top": 2, "_top": 3}
    assert server.requests[1]["messages"][1]["content"][0]["input"].keys() == shown["properties"].keys()


CSV = "name,city\nRenée,Besançon\nZoé,Orléans\n"


@every
async def test_text_goes_as_text_however_it_was_saved(server, connect, provider):
    saved = [
        File(CSV.encode(), "text/csv"),
        File(CSV.encode("utf-8-sig"), "application/vnd.ms-excel"),
        File(CSV.encode("utf-16"), "text/csv"),
        File(CSV.encode("cp1252"), "text/csv"),
        File(CSV.encode("mac-roman"), "Text/CSV; charset=mac-roman"),
        File(CSV.encode(), "application/json"),
    ]
    server.responses.append(HELLO[provider])
    await Conversation(connect(provider)).conversate(saved).join()
    sent = json.dumps(server.requests[0])
    assert (sent.count(json.dumps(CSV)[1:-1]), "ufeff" in sent) == (len(saved), False)


@pytest.mark.parametrize(
    ("provider", "kind"), [("openai", "image_url"), ("responses", "input_image"), ("anthropic", "image")]
)
async def test_a_picture_in_a_file_goes_as_an_image(server, connect, provider, kind):
    server.responses.append(HELLO[provider])
    await Conversation(connect(provider)).conversate(File(b"\x89PNG", "image/png")).join()
    (message,) = server.requests[0].get("messages") or server.requests[0]["input"]
    assert [part["type"] for part in message["content"]] == [kind]


async def test_a_file_that_claude_cannot_read_is_named(server, connect):
    with pytest.raises(ModelError, match=r"cannot read a\.zip"):
        await Conversation(connect("anthropic")).conversate(File(b"PK\0\0", "application/zip", "a.zip")).join()
    assert server.requests == []


async def test_blank_text_does_not_join_the_reasoning():
    turn = Conversation(Script([Text("\n\n"), Reasoning("Hm"), Text("Hi"), Finish("stop")])).conversate("Go")
    assert [await part.join() async for part in turn] == ["Hm", "Hi"]
