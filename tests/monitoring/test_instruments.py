import asyncio
from contextlib import contextmanager

import pytest

from relay_actors import ActionDenied, Instrument, Relay, Worker, current_work


class Recorder(Instrument):
    def __init__(self, headers=None):
        self._headers, self.ended = headers, asyncio.Queue()

    def sending(self, work):
        return self._headers

    @contextmanager
    def running(self, work):
        yield
        self.ended.put_nowait(work)


@pytest.fixture
def echo(app):
    @app.action("headers")
    def echo(ctx) -> dict[str, str]:
        return dict(current_work().headers)

    return echo


async def test_the_headers_of_all_instruments_reach_the_handler_until_they_are_uninstalled(relay, serve, echo):
    await serve()
    with Recorder({"tenant": "acme"}), Recorder({"région": "é"}):
        assert await relay.call(echo) == {"tenant": "acme", "région": "é"}
    assert await relay.call(echo) == {}
    assert current_work() is None


@pytest.mark.parametrize("bad", [{"count": 1}, {"big": "x" * 20_000}, "text"], ids=["number", "size", "no-mapping"])
async def test_bad_headers_are_logged_and_left_out(app, echo, bad, caplog):
    async with Relay("memory://") as relay, Worker(app, relay):
        with Recorder({"tenant": "acme"}), Recorder(bad):
            assert await relay.call(echo) == {"tenant": "acme"}
    assert "goes without its headers" in caplog.text


async def test_an_instrument_that_raises_changes_no_outcome(relay, serve, echo, caplog):
    class BrokenAtStart(Instrument):
        def running(self, work):
            raise OSError

    class BrokenAtEnd(Instrument):
        @contextmanager
        def running(self, work):
            yield
            raise OSError

    await serve()
    with Recorder() as recorder, BrokenAtStart(), BrokenAtEnd():
        assert await relay.call(echo) == {}
    assert recorder.ended.get_nowait().outcome == "completed"
    assert caplog.text.count("failed on the action 'headers'") == 2


async def test_work_tells_how_it_ended(app, relay, serve):
    began = asyncio.Event()

    @app.action("guarded", policy=lambda ctx, input: "no")
    async def guarded(ctx) -> None:
        pass

    @app.action("endless")
    async def endless(ctx) -> None:
        began.set()
        await asyncio.Future()

    @app.agent("patient")
    async def patient(ctx) -> None:
        await ctx.receive()
        raise KeyError("lost")

    await serve(linger=0)
    with Recorder() as recorder:
        with pytest.raises(ActionDenied):
            await relay.call(guarded)
        assert (await recorder.ended.get()).outcome == "denied"

        call = await relay.invoke(endless)
        await began.wait()
        await call.cancel()
        work = await recorder.ended.get()
        assert (work.id, work.outcome) == (call.id, "interrupted")

        agent = await relay.spawn(patient)
        assert (await recorder.ended.get()).outcome == "suspended"
        await agent.send("go")
        work = await recorder.ended.get()
        assert (work.agent, work.outcome, work.error_type) == (agent.name, "failed", "KeyError")


async def test_headers_are_stored_only_when_an_instrument_gives_some(app, server, namespace, echo):
    def on_the_feed():
        return ["headers" in fields[::2] for _, fields in server.ask("XRANGE", f"{namespace}:{{0}}:feed", "-", "+")]

    async with Relay(server.url, namespace=namespace) as relay, Worker(app, relay):
        await relay.call(echo)
        with Recorder():
            await relay.call(echo)
        with Recorder({"tenant": "acme"}):
            await relay.call(echo)
    assert on_the_feed() == [False] * 4 + [True] * 2
