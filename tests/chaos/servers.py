"""The Redis of a run, and the faults that strike it. Each blocks until the servers are whole again."""

import signal
import time

from redis.exceptions import BusyLoadingError

from tests.support.cluster import Cluster
from tests.support.servers import RedisServer, wait_until

DURABLE = ("--appendonly", "yes", "--appendfsync", "always")
REPLICA_LAG = 0.5


class OneServer:
    def __init__(self, directory, cleanup):
        self.nodes = [cleanup.enter_context(RedisServer(directory / "redis", *DURABLE))]
        self.url = self.nodes[0].url

    def restart(self, chance):
        self.nodes[0].kill()
        time.sleep(chance)
        self.nodes[0].start()


class _Cluster(Cluster):
    def _is_settled(self):
        try:
            return super()._is_settled()
        except BusyLoadingError:  # A replica of a primary that restarted copies all of its data again.
            return False


class ThreePrimaries:
    """A restart must be over before `node_timeout`, or it would turn into an unclean failover."""

    def __init__(self, directory, cleanup, node_timeout):
        self._cluster = cleanup.enter_context(_Cluster(directory, *DURABLE, replicas=1, node_timeout=node_timeout))
        self.nodes, self.url = self._cluster.nodes, self._cluster.url
        self._slots, self._votes_again = [], {}
        self._node_timeout = node_timeout

    def restart(self, chance):
        primary = self._cluster.primary_of(self._slot(chance))
        primary.kill()
        primary.start()
        self._cluster.wait_until_settled()

    def move_slot(self, chance):
        self._cluster.move_slot(self._slot(chance))

    def fail_over(self, chance):
        """A Cluster votes on one primary's successor only once in two node timeouts, so they take turns."""
        primary = min(self._cluster.primaries, key=lambda node: self._votes_again.get(node, 0))
        time.sleep(max(0, self._votes_again.get(primary, 0) - time.monotonic()))
        successor = self._cluster.fail_over(primary)
        self._votes_again[successor] = time.monotonic() + 2 * self._node_timeout

    def fail_over_uncleanly(self, chance):
        """On loopback a replica is hardly ever behind, so it is first cut off for `REPLICA_LAG`."""
        primary = self._cluster.primary_of(self._slot(chance))
        replica = self._cluster.replica_of(primary)
        replica.process.send_signal(signal.SIGSTOP)
        primary.ask("CLIENT", "KILL", "TYPE", "replica")
        time.sleep(REPLICA_LAG)
        primary.kill()
        replica.process.send_signal(signal.SIGCONT)
        wait_until(lambda: replica.is_primary, "the replica to take over")
        self._cluster.revive(primary)

    def _slot(self, chance):
        self._slots = self._slots or self._cluster.slots_in_use()
        return self._slots[int(chance * len(self._slots))]
