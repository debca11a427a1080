"""A gateway on a real Redis, and a page of headless Chromium that is signed in to it.

Starting the browser is slow, so it is shared, and with it the event loop.
"""

import os
import shutil
from contextlib import AsyncExitStack

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from relay_actors import Relay, Worker
from tests.console.support import Console

# The headless shell is the same engine without the browser's own interface, which is built anew for each test's window.
_BROWSERS = ["chromium-headless-shell", "chromium", "chromium-browser"]
_NO_BACKGROUND_CONNECTIONS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_PATIENCE_MS = 30_000

expect.set_options(timeout=_PATIENCE_MS)


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def browser():
    program = os.environ.get("RELAY_TEST_BROWSER") or next(filter(None, map(shutil.which, _BROWSERS)), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH, or RELAY_TEST_BROWSER")
    async with async_playwright() as playwright:
        # Chromium refuses to run as root with its sandbox on.
        browser = await playwright.chromium.launch(
            executable_path=program, args=_NO_BACKGROUND_CONNECTIONS, chromium_sandbox=os.geteuid() != 0
        )
        async with browser:
            yield browser


@pytest_asyncio.fixture(loop_scope="session")
async def relay(server, namespace):
    async with Relay(server.url, namespace=namespace) as relay:
        yield relay


@pytest_asyncio.fixture(loop_scope="session")
async def serve(app, relay):
    async with AsyncExitStack() as running:
        yield lambda app=app: running.enter_async_context(Worker(app, relay, drain=0))


@pytest_asyncio.fixture(loop_scope="session")
async def console(browser, relay):
    """Every test also fails on an uncaught exception, a breach of the page's policy, or a request to elsewhere."""
    async with await browser.new_context() as context:
        context.set_default_timeout(_PATIENCE_MS)
        console = Console(await context.new_page(), relay)
        await console.start_gateway()
        yield console
    await console.stop_gateway()
    assert console.faults == []


@pytest.fixture
def page(console):
    return console.page
