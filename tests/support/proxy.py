"""A TCP proxy between two loopback ports that misbehaves on request. It has its own thread; call it from any."""

import asyncio
import threading
from contextlib import suppress
from dataclasses import dataclass, field


@dataclass(eq=False)
class _Pipe:
    client: asyncio.StreamWriter
    server: asyncio.StreamWriter
    swallowing: bool
    loss: "_Loss | None" = None

    def cut(self):
        self.client.transport.abort()
        self.server.transport.abort()


@dataclass(eq=False)
class _Loss:
    markers: tuple[bytes, ...]
    skip: int
    then_refuse: bool
    happened: threading.Event = field(default_factory=threading.Event)


class Proxy:
    """A context manager. Clients connect to `url`, and reach the server at `target_port`."""

    def __init__(self, target_port):
        self.target_port = target_port
        self.port = None
        self._pipes = set()
        self._losses = []
        self._swallowing = self._refusing = False
        self._bandwidth, self._latency = None, 0

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}"

    @property
    def connections(self):
        return len(self._pipes)

    def cut(self):
        """Resets every open connection. New ones work."""
        self._call(self._cut)

    def refuse(self):
        """Resets every open connection, and every new one until `heal`."""
        self._refusing = True
        self.cut()

    def swallow(self, new_connections=True):
        """Open connections stay open and carry nothing, for good; so do those made before `heal`."""

        def start():
            self._swallowing = new_connections
            for pipe in self._pipes:
                pipe.swallowing = True

        self._call(start)

    def hold(self):
        """Nothing passes until `heal`, and then all of it does, late: as when a route is lost and TCP sends again."""
        self._call(self._passable.clear)

    def throttle(self, bandwidth, latency=0):
        """Each connection carries `bandwidth` bytes a second each way, or any number for None. `heal` leaves this."""
        self._bandwidth, self._latency = bandwidth, latency

    def heal(self):
        self._swallowing = self._refusing = False
        self._call(self._passable.set)

    def drop_reply(self, *markers, skip=0, then_refuse=False):
        """After `skip` requests that hold any of these bytes (or any requests), one more reaches the server, and its
        connection is reset in place of the reply. Gives a `threading.Event` that is set once that has happened."""
        loss = _Loss(markers or (b"",), skip, then_refuse)
        self._call(lambda: self._losses.append(loss))
        return loss.happened

    def _cut(self):
        for pipe in self._pipes:
            pipe.cut()

    def _call(self, function):
        async def call():
            function()

        asyncio.run_coroutine_threadsafe(call(), self._loop).result()

    async def _relay(self, from_client, client):
        try:
            if self._refusing:
                raise ConnectionRefusedError
            from_server, server = await asyncio.open_connection("127.0.0.1", self.target_port)
        except OSError:
            client.transport.abort()
            return
        pipe = _Pipe(client, server, self._swallowing)
        self._pipes.add(pipe)
        try:
            if not self._refusing:
                await asyncio.gather(self._carry_requests(pipe, from_client), self._carry_replies(pipe, from_server))
        except asyncio.CancelledError:
            pass  # The proxy is closing; asyncio would log a handler that ends cancelled.
        finally:
            pipe.cut()
            self._pipes.discard(pipe)

    async def _carry_requests(self, pipe, reader):
        with suppress(OSError):
            while data := await reader.read(1 << 20):
                if pipe.swallowing:
                    continue
                pipe.loss = pipe.loss or self._loss_for(data)
                await self._pass_on(data, pipe.server)
        await self._passable.wait()
        pipe.server.close()

    async def _pass_on(self, data, writer):
        if self._latency:
            await asyncio.sleep(self._latency)
        while data:
            await self._passable.wait()
            size = len(data)
            if bandwidth := self._bandwidth:
                size = min(size, max(1, bandwidth // 50))
                await asyncio.sleep(size / bandwidth)
            if writer.is_closing():
                raise ConnectionResetError
            writer.write(data[:size])
            await writer.drain()
            data = data[size:]

    def _loss_for(self, request):
        for loss in self._losses:
            if any(marker in request for marker in loss.markers):
                loss.skip -= 1
                if loss.skip < 0:
                    self._losses.remove(loss)
                    return loss
        return None

    async def _carry_replies(self, pipe, reader):
        with suppress(OSError):
            while data := await reader.read(1 << 20):
                if pipe.loss:
                    break
                if not pipe.swallowing:
                    await self._pass_on(data, pipe.client)
        if pipe.loss:
            pipe.cut()
            if pipe.loss.then_refuse:
                self._refusing = True
                self._cut()
            pipe.loss.happened.set()
        elif not pipe.swallowing:
            await self._passable.wait()
            pipe.client.close()

    async def _serve(self, ready):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        self._passable = asyncio.Event()
        self._passable.set()
        listener = await asyncio.start_server(self._relay, "127.0.0.1", 0)
        self.port = listener.sockets[0].getsockname()[1]
        ready.set()
        await self._stop.wait()
        listener.close()
        self._cut()

    def __enter__(self):
        ready = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(ready)), name="proxy", daemon=True)
        self._thread.start()
        if not ready.wait(30):
            raise RuntimeError("the proxy did not start")
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
