"""The pytest plugin of `relay_actors.testing`: one fixture, `relay_testbed`.

pytest loads it in every project that has relay-actors installed. So it stands outside that package, imports it only
when a test asks for the fixture, and does nothing for any other test.
"""

import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack
from functools import wraps
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from relay_actors.testing import Testbed

_CLOSE = pytest.StashKey[Callable[[], None]]()


@pytest.fixture
def relay_testbed(request: pytest.FixtureRequest) -> Iterator[Callable[..., Awaitable["Testbed"]]]:
    """`bed = await relay_testbed(app, ...)` opens a `Testbed` with those arguments, until the test ends."""
    import asyncio

    from relay_actors.testing import Testbed

    opened, test = AsyncExitStack(), request.node.obj

    async def open_testbed(*args: Any, **options: Any) -> Testbed:
        loop = asyncio.get_running_loop()
        request.node.stash[_CLOSE] = lambda: None if loop.is_closed() else loop.run_until_complete(opened.aclose())
        return await opened.enter_async_context(Testbed(*args, **options))

    # An async fixture would belong to one async plugin, and to a loop that need not be the test's. The test's own
    # coroutine is on the right loop under any plugin, so that is where its testbeds are closed.
    @wraps(test)
    async def test_then_close(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        try:
            return await test(*args, **kwargs)
        finally:
            await opened.aclose()

    if inspect.iscoroutinefunction(test):
        request.node.obj = test_then_close
    yield open_testbed
    request.node.obj = test


def pytest_runtest_teardown(item: pytest.Item) -> None:
    """If a fixture opened a testbed and the test never ran, close it now: the loop may go with that fixture."""
    if close := item.stash.get(_CLOSE, None):
        del item.stash[_CLOSE]
        close()
