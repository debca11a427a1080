"""A model provider on loopback, for Chat Completions and Responses. A prompt is the script of its own replies.

`script([("look", {"city": "Oslo"})], "It is cold")` makes a prompt whose first reply is those calls, and whose second
is that text. A text's stream stalls at a `|` the first time. A number is an HTTP status, the first time too.
"""

import asyncio
import json
from collections import Counter
from itertools import count, pairwise

USAGE = 100, 10
"""The input and output tokens of every reply."""


def script(*replies):
    return json.dumps(replies)


class Provider:
    """`requests` are the bodies of all that came; `finished` counts, by prompt, those that were answered in full."""

    def __init__(self):
        self.requests, self.finished, self.refuse_next = [], Counter(), None
        self._seen, self._ids, self._tasks = set(), count(1), set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}/v1"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for task in self._tasks:
            task.cancel()

    def sent(self, at=-1):
        """The conversation in a request, as `(role, text)`. The text of a call is its tool's name."""
        return conversation(self.requests[at])

    async def _serve(self, reader, writer):
        self._tasks.add(asyncio.current_task())
        try:
            head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
            body = json.loads(await reader.readexactly(int(head.partition("content-length:")[2].split()[0])))
            self.requests.append(body)
            await self._answer(body, reader, writer)
        finally:
            writer.close()

    async def _answer(self, body, reader, writer):
        def start(status, type):
            writer.write(f"HTTP/1.1 {status} -\r\ncontent-type: {type}\r\nconnection: close\r\n\r\n".encode())

        prompt, replies = _rest_of_script(conversation(body))
        is_first = (prompt, len(replies)) not in self._seen
        self._seen.add((prompt, len(replies)))
        reply = replies[0] if is_first or not isinstance(replies[0], int) else replies[1]
        reply, self.refuse_next = self.refuse_next or reply, None
        if isinstance(reply, int):
            start(reply, "application/json")
            return writer.write(b'{"error": {"message": "not now"}}')
        pieces = reply.split("|") if isinstance(reply, str) else []
        calls = [] if pieces else [(f"call_{next(self._ids)}", name, json.dumps(args)) for name, args in reply]
        events, whole = (_responses if "input" in body else _chat)(body, f"r{next(self._ids)}", pieces, calls)
        if body.get("stream"):
            start(200, "text/event-stream")
            for event in events:
                if event is not None:
                    writer.write(f"data: {json.dumps(event)}\n\n".encode())
                elif is_first:
                    return await reader.read()  # Until the client has gone.
        else:
            start(200, "application/json")
            writer.write(json.dumps(whole).encode())
        self.finished[prompt] += 1
        return await writer.drain()


def conversation(body):
    found = []
    for item in body.get("messages") or body["input"]:
        content = item.get("content") or item.get("output") or ""
        text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        if item.get("type") == "function_call":
            found.append(("call", item["name"]))
        elif item.get("tool_calls"):
            found += [("call", call["function"]["name"]) for call in item["tool_calls"]]
        elif item.get("role") not in ("system", "developer"):
            found.append((item.get("role", "tool"), text))
    return found


def _rest_of_script(said):
    at = max(at for at, (role, text) in enumerate(said) if role == "user" and text.startswith("["))
    prompt, roles = said[at][1], [role for role, _ in said[at:]]
    assert [role for role, _ in said].count("call") == [role for role, _ in said].count("tool"), said
    rounds = sum(role == "call" and before != "call" for before, role in pairwise(roles))
    return prompt, json.loads(prompt)[rounds:]


def _stalling(events):
    return [each for event in events for each in (None, event)][1:]


def _chat(body, id, pieces, calls):
    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": finish}
        return {**head, "object": "chat.completion.chunk", "choices": [choice]}

    head, finish = {"id": id, "created": 1, "model": body["model"]}, "tool_calls" if calls else "stop"
    usage = {"prompt_tokens": USAGE[0], "completion_tokens": USAGE[1], "total_tokens": sum(USAGE)}
    made = [
        {"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
        for index, (id, name, arguments) in enumerate(calls)
    ]
    events = _stalling([chunk({"content": piece}) for piece in pieces])
    events += [*(chunk({"tool_calls": [call]}) for call in made), chunk({}, finish)]
    if body.get("stream_options", {}).get("include_usage"):
        events.append({**chunk({}), "choices": [], "usage": usage})
    message = {"role": "assistant", "content": "".join(pieces) or None, "tool_calls": made or None}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return events, {**head, "object": "chat.completion", "choices": [choice], "usage": usage}


def _responses(body, id, pieces, calls):
    text = {"type": "output_text", "text": "".join(pieces), "annotations": []}
    output = [
        {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name, "arguments": arguments}
        for id, name, arguments in calls
    ] or [{"type": "message", "id": f"msg_{id}", "role": "assistant", "status": "completed", "content": [text]}]
    usage = {
        "input_tokens": USAGE[0],
        "output_tokens": USAGE[1],
        "total_tokens": sum(USAGE),
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    whole = {"id": id, "object": "response", "model": body["model"], "status": "completed"}
    whole |= {"output": output, "usage": usage}
    events = _stalling([{"type": "response.output_text.delta", "delta": piece} for piece in pieces])
    return [*events, {"type": "response.completed", "response": whole}], whole
