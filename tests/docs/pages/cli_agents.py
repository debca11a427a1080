import sys
from pathlib import Path

from relay_actors import Relay, Worker


async def walk(page):
    page.stand_in("claude", [sys.executable, "-I", Path(__file__).with_name("_claude.py")])
    assert await page.run("class Review") == "90 ['A typo']\n"
    async with Relay() as relay, Worker(page["app"], relay):
        page.give(relay=relay)
        assert await page.run("chat=True") == "It runs agents.\n"
