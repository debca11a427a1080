"""Logs and the feed as server-sent events."""

import asyncio
import json
import socket

import pytest

from relay_actors import Agent, NotFound, Relay, Settings, Worker
from relay_actors.server import create_app
from tests.server.support import PATIENCE, TOKENS, error_of, read_all, read_hanging_up, stream
from tests.support.effects import until
from tests.support.servers import RedisServer


async def connect(http, path, buffer=None):
    """A bare connection, which reads only when it is asked to."""
    raw = socket.socket()
    if buffer:
        raw.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, buffer)
    raw.setblocking(False)
    await asyncio.get_running_loop().sock_connect(raw, (http.base_url.host, http.base_url.port))
    reader, writer = await asyncio.open_connection(sock=raw)
    writer.write(f"GET {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ada-token\r\n\r\n".encode())
    await reader.readuntil(b"\ndata: ")
    return writer


@pytest.mark.parametrize("children", ["false", "true"])
async def test_a_reader_that_hangs_up_after_every_event_has_no_gap_and_no_repeat(app, relay, serve, http, children):
    @app.agent("tree")
    async def tree(ctx, depth: int) -> int:
        await ctx.progress("line one\nline two")
        handles = await asyncio.gather(*(ctx.spawn(tree, 0) for _ in range(2 * depth)))
        return 1 + sum([await handle.result() for handle in handles])

    await serve()
    agent = await relay.spawn(tree, 1, name="root")
    *connections, [last] = await read_hanging_up(http, f"/api/agents/root/stream?children={children}")
    logged = [event.id async for event in agent.events(children=children == "true")]
    assert [frame.data["id"] for [frame] in connections] == logged
    assert last.event == "end"


async def test_the_feed_resumes_on_any_gateway_even_from_before_its_first_event(app, relay, serve, gateway):
    echo = app.register_action("echo", lambda ctx, number: number)
    await serve()
    gateways, path = [await gateway(), await gateway()], "/api/events?type=action.completed"
    async with stream(gateways[0], path) as frames:
        last = await anext(frames)
    await asyncio.gather(*(relay.call(echo, number) for number in range(11)))
    outputs = []
    for turn in range(11):
        async with stream(gateways[turn % 2], path, last_id=last.id) as frames:
            assert (await anext(frames)).event == "start"
            last = await anext(frames)
        outputs.append(last.data["output"])
    assert sorted(outputs) == list(range(11))


async def test_a_reader_is_told_that_its_cursor_has_expired(app, server, namespace, host):
    echo = app.register_action("echo", lambda ctx, number: number)
    async with Relay(server.url, namespace=namespace + "-brief", settings=Settings(feed_retention=0.2)) as brief:
        http, cursor = await host(create_app(brief, tokens=TOKENS)), await brief.cursor()
        async with Worker(app, brief), asyncio.timeout(PATIENCE):
            await brief.call(echo, 1)
            while True:
                async with stream(http, "/api/events", last_id=cursor) as frames:
                    assert (await anext(frames)).event == "start"
                    if (first := await anext(frames)).event == "failure":
                        break
    assert first.data["error"]["code"] == "not_found"
    assert "oldest" in first.data["error"]["message"]


async def test_no_reader_of_lines_cuts_a_frame(relay, http):
    text = "one\u2028two\u2029three\x85four"
    await (await relay.spawn(Agent("ghost"), text, name="a")).release()
    lines = (await http.get("/api/agents/a/stream")).text.splitlines()
    assert next(json.loads(line[6:]) for line in lines if line.startswith("data: "))["input"] == text


async def test_a_refusal_is_short_whatever_the_request_holds(http):
    response = await http.post("/api/actions/x", json={"k" * 1000 + str(number): 0 for number in range(1000)})
    assert (response.status_code, len(response.json()["error"]["issues"])) == (400, 20)
    assert len(response.content) < 8000


async def test_a_stream_that_cannot_start_has_an_error_status(relay, http):
    await relay.spawn(Agent("idle"), name="a")
    assert error_of(await http.get("/api/agents/b/stream")) == (404, "not_found")
    for path in ("/api/agents/a/stream", "/api/events"):
        assert error_of(await http.get(path, headers={"Last-Event-ID": "nonsense"})) == (400, "bad_request")


async def test_a_quiet_stream_has_heartbeats(gateway):
    http = await gateway(heartbeat=0.01)
    async with http.stream("GET", "/api/events") as response:
        assert response.headers["X-Accel-Buffering"] == "no"
        lines = response.aiter_lines()
        assert [await anext(lines) for _ in range(20)].count(": heartbeat") >= 8


async def test_a_reader_that_does_not_read_holds_up_no_one(app, relay, serve, http):
    @app.agent("flood")
    async def flood(ctx) -> None:
        await ctx.receive()
        for _ in range(24):  # Past what the sockets of the stalled reader can hold.
            await ctx.progress("x" * 500_000)

    await serve()
    agent = await relay.spawn(flood, name="a")
    stalled = await connect(http, "/api/agents/a/stream", buffer=4096)
    await agent.send("go")
    assert (await read_all(http, "/api/agents/a/stream"))[-2]["type"] == "agent.exited"
    stalled.transport.abort()


async def test_hundreds_of_readers_that_drop_leave_no_task_and_no_connection(relay, http, server):
    await relay.spawn(Agent("idle"), name="a")
    paths = ["/api/events", "/api/agents/a/stream", "/api/agents/a/stream?children=true", "/api/chat/a"]

    async def wave(count):
        writers = await asyncio.gather(*(connect(http, paths[number % 4]) for number in range(count)))
        held = len(asyncio.all_tasks())
        for number, writer in enumerate(writers):
            writer.transport.abort() if number % 3 else writer.close()
        return held

    def connections():
        return server.client().info("clients")["connected_clients"]

    await http.get("/api/overview")
    tasks, before = len(asyncio.all_tasks()) + 1, connections()  # sse_starlette keeps one to watch for a shutdown.
    for _ in range(3):  # In waves, to fit a small allowance of open files.
        assert await wave(100) > tasks + 100
    await until(lambda: len(asyncio.all_tasks()) <= tasks, "the readers' tasks to end")
    await until(lambda: connections() <= before, "Redis's connections to be as before")


async def test_without_redis_a_request_is_unavailable(tmp_path, host):
    with RedisServer(tmp_path) as server:
        async with Relay(server.url, settings=Settings(unavailable_after=0.5)) as relay:
            http = await host(create_app(relay, tokens=TOKENS))
            server.kill()
            assert error_of(await http.get("/api/agents")) == (503, "unavailable")


async def test_a_stream_that_the_library_breaks_off_ends_with_a_failure(http, monkeypatch):
    async def events(*_):
        raise NotFound("it has expired")
        yield

    monkeypatch.setattr(Relay, "events", events)
    async with stream(http, "/api/events") as frames:
        start, last = [frame async for frame in frames]
    assert (start.event, last.event) == ("start", "failure")
    assert last.data == {"error": {"code": "not_found", "message": "it has expired"}}
