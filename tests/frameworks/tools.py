"""The tools that every framework's agent has in these tests. Each notes its calls outside Redis."""

import sys
from pathlib import Path

from tests.support.effects import outside

MCP_COMMAND = {"command": sys.executable, "args": [str(Path(__file__).with_name("mcp_server.py"))]}


async def look(city: str) -> str:
    """The weather in a city. That of a slow one comes once the test opens the gate of its name."""
    outside().record("began", city)
    if city.startswith("slow"):
        await outside().pass_through(city)
    outside().record("ended", city)
    return f"cold in {city}"


def add(a: int, b: int) -> int:
    """A plain function."""
    outside().record("added", [a, b])
    return a + b


async def refund(order: str) -> str:
    """Needs approval."""
    outside().record("refunded", order)
    return f"refunded {order}"
