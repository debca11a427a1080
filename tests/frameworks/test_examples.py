"""The apps in workers/frameworks, with no model."""

import asyncio
from importlib import import_module

import pytest

from relay_actors import Worker
from tests.model_agents.support import PATIENCE, activity, first_event


@pytest.mark.parametrize("module", ["with_pydantic_ai", "with_openai_agents", "with_langgraph"])
async def test_the_desk_refunds_an_order_once_a_person_agrees(module, relay, monkeypatch):
    monkeypatch.delenv("RELAY_MODEL", raising=False)
    example = import_module(f"workers.frameworks.{module}")
    async with Worker(example.app, relay):
        chat = await relay.spawn(example.support)
        assert (await chat.request("Hello", PATIENCE)).startswith("Which order")
        reply = asyncio.ensure_future(chat.request("Please refund A-1", PATIENCE))
        await relay.answer((await first_event(chat, "question.asked")).question_id, True)

        assert await reply == "Order A-1 cost $25. Order A-1 is refunded."
        assert [data["text"] for _, data in await activity(chat, "text.completed")][1:] == [await reply]
