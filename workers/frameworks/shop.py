"""The desk's tools, and the rules that stand in for a model."""

import os
import re
from typing import NamedTuple
from uuid import uuid4

MODEL = os.environ.get("RELAY_MODEL")
INSTRUCTIONS = "You answer a shop's customers. Look an order up before you refund it."


async def look_up(order: str) -> str:
    """Find an order by its number, such as A-1."""
    return f"Order {order} cost $25."


async def refund(order: str) -> str:
    """Pay an order back."""
    return f"Order {order} is refunded."


class Call(NamedTuple):
    id: str
    tool: str
    arguments: dict[str, str]


def next_move(message: str, results: list[str]) -> Call | str:
    """What a model might do, given the customer's last message and the tools' results since then."""
    if not (order := re.search(r"[A-Z]-\d+", message)):
        return "Which order is it about? Its number looks like A-1."
    tools = ["look_up", "refund"] if "refund" in message.lower() else ["look_up"]
    if len(results) < len(tools):
        return Call(uuid4().hex, tools[len(results)], {"order": order[0]})
    return " ".join(results)
