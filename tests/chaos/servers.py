"""The Redis of a run, and the faults that strike it. Each blocks until the servers are whole again.

No server is ever replaced for being slow: the run orders every failover, and so knows what each one drops.
"""

import shutil
import time

from redis.exceptions import BusyLoadingError

from tests.chaos.dropped import Dropped, writes_missed_by
from tests.support.cluster import Cluster
from tests.support.sentinel import SentinelGroup
from tests.support.servers import RedisServer, wait_until

# Redis writes to its file before it replies, and the kernel outlives a killed process, so fsync would only take time.
OPTIONS = ("--appendonly", "yes", "--appendfsync", "no", "--repl-backlog-size", "64mb", "--rdbcompression", "no")
NEVER = 60


class Servers:
    """`nodes` are all that a process may connect to."""

    faults = ("restart", "fail_over_uncleanly")

    def __init__(self):
        self.dropped = Dropped()

    def _kill_ahead_of(self, replica, primary, chance):
        """On loopback a replica is hardly ever behind, so it is first kept from its primary for 0.1 to 0.5 s."""
        _wait_until_copied(replica)
        replica.ask("CONFIG", "SET", "masteruser", "nobody", "masterauth", "none")
        replica.ask("CLIENT", "KILL", "TYPE", "master")
        time.sleep(0.1 + 0.4 * chance)
        primary.ask("CLIENT", "PAUSE", NEVER * 1000, "WRITE")
        for command in writes_missed_by(replica, primary):
            self.dropped.add(command)
        primary.kill()
        replica.ask("CONFIG", "SET", "masteruser", "", "masterauth", "")


def _wait_until_copied(replica):
    """Until its first file is written, a replica that is promoted would not survive a restart."""

    def copied():
        state = replica.info("default")
        writing = state["aof_rewrite_in_progress"] or state["aof_rewrite_scheduled"]
        return state.get("master_link_status") == "up" and not writing

    wait_until(copied, "a replica to copy its primary")


class OneServer(Servers):
    """It fails over as a hosted server does: a standby takes its address."""

    def __init__(self, directory, cleanup):
        super().__init__()
        self._directory, self._cleanup = directory, cleanup
        self.primaries = self.nodes = [cleanup.enter_context(RedisServer(directory / "redis", *OPTIONS))]
        self.url = self.nodes[0].url

    def restart(self, chance):
        self.nodes[0].kill()
        time.sleep(chance / 2)
        self.nodes[0].start()

    def fail_over_uncleanly(self, chance):
        primary = self.nodes[0]
        standby = self._cleanup.enter_context(RedisServer(self._directory / f"redis-{primary.process.pid}", *OPTIONS))
        standby.ask("REPLICAOF", "127.0.0.1", primary.port)
        self._kill_ahead_of(standby, primary, chance)
        standby.ask("REPLICAOF", "NO", "ONE")
        standby.ask("CONFIG", "SET", "port", primary.port)
        standby.port, self.nodes[0] = primary.port, standby
        shutil.rmtree(primary.directory)


class Sentinels(Servers):
    faults = (*Servers.faults, "fail_over")

    def __init__(self, directory, cleanup):
        super().__init__()
        self._group = cleanup.enter_context(SentinelGroup(directory, *OPTIONS, down_after=NEVER))
        self.nodes, self.url = [*self._group.servers, *self._group.sentinels], self._group.url

    @property
    def primaries(self):
        return [self._group.primary]

    def restart(self, chance):
        primary, replica = self._pair()
        primary.kill()
        primary.options = list(OPTIONS)
        primary.start()
        _wait_until_copied(replica)

    def fail_over(self, chance):
        """The primary takes no more writes, and dies once its replica has them all."""
        primary, replica = self._pair()
        _wait_until_copied(replica)
        primary.ask("CLIENT", "PAUSE", NEVER * 1000, "WRITE")
        end = primary.info("replication")["master_repl_offset"]
        wait_until(lambda: replica.info("replication")["master_repl_offset"] >= end, "the replica to catch up")
        primary.kill()
        self._replace(primary)

    def fail_over_uncleanly(self, chance):
        primary, replica = self._pair()
        self._kill_ahead_of(replica, primary, chance)
        self._replace(primary)

    def _pair(self):
        primary = self._group.primary
        return primary, next(server for server in self._group.servers if server is not primary)

    def _replace(self, dead):
        dead.options = [*OPTIONS, "--replicaof", "127.0.0.1", str(self._group.fail_over().port)]
        shutil.rmtree(dead.directory)
        dead.start()
        _wait_until_copied(dead)


class _Cluster(Cluster):
    def _is_settled(self):
        try:
            return super()._is_settled()
        except BusyLoadingError:  # A replica of a primary that restarted copies all of its data again.
            return False


class ThreePrimaries(Servers):
    faults = (*Servers.faults, "fail_over", "move_slot")
    NODE_TIMEOUT = 10

    def __init__(self, directory, cleanup):
        super().__init__()
        options = (*OPTIONS, "--cluster-replica-no-failover", "yes")
        self._cluster = cleanup.enter_context(_Cluster(directory, *options, replicas=1, node_timeout=self.NODE_TIMEOUT))
        self.nodes, self.url = self._cluster.nodes, self._cluster.url
        self._slots, self._votes_again = [], {}

    @property
    def primaries(self):
        return self._cluster.primaries

    def restart(self, chance):
        primary = self._cluster.primary_of(self._slot(chance))
        primary.kill()
        self._cluster.revive(primary)

    def move_slot(self, chance):
        self._cluster.move_slot(self._slot(chance))

    def fail_over(self, chance):
        """A Cluster votes on one primary's successor only once in two node timeouts, so they take turns."""
        primary = min(self._cluster.primaries, key=lambda node: self._votes_again.get(node, 0))
        time.sleep(max(0, self._votes_again.get(primary, 0) - time.monotonic()))
        _wait_until_copied(self._cluster.replica_of(primary))
        successor = self._cluster.fail_over(primary)
        self._votes_again[successor] = time.monotonic() + 2 * self.NODE_TIMEOUT

    def fail_over_uncleanly(self, chance):
        primary = self._cluster.primary_of(self._slot(chance))
        replica = self._cluster.replica_of(primary)
        self._kill_ahead_of(replica, primary, chance)
        replica.ask("CLUSTER", "FAILOVER", "TAKEOVER")
        self._cluster.wait_until_settled()
        self._cluster.revive(primary)

    def _slot(self, chance):
        self._slots = self._slots or self._cluster.slots_in_use()
        return self._slots[int(chance * len(self._slots))]


SETUPS = {"server": OneServer, "sentinel": Sentinels, "cluster": ThreePrimaries}
