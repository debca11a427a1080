"""Chooses which of very many tools a turn is offered."""

import asyncio
import re
from collections.abc import Sequence

from relay_actors.llm.history import transcript
from relay_actors.llm.messages import Message
from relay_actors.llm.prompts import fill
from relay_actors.llm.replies.model import Model
from relay_actors.llm.tools.tool import Tool

_GROUP = 200  # Names and one line each: a few thousand tokens.
_RECENT_MESSAGES = 8


async def select(id: str, model: Model, messages: Sequence[Message], everything: Sequence[Tool]) -> Sequence[Tool]:
    """The user's selector goes first. While too many are left, the model chooses from groups of them."""
    settings, tools = model.settings, everything
    if settings.selector:
        tools = await settings.selector(messages, tools)
    limit, stage = settings.max_tools, 0
    while limit is not None and len(tools) > limit:
        size, stage = max(_GROUP, 2 * limit), stage + 1
        asked = [
            asyncio.ensure_future(_choose(f"{id}.{stage}.{at}", model, messages, tools[at : at + size], limit))
            for at in range(0, len(tools), size)
        ]
        try:
            tools = [tool for chosen in await asyncio.gather(*asked) for tool in chosen]
        finally:
            for request in asked:
                request.cancel()
    if tools is not everything:
        await model.emit("tools.selected", id, names=[tool.name for tool in tools])
    return tools


async def _choose(id: str, model: Model, messages: Sequence[Message], tools: Sequence[Tool], limit: int) -> list[Tool]:
    listing = "\n".join(f"{tool.name}: {' '.join(tool.description.split())[:120]}" for tool in tools)
    recent = transcript(messages[-_RECENT_MESSAGES:])
    prompt = fill(model.settings.prompts.select, tools=listing, transcript=recent, limit=limit)
    by_name = {tool.name: tool for tool in tools}
    # Names are picked out of whatever form the answer takes, so there is nothing for the model to get wrong.
    named = dict.fromkeys(re.findall(r"[\w-]+", await model.answer(id, "selection", prompt)))
    return [by_name[name] for name in named if name in by_name][:limit]
