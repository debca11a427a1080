"""What the agents that chat, and those who watch them, agree on."""

from collections.abc import Iterable
from typing import Any

import msgspec

from relay_actors import Message, Wait

STOPPED = {"error": "the turn was stopped", "code": "stopped"}
"""The reply of a turn that a stop or a later message ended."""


def is_an_agents_reply(message: Message[Any], to: str) -> bool:
    """Two chats that answered these would go on for ever."""
    return message.sender.type == "agent" and message.thread is not None and to not in message.mentions


def needs_a_message(waiting_on: Iterable[Wait]) -> bool:
    """Whether the agent has nothing in hand. A timer beside the wait is only its timeout."""
    waits = {wait.type for wait in waiting_on}
    return "message" in waits and waits <= {"message", "timer"}


def json_text(data: Any) -> msgspec.Raw:
    """JSON data as text, which a payload's type reads with every digit of the numbers that are `Raw` in it."""
    return msgspec.Raw(msgspec.json.encode(data))
