"""A program that runs under a pseudo-terminal: typing to it, and waiting for its prompt."""

import asyncio
import os
import re
import sys
import termios
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from .child import ProcessExit, running
from .screen import COLUMNS, ROWS, Screen

# A screen that stays the same for this long is taken to be whole, and not half drawn.
_SETTLE = 0.05
# The kernel silently drops the rest of a line for a program that leaves line editing to it.
_LONGEST_LINE = 4095 if sys.platform == "linux" else 1023
_CHUNK = 64 * 1024
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

Watcher = Callable[[str, float], Awaitable[None]]
"""Gets what is shown, and for how many seconds that has been the same."""


class Untypable(Exception):
    """The program would not get the message as it was written."""


class TerminalProcess:
    """`keyboard` is the worker's end of the terminal, and `line` the program's."""

    def __init__(self, keyboard: int, line: int, ready: re.Pattern[str], most: int) -> None:
        self._keyboard, self._line = keyboard, line
        self._loop = asyncio.get_running_loop()
        self._unsent = bytearray()
        self.screen = Screen(ready, most, self._write)
        self.pid = 0
        self.ending: ProcessExit | None = None

    def type(self, message: str) -> None:
        """As one paste, then Enter. It has no control characters, so no part of it is a key of its own."""
        text = _CONTROLS.sub("", re.sub(r"\r\n?", "\n", message)).rstrip("\n")
        if self.screen.takes_pastes:
            keys = f"\x1b[200~{text}\x1b[201~".encode()
        elif "\n" in text:
            raise Untypable(
                "the message has several lines, and the program takes no paste, so each line would answer whatever "
                "the one before brought up. Send them one at a time."
            )
        else:
            keys = text.replace("\t", " ").encode()
        if len(keys) > _LONGEST_LINE and termios.tcgetattr(self._line)[3] & termios.ICANON:
            raise Untypable(f"the message has {len(keys)} bytes, and the program takes lines of {_LONGEST_LINE}")
        self.screen.mark(text)
        self._write(keys + b"\r")

    def interrupt(self) -> None:
        self.screen.mark("^C")
        self._write(b"\x03")

    async def until_ready(self, watch: Watcher | None = None) -> str | None:
        """What it showed before its prompt, or None if it has ended. Its screen is as it was when this returns."""
        last, since = None, self._loop.time()
        while not self.ending:
            self._read()
            if (shown := self.screen.shown()) != last:
                last, since = shown, self._loop.time()
            elif not self._unsent and (answer := self.screen.answer()) is not None:
                return answer
            still = self._loop.time() - since
            if watch:
                await watch(shown, still)
            await asyncio.sleep(_SETTLE if still < 1 else 4 * _SETTLE)
        return None

    def _read(self) -> bool:
        with suppress(OSError):  # There is nothing to read.
            if chunk := os.read(self._keyboard, _CHUNK):
                self.screen.feed(chunk)
                return True
        return False

    def _write(self, keys: bytes = b"") -> None:
        self._unsent += keys
        with suppress(BlockingIOError):
            del self._unsent[: os.write(self._keyboard, self._unsent)]
        if self._unsent:
            self._loop.add_writer(self._keyboard, self._write)
        else:
            self._loop.remove_writer(self._keyboard)

    async def _await_exit(self, ending: Awaitable[ProcessExit]) -> None:
        exit = await ending
        for _ in range(_CHUNK // 1024):  # All that the kernel can hold. A process out of reach may go on writing.
            self._read()
        self.ending = ProcessExit(exit.code, exit.signal, exit.stderr or self.screen.last_lines())


@asynccontextmanager
async def in_terminal(
    argv: Sequence[str], env: Mapping[str, str], cwd: str | None, grace: float, ready: re.Pattern[str], most: int
) -> AsyncIterator[TerminalProcess]:
    """Leaving the block hangs up, and tells the guard to stop the process. Until then its output is always read."""
    loop = asyncio.get_running_loop()
    async with AsyncExitStack() as cleanup:
        keyboard, line = os.openpty()
        cleanup.callback(os.close, keyboard)
        cleanup.callback(os.close, line)
        os.set_blocking(keyboard, False)
        termios.tcsetwinsize(line, (ROWS, COLUMNS))
        process = TerminalProcess(keyboard, line, ready, most)
        loop.add_reader(keyboard, process._read)
        cleanup.callback(loop.remove_reader, keyboard)
        cleanup.callback(loop.remove_writer, keyboard)
        child = await cleanup.enter_async_context(
            running(argv, env, cwd, b"", grace, threading.Event(), terminal=os.ttyname(line))
        )
        process.pid = child.pid
        cleanup.callback(asyncio.create_task(process._await_exit(child.ending())).cancel)
        yield process
