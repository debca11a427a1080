import asyncio
import json
import uuid
from contextlib import AsyncExitStack
from urllib.parse import quote

from playwright.async_api import expect
from starlette.applications import Starlette
from starlette.routing import Mount

from relay_actors.llm import Text
from relay_actors.llm.adapters import CallPiece, Finish
from relay_actors.server import Access, create_app
from relay_actors.server.hosting import hosting, listen

TOKEN, READ_ONLY_TOKEN, ACME_TOKEN = "a+token&that/may=write", "a-token-that-may-read", "a-token-of-one-tenant"


class Console:
    """The gateway is mounted under a prefix, so that an absolute address in the console fails every test."""

    def __init__(self, page, relay):
        self.page, self.faults = page, []
        self._relay, self._port, self._running = relay, 0, AsyncExitStack()
        self._watch(page)

    def _watch(self, page):
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("console", lambda line: "Content Security Policy" in line.text and self.faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(self.url) or self.faults.append(request.url))

    @property
    def url(self):
        return f"http://127.0.0.1:{self._port}/ops/"

    async def start_gateway(self):
        others = {READ_ONLY_TOKEN: Access("guest", read_only=True), ACME_TOKEN: Access("ada", tenant="acme")}
        gateway = create_app(self._relay, tokens={TOKEN: "ops", **others})
        listener = self._running.enter_context(listen("127.0.0.1", self._port))
        self._port = listener.getsockname()[1]
        await self._running.enter_async_context(hosting(Starlette(routes=[Mount("/ops", gateway)]), listener))

    async def stop_gateway(self):
        await self._running.aclose()

    async def open(self, section="", name=None, *, token=TOKEN):
        if self.page.url == "about:blank":
            await self.page.goto(f"{self.url}#token={token}")
            await self.page.get_by_role("navigation", name="Pages").wait_for()
        await self.page.goto(f"{self.url}#/{section}" + (f"/{quote(name, safe='')}" if name else ""))

    async def second_tab(self):
        """At the same address as the first."""
        page = await self.page.context.new_page()
        self._watch(page)
        await page.goto(f"{self.url}#token={TOKEN}")
        await page.get_by_role("navigation", name="Pages").wait_for()
        await page.goto(self.page.url)
        return page

    async def say(self, message, page=None):
        box = (page or self.page).get_by_role("textbox", name="Message")
        await box.fill(message)
        await box.press("Enter")

    async def confirm(self, button, confirmation=None):
        await self.page.get_by_role("button", name=button).click()
        await self.page.get_by_role("dialog").get_by_role("button", name=confirmation or button).click()

    async def tab_to(self, locator):
        await locator.wait_for()
        for _ in range(30):
            await self.page.keyboard.press("Tab")
            if await locator.evaluate("element => element === document.activeElement"):
                return
        raise AssertionError(f"Tab does not reach {locator}")


async def middle_of(button):
    """Where to aim, once it takes clicks."""
    await expect(button).to_be_enabled()
    box = await button.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


async def set_hidden(page, hidden):
    """A headless browser has every tab in view."""
    script = """hidden => {
        Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    await page.evaluate(script, hidden)


async def refresh(page):
    """Has the page read again now, as it does when it comes back into view."""
    await page.evaluate('document.dispatchEvent(new Event("visibilitychange"))')


class Puppet:
    """A model that streams what the test gives it, when it gives it."""

    model, prefill = "puppet", False

    def __init__(self):
        self._chunks = asyncio.Queue()

    def write(self, text):
        self._chunks.put_nowait(Text(text))

    def finish(self, *calls):
        for index, (name, arguments) in enumerate(calls):
            self._chunks.put_nowait(CallPiece(index, json.dumps(arguments), uuid.uuid4().hex, name))
        self._chunks.put_nowait(Finish("stop"))

    def break_off(self, error):
        self._chunks.put_nowait(error)

    async def stream(self, request):
        chunk = None
        while not isinstance(chunk, Finish):
            if isinstance(chunk := await self._chunks.get(), Exception):
                raise chunk
            yield chunk
