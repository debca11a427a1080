"""A model on loopback for the real SDK: it looks a company up if it can, and then answers."""

import json
import os
from contextlib import asynccontextmanager

from tests.llm.support import Server, openai_call, openai_stream

TEXT = "Acme has 12 staff."
CALLS = {"pay": {"amount": 900}, "lookup": {"company": "Acme"}, "scorer": {"value": "Acme"}}


def answer(request):
    tools = {tool["function"]["name"]: tool["function"] for tool in request.get("tools", ())}
    if request["messages"][-1]["role"] == "user" and (name := next((name for name in CALLS if name in tools), None)):
        return calling(name, CALLS[name])
    for name, tool in tools.items():
        if "final answer" in tool["description"]:
            return calling(name, {"score": 80} if "score" in tool["parameters"]["properties"] else {"value": ["Why"]})
    return openai_stream(TEXT)


def calling(name, arguments):
    return openai_stream(openai_call(name, json.dumps(arguments)), finish="tool_calls")


@asynccontextmanager
async def model_server():
    async with Server() as server:
        server.answer = answer
        os.environ.update(OPENAI_BASE_URL=server.url, ANTHROPIC_BASE_URL=server.url)
        yield server
