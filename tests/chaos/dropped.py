"""Exactly what unclean failovers dropped: the end of each primary's replication stream, which its replica never got."""

import json
import socket
from collections import defaultdict

import hiredis

from tests.chaos.entries import slim

ENDINGS = ("action.completed", "action.failed", "action.denied")


class Dropped:
    """`accepted` has the tokens of `calls` and the names of agents. `joins` has the channels that lost a member,
    and `inboxes` the agents that lost a delivery.
    """

    def __init__(self):
        self.writes = 0
        self.accepted, self.calls, self.notes = set(), set(), set()
        self.joins, self.inboxes = set(), set()
        self.outputs, self.logs = defaultdict(list), defaultdict(list)

    def add(self, command):
        if len(command) < 3 or "}:" not in command[1]:
            return
        self.writes += 1
        verb, (family, _, name) = command[0].upper(), command[1].partition("}:")[2].partition(":")
        if verb == "SADD" and family == "members":
            self.joins.add(name)
        elif verb == "XADD" and family == "inbox":
            self.inboxes.add(name)
        elif verb == "XADD" and family in ("feed", "log"):
            fields = command[command.index("type") :]
            entry = slim(dict(zip(fields[::2], fields[1::2], strict=True)))
            self.add_to_log(name, entry) if name else self.add_event(entry)

    def add_to_log(self, name, entry):
        self.logs[name].append(entry)
        if entry["type"] == "agent.spawned":
            self.accepted.add(name)

    def add_event(self, event):
        if event["type"] == "message.created":
            self.notes.add(json.loads(event["data"]))
        elif event["type"] == "action.invoked":
            self.calls.add((event["action"], token := json.loads(event["input"])))
            if event["action"] != "receipt":  # It shares its token with the call that it is for.
                self.accepted.add(token)
        elif event["type"] in ENDINGS:
            self.outputs[event["action"], json.loads(event["input"])].append(json.loads(event.get("output", "null")))


def writes_missed_by(replica, primary):
    """Asks the primary, which must be paused, to go on from where its replica stopped."""
    state, offset = primary.info("replication"), replica.info("replication")["master_repl_offset"]
    with socket.create_connection(("127.0.0.1", primary.port), timeout=60) as link, link.makefile("rb") as stream:
        # Under the replica's port, so that no Sentinel learns of another.
        for request in (f"REPLCONF listening-port {replica.port}", f"PSYNC {state['master_replid']} {offset + 1}"):
            link.sendall(f"{request}\r\n".encode())
            reply = stream.readline()
        if not reply.startswith(b"+CONTINUE"):
            raise RuntimeError(f"the primary's backlog no longer has what its replica missed: {reply!r}")
        reader = hiredis.Reader(encoding="utf-8", errors="replace")
        reader.feed(stream.read(state["master_repl_offset"] - offset))
    return iter(reader.gets, False)
