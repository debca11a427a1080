"""Follows the chat models that a step calls, however deep in its code, through LangChain's callbacks.

A plain `def` node calls them from its thread, so each request has a task on the worker's loop, and is told what comes.
"""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.callbacks import AsyncCallbackHandler, BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import LLMResult

from relay_actors import UnknownCost, Usage

from ..frameworks.requests import LiveRequest, RunningStep
from .models import CAPS

log = logging.getLogger("relay_actors")


@dataclass
class _Request:
    """`news` has the chunks of its reply, and last its result or its error."""

    admitted: Future[None] = field(default_factory=Future)
    news: asyncio.Queue[BaseMessage | LLMResult | BaseException] = field(default_factory=asyncio.Queue)


class _Watcher(BaseCallbackHandler):
    run_inline = raise_error = True

    def __init__(self, step: RunningStep) -> None:
        self._step, self._context, self._thread = step, copy_context(), threading.get_ident()
        self.loop, self._task = asyncio.get_running_loop(), asyncio.current_task()
        self.requests: dict[UUID, _Request] = {}
        self.tasks: list[asyncio.Task[None]] = []

    def on_chat_model_start(self, serialized: Any, messages: Any, *, run_id: UUID, **about: Any) -> None:
        request = self.requests[run_id] = _Request()
        self._on_loop(lambda: self.tasks.append(asyncio.create_task(self._follow(request, messages, about))))
        if threading.get_ident() != self._thread:
            request.admitted.result()

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, run_id: UUID, **_: Any) -> None:
        self._tell(run_id, getattr(chunk, "message", None) or AIMessage(token))

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        self._tell(run_id, response)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self._tell(run_id, error)

    def _tell(self, run_id: UUID, news: BaseMessage | LLMResult | BaseException) -> None:
        if request := self.requests.get(run_id):
            self._on_loop(lambda: request.news.put_nowait(news))

    def _on_loop(self, callback: Callable[[], None]) -> None:
        self.loop.call_soon_threadsafe(callback, context=self._context.copy())

    async def _follow(self, request: _Request, messages: list[list[BaseMessage]], about: dict[str, Any]) -> None:
        options, metadata = about.get("invocation_params") or {}, about.get("metadata") or {}
        model = metadata.get("ls_model_name") or options.get("model") or options.get("_type") or "model"
        cap = next(filter(None, map(options.get, CAPS)), metadata.get("ls_max_tokens"))
        prompt = [[each.content, getattr(each, "tool_calls", ())] for each in messages[0]], options.get("tools")
        news: object = None
        try:
            async with self._step.request(model, prompt, cap=cap) as live:
                request.admitted.set_result(None)
                while isinstance(news := await request.news.get(), BaseMessage):
                    if "nostream" not in (about.get("tags") or ()):
                        _show(live, news)
                if isinstance(news, BaseException):
                    if self._task and self._task.cancelling():  # As a failure, readers would drop its text.
                        raise asyncio.CancelledError
                    raise _Failed(str(news) or type(news).__name__)
                self._note(live, news)
                live.text = "" if "nostream" in (about.get("tags") or ()) else live.text
        except _Failed:
            pass  # The node has the error itself.
        except Exception as error:
            if not request.admitted.done():
                request.admitted.set_exception(error)
            raise
        finally:
            request.admitted.cancel()

    def _note(self, live: LiveRequest, result: LLMResult) -> None:
        message = getattr(result.generations[0][0], "message", None)
        live.text = str(message.text) if message else ""
        if used := getattr(message, "usage_metadata", None):
            live.meter.report(_usage_of(used))
            return
        lack = f"{live.meter.model} reported no usage: give the model stream_usage=True, or the agent stream=False"
        if self._step.ctx.budget:
            raise UnknownCost(f"{lack}, or its budget would count nothing")
        log.warning(lack)


class _StreamWatcher(_Watcher):
    """LangChain streams a request if one of its handlers has these two methods."""

    def tap_output_aiter(self, run_id: UUID, output: AsyncIterator[Any]) -> AsyncIterator[Any]:
        return output

    def tap_output_iter(self, run_id: UUID, output: Iterator[Any]) -> Iterator[Any]:
        return output


class _Gate(AsyncCallbackHandler):
    """Holds a request on the worker's loop back until the budgets have room for it. One in a thread just blocks."""

    raise_error = True

    def __init__(self, watcher: _Watcher) -> None:
        self._watcher = watcher

    @property
    def ignore_llm(self) -> bool:
        return True

    ignore_chain = ignore_agent = ignore_retriever = ignore_custom_event = ignore_llm

    async def on_chat_model_start(self, serialized: Any, messages: Any, *, run_id: UUID, **_: Any) -> None:
        # A blocking call in an async node comes here on another loop, and holds up the very one that would let it go.
        if asyncio.get_running_loop() is self._watcher.loop:
            await asyncio.shield(asyncio.wrap_future(self._watcher.requests[run_id].admitted))


class _Failed(Exception):
    pass


@asynccontextmanager
async def watching(step: RunningStep, stream: bool) -> AsyncIterator[list[BaseCallbackHandler]]:
    """Gives the handlers to run the step's code with."""
    watcher = (_StreamWatcher if stream and step.speaks else _Watcher)(step)
    is_cancelled = False
    try:
        yield [watcher, _Gate(watcher)]
    except asyncio.CancelledError:
        is_cancelled = True
        raise
    finally:
        for run_id in watcher.requests:
            watcher.on_llm_error(_Failed("the node did not wait for it"), run_id=run_id)
        await asyncio.sleep(0)
        for task in watcher.tasks if is_cancelled else ():
            task.cancel()
        for outcome in await asyncio.gather(*watcher.tasks, return_exceptions=True):
            if isinstance(outcome, Exception) and not is_cancelled:
                raise outcome


def _show(live: LiveRequest, chunk: BaseMessage) -> None:
    live.delta(str(chunk.text))
    for block in chunk.content_blocks:
        if block["type"] == "reasoning":
            live.delta(block.get("reasoning", ""), "reasoning.delta")


def _usage_of(used: Any) -> Usage:
    def count(details: str, name: str) -> int:
        """A tier of service goes before the name, as in `flex_cache_read`."""
        return sum(tokens or 0 for key, tokens in used.get(details, {}).items() if key.endswith(name))

    return Usage(
        input_tokens=used["input_tokens"],
        output_tokens=used["output_tokens"],
        cached_tokens=count("input_token_details", "cache_read"),
        cache_write_tokens=count("input_token_details", "cache_creation"),
        reasoning_tokens=count("output_token_details", "reasoning"),
    )
