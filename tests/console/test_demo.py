"""The app of `scripts/demo --console`."""

import pytest

from workers import console_demo
from workers.console_demo.assistant import chat
from workers.console_demo.orders import shop

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_the_demo_asks_questions_and_its_scripted_chat_follows_what_it_is_told(relay, serve):
    await serve(console_demo.app)
    before = await relay.cursor()
    await relay.spawn(shop, 1)
    agent = await relay.spawn(chat, None)
    assert "failed" in await agent.request("Make one fail", 60)

    asked = await relay.once("question.asked", 60, after=before)
    assert asked.kind == "order"
