"""The processes of a run, each behind its own proxies, and the faults that strike one of them."""

import asyncio
import json
import os
import re
import signal
from contextlib import suppress
from random import Random

from tests.support.effects import until
from tests.support.proxy import Proxy


class Network:
    """One process's ways to the servers."""

    def __init__(self, servers, cleanup, lease, bandwidth):
        self._lease, self._bandwidth = lease, bandwidth
        self._proxies = [cleanup.enter_context(Proxy(server.port)) for server in servers]
        for proxy in self._proxies:
            proxy.throttle(bandwidth)
        self.ports = {proxy.target_port: proxy.port for proxy in self._proxies}

    async def cut(self, chance):
        await self._all(Proxy.cut)

    async def refuse(self, chance):
        await self._for_a_while(Proxy.refuse, chance)

    async def swallow(self, chance):
        await self._for_a_while(Proxy.swallow, chance)

    async def drop_replies(self, chance):
        """Of scripts that write: the commands that have a caller, a sender, a commit's number or an effect."""
        for marker in (b'"caller"', b'"sender"', b'"number"', b'"effect"', b'"count"'):
            await self._all(lambda proxy, marker=marker: proxy.drop_reply(marker))
            await asyncio.sleep(0.2 * chance)

    async def partition_silently(self, chance):
        await self._partition(Proxy.hold, chance)

    async def partition_by_reset(self, chance):
        await self._partition(Proxy.refuse, chance)

    async def slow_link(self, chance):
        """From 50 kB/s to 1 MB/s, with up to 50 ms each way."""
        await self._all(lambda proxy: proxy.throttle(int(50_000 * 20**chance), latency=0.05 * chance))
        await asyncio.sleep(2 * self._lease)
        await self._all(lambda proxy: proxy.throttle(self._bandwidth))

    async def _partition(self, fault, chance):
        """It outlasts a lease. Half of the time, some of the servers can still be reached."""
        random = Random(chance)
        apart = random.sample(self._proxies, random.randint(1, len(self._proxies))) if chance < 0.5 else self._proxies
        await self._for_a_while(lambda proxy: proxy in apart and fault(proxy), 1.25 + chance)

    async def _for_a_while(self, fault, leases):
        await self._all(fault)
        await asyncio.sleep(leases * self._lease)
        await self._all(Proxy.heal)

    async def _all(self, act):
        await asyncio.to_thread(lambda: [act(proxy) for proxy in self._proxies])


class Post:
    """A place for one worker process, which is filled again whenever that ends."""

    def __init__(self, workers, network, lease, fencing, archive):
        self.network, self._workers, self._lease = network, workers, lease
        self._environment = {
            "CHAOS_PROXIES": json.dumps(list(network.ports.items())),
            "RELAY_ARCHIVE": archive,
            "CHAOS_FENCING": "on" if fencing else "off",
        }
        self.troubles = []

    async def fill(self):
        for _ in range(3):
            self.worker = self._workers.launch(env=self._environment, lease=self._lease, drain=1, linger=0.3)
            try:
                return await self.worker.ready()
            except AssertionError:
                self.troubles.append(f"the worker {self.worker.pid} did not start")
                self.worker.kill()
        raise RuntimeError(f"no worker starts:\n{self.worker.log}")

    async def sigkill(self, chance):
        self.note_if_dead()
        self.worker.kill()
        await self.fill()

    async def sigkill_in_a_move(self, chance):
        """The worker kills itself once it has written a segment: see worker.py. It may get none to move."""
        self.note_if_dead()
        with suppress(ProcessLookupError):
            os.kill(self.worker.pid, signal.SIGUSR2)
        with suppress(AssertionError):
            await until(lambda: not self.worker.alive, timeout=4 * self._lease, every=0.05)
        missed = self.worker.alive
        self.worker.kill()
        await self.fill()
        return "missed" if missed else None

    async def sigterm(self, chance):
        try:
            if not self.worker.alive:
                self.note_if_dead()
            elif code := await self.worker.drain():
                self.troubles.append(f"the worker {self.worker.pid} ended with code {code} on SIGTERM")
        except AssertionError:
            self.troubles.append(f"the worker {self.worker.pid} did not end on SIGTERM")
        self.worker.kill()
        await self.fill()

    async def short_sigstop(self, chance):
        self.worker.pause()
        await asyncio.sleep(self._lease * chance)
        self.worker.resume()

    async def long_sigstop(self, chance):
        """It wakes only once its work has been taken from it, and goes on as if it were still the owner."""
        self.worker.pause()
        before = self._takeovers()
        with suppress(AssertionError):  # Other faults can keep every other worker from reaping.
            await until(lambda: self._takeovers() > before, timeout=4 * self._lease, every=0.1)
        await asyncio.sleep(0.1 + 0.5 * chance)
        self.worker.resume()

    def note_if_dead(self):
        if not self.worker.alive:
            code, last = self.worker.process.exitcode, self.worker.log.splitlines()[-3:]
            how = f"of {signal.Signals(-code).name}" if code < 0 else f"with code {code}"
            self.troubles.append(f"the worker {self.worker.pid} died by itself, {how}; its log ends {last}")

    def _takeovers(self):
        pattern = re.compile(rf"-{self.worker.pid}-\w+ stopped renewing its lease")
        return sum(len(pattern.findall(worker.log)) for worker in self._workers.started if worker.alive)
