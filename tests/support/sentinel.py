"""A primary, its replica and real Sentinels on loopback. The methods block."""

from contextlib import ExitStack

import redis

from tests.support.servers import RedisServer, wait_until

SERVICE = "relay"


class Sentinel(RedisServer):
    def __init__(self, directory, primary, quorum, down_after, password):
        super().__init__(directory, password=password)
        self._lines = [
            f"sentinel monitor {SERVICE} 127.0.0.1 {primary.port} {quorum}",
            f"sentinel down-after-milliseconds {SERVICE} {int(down_after * 1000)}",
            f"sentinel failover-timeout {SERVICE} 5000",
            *([f"sentinel auth-pass {SERVICE} {primary.password}"] if primary.password else []),
            *([f"requirepass {password}"] if password else []),
        ]

    def arguments(self):
        configuration = self.directory / "sentinel.conf"
        if not configuration.exists():
            configuration.write_text("\n".join(self._lines) + "\n")
        return [str(configuration), "--sentinel", "--port", str(self.port), "--bind", "127.0.0.1"]

    def is_ready(self, log):
        return "+monitor" in log

    def primary_port(self):
        return int(self.ask("SENTINEL", "GET-MASTER-ADDR-BY-NAME", SERVICE)[1])


class SentinelGroup:
    """A context manager. `options` and `password` go to the two servers."""

    def __init__(self, directory, *options, sentinels=3, down_after=2.0, password=None, sentinel_password=None):
        self._directory, self._options, self._count, self._down_after = directory, options, sentinels, down_after
        self._password, self._sentinel_password = password, sentinel_password
        self.servers, self.sentinels = [], []

    @property
    def url(self):
        hosts = ",".join(f"127.0.0.1:{sentinel.port}" for sentinel in self.sentinels)
        credentials = f":{self._password}@" if self._password else ""
        query = f"?sentinel_password={self._sentinel_password}" if self._sentinel_password else ""
        return f"redis+sentinel://{credentials}{hosts}/{SERVICE}{query}"

    @property
    def live_sentinels(self):
        return [sentinel for sentinel in self.sentinels if sentinel.running]

    @property
    def primary(self):
        port = self.live_sentinels[0].primary_port()
        return next(server for server in self.servers if server.port == port)

    def fail_over(self):
        """`SENTINEL FAILOVER`: the old primary stays up, and takes writes until it is told. Gives the new one."""
        old = self.primary

        def begun():
            try:
                return self.live_sentinels[0].ask("SENTINEL", "FAILOVER", SERVICE)
            except redis.ResponseError:  # It has yet to hear from the replica.
                return False

        wait_until(begun, "a failover to begin")
        return self._successor_of(old)

    def kill_primary(self):
        """Gives the new one."""
        old = self.primary
        old.kill()
        return self._successor_of(old)

    def _successor_of(self, old):
        wait_until(lambda: all(each.primary_port() != old.port for each in self.live_sentinels), "a new primary")
        return self.primary

    def _is_watched(self):
        states = [sentinel.info("sentinel")["master0"] for sentinel in self.sentinels]
        return all(state["slaves"] == 1 and state["sentinels"] == self._count for state in states)

    def __enter__(self):
        with ExitStack() as started:

            def server(name, *options):
                server = RedisServer(self._directory / name, *self._options, *options, password=self._password)
                self.servers.append(started.enter_context(server))
                return server

            primary = server("first")
            replica = server("second", "--replicaof", "127.0.0.1", primary.port)
            wait_until(lambda: replica.info("replication")["master_link_status"] == "up", "the replica to catch up")
            for index in range(self._count):
                place, quorum = self._directory / f"sentinel-{index}", self._count // 2 + 1
                sentinel = Sentinel(place, primary, quorum, self._down_after, self._sentinel_password)
                self.sentinels.append(started.enter_context(sentinel))
            wait_until(self._is_watched, "the sentinels to find the replica and each other")
            self._started = started.pop_all()
        return self

    def __exit__(self, *_):
        self._started.close()
