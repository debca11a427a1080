"""Links that are slow and alive, loops that are blocked, and values that are too long for the server."""

import asyncio
import socket
import sys
import time
from contextlib import asynccontextmanager, suppress

import pytest

from relay_actors import Action, ActionFailed, LimitExceeded, Relay, Settings
from tests.faults.support import PATIENCE, with_settings

BLOCK = 16 * 1024


@asynccontextmanager
async def slow_link(port, buffer):
    """Gives a URL by which a megabyte takes over 0.6 s each way. `buffer` is how much it takes before passing it on."""
    carriers = []

    async def carry(reader, writer):
        with suppress(OSError):
            while data := await reader.read(BLOCK):
                writer.write(data)
                await asyncio.sleep(0.01 * len(data) / BLOCK)
        writer.close()

    async def serve(from_client, client):
        from_server, server = await asyncio.open_connection("127.0.0.1", port)
        carriers.extend(map(asyncio.create_task, (carry(from_client, server), carry(from_server, client))))

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, BLOCK)
    proxy = await asyncio.start_server(serve, sock=listener, limit=buffer)
    try:
        yield f"redis://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        proxy.close()
        await asyncio.gather(*carriers)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells how much the kernel has yet to send")
async def test_a_slow_request_and_a_slow_reply_are_no_outage(server, app, serve, namespace, logged):
    echo, text = app.register_action("echo", lambda ctx, input: input), "x" * 1_500_000
    await serve()
    async with (
        slow_link(server.port, BLOCK) as url,
        Relay(url, namespace=namespace, settings=Settings(reply_timeout=0.5)) as far,
    ):
        assert await far.call(echo, text, timeout=PATIENCE) == text
    assert not logged("Lost")


async def test_a_request_gets_through_a_tunnel_that_hides_its_progress(server, namespace):
    async with (
        slow_link(server.port, 1 << 24) as url,
        Relay(url, namespace=namespace, settings=Settings(reply_timeout=0.4)) as far,
    ):
        call = await far.invoke(Action("anything"), "x" * 1_000_000)
    assert [server.ask("XLEN", key) for key in server.ask("KEYS", f"{namespace}:*mailbox:anything")] == [1], call


@with_settings(reply_timeout=0.3)
async def test_a_blocked_loop_is_no_silence_of_redis(relay, logged):
    await relay.send("#news", 0)
    sending = asyncio.ensure_future(relay.send("#news", 1))
    for _ in range(4):  # One of these turns has the request under way.
        await asyncio.sleep(0)
        time.sleep(0.31)  # noqa: ASYNC251
    await sending
    assert not logged()


async def test_a_value_that_the_server_would_hang_up_on_is_refused(start_server):
    async with Relay(start_server("--proto-max-bulk-len", "2mb").url) as relay:
        with pytest.raises(LimitExceeded, match="proto-max-bulk-len"):
            await relay.invoke(Action("anything"), "x" * 3_000_000)
        assert (await relay.invoke(Action("anything"), "x" * 1_500_000)).created


HUGE = {name: sys.maxsize for name in Settings.__dataclass_fields__ if name.startswith("max_")}


@with_settings(**HUGE)
async def test_the_largest_limits_work(app, relay, serve):
    @app.action("charge", retries=1, backoff=0.01)
    async def charge(ctx, cents: list[int]) -> None:
        raise ValueError("card declined")

    await serve()
    with pytest.raises(ActionFailed, match="card declined"):
        await relay.call(charge, [500], timeout=20)
    await relay.send("#news", "hello")
    assert [letter.name for letter in await relay.dead_letters()] == ["charge"]
