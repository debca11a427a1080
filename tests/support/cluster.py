"""A real Redis Cluster on loopback. Its methods block: call them from a thread while a test's loop must run."""

from contextlib import ExitStack, contextmanager

from tests.support.servers import RedisServer, free_port, wait_until

SLOTS = 16384


class Node(RedisServer):
    def __init__(self, directory, *options, password=None):
        super().__init__(directory, *options, password=password)
        self.bus_port = free_port()

    def arguments(self):
        return [*super().arguments(), "--cluster-enabled", "yes", "--cluster-port", str(self.bus_port)]

    def choose_other_ports(self):
        self.port, self.bus_port = free_port(), free_port()

    @property
    def id(self):
        return self.ask("CLUSTER", "MYID")

    @property
    def is_primary(self):
        return self.info("replication")["role"] == "master"

    def peers(self):
        """The flags of each node that this one knows, by id."""
        return {line.split()[0]: line.split()[2] for line in self.ask("CLUSTER", "NODES").splitlines()}

    def owners(self):
        """Each range of slots with its primary's port, as this node sees them."""
        return sorted((first, last, primary[1]) for first, last, primary, *_ in self.ask("CLUSTER", "SLOTS"))


class Cluster:
    """A context manager. `replicas` is for each primary, and `options` go to every server."""

    def __init__(self, directory, *options, primaries=3, replicas=0, node_timeout=15.0, password=None):
        options = ["--cluster-node-timeout", int(node_timeout * 1000), "--cluster-replica-validity-factor", 0, *options]
        options += ["--cluster-allow-replica-migration", "no", "--repl-ping-replica-period", 1]
        self.nodes = [
            Node(directory / f"node-{index}", *options, password=password)
            for index in range(primaries * (1 + replicas))
        ]
        self._primaries, self._node_timeout = primaries, node_timeout

    @property
    def url(self):
        return self.live_nodes[0].url

    @property
    def live_nodes(self):
        return [node for node in self.nodes if node.running]

    @property
    def primaries(self):
        return [node for node in self.live_nodes if node.is_primary]

    def slot_of(self, key):
        return self.live_nodes[0].ask("CLUSTER", "KEYSLOT", key)

    def slots_in_use(self):
        return sorted({self.slot_of(key) for node in self.primaries for key in node.ask("KEYS", "*}:feed")})

    def primary_of(self, slot):
        port = next(port for first, last, port in self.live_nodes[0].owners() if first <= slot <= last)
        return next(node for node in self.nodes if node.port == port)

    def replica_of(self, primary):
        return next(node for node in self.live_nodes if node.info("replication").get("master_port") == primary.port)

    def move_slot(self, slot, target=None):
        with self.migrating(slot, target):
            pass

    @contextmanager
    def migrating(self, slot, target=None):
        """Inside the block, half of the slot's keys have moved. By default they go to the next primary."""
        source, primaries = self.primary_of(slot), self.primaries
        target = target or primaries[(primaries.index(source) + 1) % len(primaries)]
        target.ask("CLUSTER", "SETSLOT", slot, "IMPORTING", source.id)
        source.ask("CLUSTER", "SETSLOT", slot, "MIGRATING", target.id)
        self._move_keys(source, target, slot, source.ask("CLUSTER", "COUNTKEYSINSLOT", slot) // 2)
        try:
            yield
        finally:
            while self._move_keys(source, target, slot, 100):
                pass
            for node in dict.fromkeys([target, source, *primaries]):
                node.ask("CLUSTER", "SETSLOT", slot, "NODE", target.id)
            self.wait_until_settled()

    def _move_keys(self, source, target, slot, count):
        keys = source.ask("CLUSTER", "GETKEYSINSLOT", slot, count)
        if keys:
            secret = ["AUTH", target.password] if target.password else []
            source.ask("MIGRATE", "127.0.0.1", target.port, "", 0, 30_000, *secret, "KEYS", *keys)
        return keys

    def fail_over(self, primary):
        """A planned failover, which loses nothing. Gives the new primary."""
        replica = self.replica_of(primary)

        def promoted():
            replica.ask("CLUSTER", "FAILOVER")  # An attempt lapses after 5 s, which a loaded machine can take.
            try:
                return wait_until(lambda: replica.is_primary, "the replica to take over", timeout=6)
            except TimeoutError:
                return replica.is_primary

        wait_until(promoted, "a failover")
        self.wait_until_settled()
        return replica

    def kill_primary(self, primary):
        """An unclean failover, after `node_timeout`. Gives the new primary; `revive` brings the old one back."""
        replica = self.replica_of(primary)
        primary.kill()
        wait_until(lambda: replica.is_primary, "the replica to take over")
        self.wait_until_settled()
        return replica

    def revive(self, node):
        node.start()
        self.wait_until_settled()

    def set_node_timeout(self, seconds):
        for node in self.live_nodes:
            node.ask("CONFIG", "SET", "cluster-node-timeout", int(seconds * 1000))

    def wait_until_settled(self):
        wait_until(self._is_settled, "the Cluster to settle")

    def _is_settled(self):
        nodes = self.live_nodes
        owners = nodes[0].owners()
        return {port for *_, port in owners} == {node.port for node in self.primaries} and all(
            "cluster_state:ok" in node.ask("CLUSTER", "INFO")
            and node.owners() == owners
            and node.info("replication").get("master_link_status", "up") == "up"
            for node in nodes
        )

    def _form(self):
        self.set_node_timeout(min(self._node_timeout, 3))  # News spreads within half of it.
        primaries, replicas = self.nodes[: self._primaries], self.nodes[self._primaries :]
        for index, node in enumerate(primaries):
            first, end = (SLOTS * part // len(primaries) for part in (index, index + 1))
            node.ask("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
        for index, node in enumerate(self.nodes):
            node.ask("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
        for index, node in enumerate(self.nodes):
            for other in self.nodes[:index]:
                node.ask("CLUSTER", "MEET", "127.0.0.1", other.port, other.bus_port)
        ids = {node.id for node in self.nodes}
        wait_until(lambda: all(set(node.peers()) == ids for node in self.nodes), "the nodes to meet")
        for index, node in enumerate(replicas):
            node.ask("CLUSTER", "REPLICATE", primaries[index % len(primaries)].id)
        # A primary votes only for a node that it knows to be a replica.
        wait_until(
            lambda: all(
                sum("slave" in flags for flags in node.peers().values()) == len(replicas) for node in self.nodes
            ),
            "the nodes to learn each other's roles",
        )
        self.wait_until_settled()
        self.set_node_timeout(self._node_timeout)

    def __enter__(self):
        with ExitStack() as started:
            for node in self.nodes:
                started.enter_context(node)
            self._form()
            self._started = started.pop_all()
        return self

    def __exit__(self, *_):
        self._started.close()
