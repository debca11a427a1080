"""Stand-ins for a model: an adapter that follows a script, and a server on loopback for the real SDKs."""

import asyncio
import json
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pytest

from relay_actors import Usage
from relay_actors.llm import Conversation, Text, ToolResult
from relay_actors.llm.adapters import CallPiece, Finish
from relay_actors.testing import ScriptedModel

DATA = Path(__file__).parents[3] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the recordings in ../shared/data are absent")

STOP, LENGTH = Finish("stop"), Finish("length")
HANG = object()
_USAGE, _END = Usage(input_tokens=10, output_tokens=5), Finish("stop")


def say(*pieces, finish=STOP):
    return [*map(Text, pieces), finish]


def call(name, arguments, *, index=0, size=7):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    pieces = [CallPiece(index, text[at : at + size]) for at in range(0, len(text), size)]
    return [CallPiece(index, id=f"id{index}", name=name), *pieces]


def calls(name, arguments, *, finish=STOP):
    return [*call(name, arguments), finish]


def results(messages):
    return [block for message in messages for block in message.content if isinstance(block, ToolResult)]


def assert_paired(messages):
    """What providers demand: distinct ids, and each call's one result in the very next message."""
    ids = [call.id for message in messages for call in message.calls]
    assert len(set(ids)) == len(ids)
    assert [result.call_id for result in results(messages)] == ids
    for at, message in enumerate(messages):
        if message.calls:
            assert [result.call_id for result in results([messages[at + 1]])] == [call.id for call in message.calls]


class Script(ScriptedModel):
    """For tests of the harness itself: it checks each request, adds no `Finish`, and notes how much was read."""

    def __init__(self, *replies, prefill=False):
        super().__init__(*(partial(self._exactly, reply) for reply in replies), model="script", prefill=prefill)
        self.sent = 0
        self.hung_up = False

    @staticmethod
    def _exactly(reply, request):
        chunks = reply(request) if callable(reply) else reply
        return [_USAGE, *(asyncio.Event() if chunk is HANG else chunk for chunk in chunks), _END]

    async def stream(self, request):
        assert_paired(request.messages)
        try:
            async with aclosing(super().stream(request)) as chunks:
                while (chunk := await anext(chunks)) is not _END:
                    self.sent += 1
                    yield chunk
        except (GeneratorExit, asyncio.CancelledError):
            self.hung_up = True
            raise


async def use(tools, name, arguments):
    """Have a model make one call. Gives its result, how the tool was offered, and its progress."""
    script, progress = Script(calls(name, arguments)), []
    chat = Conversation(script, tools=tools, on_unhandled="execute", retries=0, max_steps=1)
    chat.on("tool.progress", lambda event: progress.append(event.data["value"]))
    outcome = await chat.conversate("Go").join()
    return results(outcome.histories)[0], next(spec for spec in script.requests[0].tools if spec.name == name), progress


@dataclass
class Response:
    body: bytes
    status: int = 200
    headers: dict = field(default_factory=lambda: {"content-type": "text/event-stream"})
    stay_open: bool = False


def refusal(status, message="no"):
    body = json.dumps({"type": "error", "error": {"type": "api_error", "message": message}}).encode()
    return Response(body, status, {"content-type": "application/json", "retry-after-ms": "1"})


class Server:
    """Answers from `responses` in order, or else with `answer(json_body)`."""

    def __init__(self):
        self.responses, self.answer = [], None
        self.requests, self.heads = [], []
        self.hung_up = asyncio.Event()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()

    async def _serve(self, reader, writer):
        try:
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
            body = await reader.readexactly(int(headers.get("content-length", 0)))
            self.heads.append((first.rpartition(" ")[0], headers))
            self.requests.append(json.loads(body) if "json" in headers.get("content-type", "") else body)
            response = self.responses.pop(0) if self.responses else self.answer(self.requests[-1])
            response = Response(response) if isinstance(response, bytes) else response
            head = "".join(f"{name}: {value}\r\n" for name, value in response.headers.items())
            writer.write(f"HTTP/1.1 {response.status} X\r\nconnection: close\r\n{head}\r\n".encode() + response.body)
            await writer.drain()
            if response.stay_open:
                await reader.read()
                self.hung_up.set()
        finally:
            writer.close()


def openai_stream(*deltas, finish="stop", done=True):
    choices = [{"delta": {"content": delta} if isinstance(delta, str) else delta} for delta in deltas]
    choices += [{"delta": {}, "finish_reason": finish}] if finish else []
    events = [json.dumps({"choices": [{"index": 0, **choice}]}) for choice in choices] + ["[DONE]"] * done
    return "".join(f"data: {event}\n\n" for event in events).encode()


def openai_call(name, arguments, *, id="call_1", index=0):
    return {"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}


def events(*items):
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in items).encode()


def responses_stream(*items, status="completed", **response):
    """Each item is whole, or a string for a message."""
    sent = []
    for at, given in enumerate(items):
        item = {"type": "message", "text": given} if isinstance(given, str) else dict(given)
        item.setdefault("id", f"item_{at}")
        field, kind = ("text", "output_text") if "text" in item else ("arguments", "function_call_arguments")
        sent.append({"type": "response.output_item.added", "item": {**item, field: "", "encrypted_content": "half"}})
        for half in (item[field][:3], item[field][3:]) if field in item else ():
            sent.append({"type": f"response.{kind}.delta", "item_id": item["id"], "delta": half})
        sent.append({"type": "response.output_item.done", "item": item})
    return events(*sent, *([{"type": f"response.{status}", "response": response}] if status else []))


def responses_call(name, arguments, *, id="call_1", **extra):
    return {"type": "function_call", "call_id": id, "name": name, "arguments": arguments, **extra}


def anthropic_blocks(*blocks, stop="end_turn"):
    """Each block is whole, or a string for text."""
    sent = [{"type": "message_start", "message": {"usage": {"input_tokens": 3}}}]
    for index, given in enumerate(blocks):
        block = {"type": "text", "text": given} if isinstance(given, str) else given
        field = {"text": "text", "thinking": "signature", "tool_use": "input"}[block["type"]]
        delta = {"type": f"{field}_delta", field: block[field]}
        if field == "input":
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        sent += [
            {"type": "content_block_start", "index": index, "content_block": {**block, field: type(block[field])()}},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    return events(*sent, {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 7}})


def anthropic_call(name, arguments, *, id="toolu_1", **extra):
    return {"type": "tool_use", "id": id, "name": name, "input": arguments, **extra}


def anthropic_stream(text, *, tool=None, stop="end_turn"):
    block = {"type": "tool_use", "id": "toolu_1", "name": tool, "input": {}} if tool else {"type": "text", "text": ""}
    delta = {"type": "input_json_delta", "partial_json": text} if tool else {"type": "text_delta", "text": text}
    usage = {"input_tokens": 3, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 100, "output_tokens": 1}
    sent = [
        {"type": "message_start", "message": {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
    ]
    if stop:
        sent += [
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 7}},
            {"type": "message_stop"},
        ]
    return events(*sent)
