"""All that is known after a run: what the client saw, what Redis holds, and what happened outside it."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from tests.chaos.dropped import ENDINGS, Dropped
from tests.chaos.entries import slim
from tests.chaos.workload import Job

PAGE = 500
OPERATIONS = ("action.invoked", "agent.spawned", "message.created")


@dataclass
class History:
    """Streams are read raw, since the API stops at an agent's exit and would hide what came after."""

    jobs: list[Job]
    feeds: list[list[dict]]
    logs: dict[str, list[dict]]
    dead_letters: list[dict]
    effects: dict[str, list]
    troubles: list[str]
    logged_errors: list[str]
    dropped: Dropped

    @property
    def events(self):
        return (event for feed in self.feeds for event in feed)

    @cached_property
    def operations(self):
        """The invocations, spawns, messages and steps that were recorded."""
        begun = sum(event["type"] in OPERATIONS for event in self.events)
        return begun + sum(entry["type"] == "step.completed" for log in self.logs.values() for entry in log)

    @cached_property
    def calls(self):
        """The events of each call, by action and token."""
        calls = defaultdict(list)
        for event in self.events:
            if event["type"] in ("action.invoked", *ENDINGS):
                calls[event["action"], json.loads(event["input"])].append(event)
        return dict(calls)

    def outputs(self, action, token):
        """What a caller may have been given: the recorded output, or one that was dropped."""
        kept = [json.loads(event["output"]) for event in self.calls.get((action, token), ()) if "output" in event]
        return kept[:1] + self.dropped.outputs.get((action, token), [])

    @cached_property
    def broken(self):
        """The jobs with agents that cannot be whole: a part's acceptance was dropped, and not made good in time."""

        def is_broken(job):
            agents = [name for name in job.agents if name in self.dropped.accepted]
            calls = [call for call in job.calls if call in self.dropped.calls]
            gone = any(name not in self.logs for name in agents) or any(call not in self.calls for call in calls)
            return gone or (job.errors and (agents or calls))

        return {job.name for job in self.jobs if job.agents and is_broken(job)}


def gather_history(servers, archived, jobs, workers, troubles):
    feeds, logs, dead_letters = [], {}, []
    for primary in servers.primaries:
        with primary.client() as client:
            for key in client.scan_iter("*}:agent:*", count=10_000) if archived.segments else ():
                if entries := archived.log(json.loads(client.get(key)).get("segment")):
                    logs[key.partition("}:agent:")[2]] = [slim(archived.whole(each)) for each in entries]
            for key in set(client.scan_iter(_type="stream", count=10_000)):
                family, _, name = key.partition("}:")[2].partition(":")
                if family == "feed":
                    events = map(archived.whole, _entries(client, key))
                    feeds.append([slim(each) for each in events if each["type"] in (*OPERATIONS, *ENDINGS)])
                elif family == "log":
                    logs.setdefault(name, []).extend(slim(archived.whole(each)) for each in _entries(client, key))
                elif family == "dead":
                    dead_letters += _entries(client, key)
    effects = {"work": [], "step": [], "heard": []}
    for effect in workers.effects:
        effects[effect.what].append(effect.value)
    errors = [line for worker in workers.started for line in re.findall(r" (?:ERROR|CRITICAL) .*", worker.log)]
    return History(jobs, feeds, logs, dead_letters, effects, troubles, errors, servers.dropped)


def _entries(client, key):
    start = "-"
    while True:
        page = client.xrange(key, start, count=PAGE)
        yield from (fields for _, fields in page)
        if len(page) < PAGE:
            return
        start = "(" + page[-1][0]
