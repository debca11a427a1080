"""A listener in the calling process, whose handler is free to block."""

import inspect
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, Self

from ...model.app.signatures import accepts
from ...model.errors import Unavailable
from ..feed import Subscription
from ..relay import Relay
from .bridge import Bridge
from .connection import Errands, run_errand


class BlockingSubscription:
    """What `BlockingRelay.add_listener` gives. It is also a context manager."""

    def __init__(self, bridge: Bridge[Relay], predicate: Any, handler: Callable[[Any], object]) -> None:
        if not accepts(handler, 1) or inspect.iscoroutinefunction(handler):
            raise TypeError(f"a BlockingRelay's listener must be a plain function of (event), got {handler!r}")
        # Its thread holds this object, which holds the connection open even if the caller keeps nothing.
        self._bridge, self._connection = bridge, bridge.connections.current()
        self._handler = handler
        self._errands: Errands = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name=f"relay-actors listener {predicate!r}", daemon=True)
        self._twin = bridge.run(lambda relay: self._subscribe(relay, predicate))
        self._thread.start()

    def close(self) -> None:
        """Stop listening, and wait for a handler that is running. In a forked child it does nothing."""
        if self._connection.inherited:
            return
        with suppress(Unavailable):  # Closing the relay has closed this too.
            self._connection.run(lambda _: self._twin.close())
        if self._thread is not threading.current_thread():
            self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _subscribe(self, relay: Relay, predicate: Any) -> Subscription:
        twin: Subscription = await relay.add_listener(predicate, self._hand_over)
        twin._task.add_done_callback(lambda _: self._errands.put(None))
        return twin

    async def _hand_over(self, event: Any) -> None:
        await run_errand(self._errands, lambda: self._handle(event))

    def _handle(self, event: Any) -> None:
        try:
            self._handler(event)
        except (StopIteration, SystemExit) as error:  # A future cannot carry the one, and the other ends the thread.
            raise RuntimeError(f"the handler raised {type(error).__name__}") from error

    def _work(self) -> None:
        while errand := self._errands.get():
            errand()
