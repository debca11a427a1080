"""A model on loopback for the real SDK: it looks a company up if it can, and then answers."""

import json
import os
from contextlib import asynccontextmanager

from tests.llm.support import Server, openai_call, openai_stream, responses_call, responses_stream

TEXT = "Acme has 12 staff."
CALLS = {"pay": {"amount": 900}, "lookup": {"company": "Acme"}, "scorer": {"value": "Acme"}}


def answer(request):
    """In the form of whichever of OpenAI's two APIs was asked."""
    name, arguments = chosen_call(request) or (None, None)
    if "input" in request:
        return responses_stream(responses_call(name, json.dumps(arguments)) if name else TEXT)
    return openai_stream(openai_call(name, json.dumps(arguments)), finish="tool_calls") if name else openai_stream(TEXT)


def chosen_call(request):
    tools = {tool["name"]: tool for tool in (each.get("function", each) for each in request.get("tools", ()))}
    last = (request.get("messages") or request["input"])[-1]
    if last.get("role") == "user" and (name := next((name for name in CALLS if name in tools), None)):
        return name, CALLS[name]
    for name, tool in tools.items():
        if "final answer" in tool["description"]:
            return name, {"score": 80} if "score" in tool["parameters"]["properties"] else {"value": ["Why"]}
    return None


@asynccontextmanager
async def model_server():
    async with Server() as server:
        server.answer = answer
        os.environ.update(OPENAI_BASE_URL=server.url, ANTHROPIC_BASE_URL=server.url)
        yield server
