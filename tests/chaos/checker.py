"""Holds a history against the promises. It reads no clock, so a slow machine cannot make it wrong."""

import json
from collections import Counter, defaultdict
from typing import NamedTuple

from tests.chaos.app import enter, receipt, watched, work

LOSS, DOUBLE, DISORDER, TWO_OWNERS, HUNG, ERROR = KINDS = "loss", "double", "disorder", "two owners", "hung", "error"
ENDINGS = ("action.completed", "action.failed", "action.denied")


class Violation(NamedTuple):
    kind: str
    detail: str


def check(history):
    checks = (waits, calls, messages, lifecycles, steps, results, ledgers, listener)
    return [Violation(*found) for each in checks for found in each(history)]


def once(count, what):
    if count != 1:
        yield (DOUBLE if count else LOSS), f"{what} {count} times"


def grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def of_type(entries, *types):
    return [entry for entry in entries if entry["type"] in types]


def in_senders_order(tokens, where):
    """A token is `SENDER:NUMBER`."""
    for sender, sent in grouped(tokens, lambda token: token.rpartition(":")[0]).items():
        if sent != sorted(sent, key=lambda token: int(token.rpartition(":")[2])):
            yield DISORDER, f"{where} got those of {sender} as {sent}"


def waits(history):
    for job in history.jobs:
        if job.seconds is None:
            yield HUNG, f"the wait for {job.name} never ended"
        elif job.error:
            yield LOSS, f"{job.name} ended in {job.error}"
    for letter in history.dead_letters:
        yield LOSS, f"a dead letter of {letter['name']}: {letter['error']}"
    for trouble in history.troubles:
        yield ERROR, trouble


def calls(history):
    """Each is accepted once and ends once, with the output of a run that took place, which is what its caller got."""
    recorded = grouped(
        of_type(history.events, "action.invoked", *ENDINGS), lambda e: (e["action"], json.loads(e["input"]))
    )
    ran = {tuple(effect) for effect in history.effects["work"]}
    for job in history.jobs:
        for action, token in job.calls:
            events, call = recorded[action, token], f"{action}({token})"
            yield from once(len(of_type(events, "action.invoked")), f"{call} was accepted")
            yield from once(len(endings := of_type(events, *ENDINGS)), f"{call} ended")
            if endings and events[0] is endings[0]:
                yield DISORDER, f"{call} ended before it was accepted"
            for ending in endings[:1]:
                output = json.loads(ending.get("output", "null"))
                if ending["type"] != "action.completed":
                    yield LOSS, f"{call} failed: {ending.get('error')}"
                elif action in (work.name, watched.name) and (token, output) not in ran:
                    yield LOSS, f"{call} completed without having run"
                elif action != receipt.name and job.answers.get(token, output) != output:
                    yield DOUBLE, f"{call} has two outputs: its caller got {job.answers[token]}, the feed {output}"


def messages(history):
    accepted = Counter(json.loads(event["data"]) for event in of_type(history.events, "message.created"))
    for job in history.jobs:
        received = [json.loads(each["data"]) for each in of_type(history.logs.get(job.name, []), "message.received")]
        for note in job.notes:
            yield from once(accepted[note], f"the message {note} was accepted")
            yield from once(received.count(note), f"the message {note} was received")
        yield from in_senders_order(received, job.name)


def lifecycles(history):
    for name in (name for job in history.jobs for name in job.agents):
        log = history.logs.get(name, [])
        for type in ("agent.spawned", "agent.result", "agent.exited"):
            yield from once(len(of_type(log, type)), f"{name} has {type}")
        for exit in of_type(log, "agent.exited")[:1]:
            if exit["cause"] != "completed":
                yield LOSS, f"{name} exited as {exit['cause']}: {exit.get('error')}"
            if log[-1] is not exit:
                yield TWO_OWNERS, f"{name} has {log[-1]['type']} after its exit"


def steps(history):
    """A step's value names the run of the function that executed it. Runs follow each other; none comes back."""
    executions = Counter(map(tuple, history.effects["step"]))
    for (name, step, _), count in executions.items():
        yield from once(count, f"one run of {name} executed the step {step}")
    for name, log in history.logs.items():
        recorded, current, former = {}, None, set()
        for entry in of_type(log, "step.completed", "agent.resumed"):
            run = json.loads(entry["value"]) if entry["type"] == "step.completed" else None
            if run != current:
                former.add(current)
                current = run
            if run is None:
                continue
            step = entry["name"]
            if run in former:
                yield TWO_OWNERS, f"{name}: the run {run} recorded {step} after another had taken over"
            if step in recorded:
                yield DOUBLE, f"{name} has the step {step} twice"
            if (name, step, run) not in executions:
                yield LOSS, f"{name} has the step {step}, which never ran"
            for earlier, other in recorded.items():
                if other != run and (name, earlier, run) in executions:
                    yield DOUBLE, f"{name}: the run {run} executed {earlier}, which was recorded already"
            recorded.setdefault(step, run)


def results(history):
    """An agent's result is made of what its logs hold, however often it was replayed."""
    outputs = {
        json.loads(event["input"]): json.loads(event["output"])
        for event in of_type(history.events, "action.completed")
        if event["action"] == work.name
    }

    def values(name, *steps):
        found = {
            each["name"]: json.loads(each["value"]) for each in of_type(history.logs.get(name, []), "step.completed")
        }
        return [found.get(step) for step in steps]

    for job in history.jobs:
        if job.agents and job.answers:
            logged = {
                "steps": values(job.name, "plan", "left", "right", "close"),
                "notes": [json.loads(e["data"]) for e in of_type(history.logs.get(job.name, []), "message.received")],
                "helpers": [mark for name in job.agents[1:] for mark in (*values(name, "prepare"), outputs.get(name))],
            }
            if job.answers[job.name] != logged:
                yield (
                    DOUBLE,
                    f"{job.name} has two histories: its result is {job.answers[job.name]}, its logs say {logged}",
                )


def ledgers(history):
    """A turn answers with the length of the ledger as it saw it, which is its own place unless its state was stale."""
    places = defaultdict(list)
    for name, log in history.logs.items():
        tokens = [json.loads(entry["data"])["token"] for entry in of_type(log, "entered")]
        yield from in_senders_order(tokens, name)
        for place, token in enumerate(tokens, 1):
            places[token].append(place)
    for job in history.jobs:
        for token in (token for action, token in job.calls if action == enter.name):
            yield from once(len(places[token]), f"{token} was entered")
            if places[token] and token in job.answers and job.answers[token] not in places[token]:
                yield TWO_OWNERS, f"{token} is entry {places[token][0]}, but its turn saw it as {job.answers[token]}"


def listener(history):
    """It may hear an event again, but hears those of one shard for the first time in their order."""
    first_heard = {token: place for place, token in enumerate(dict.fromkeys(history.effects["heard"]))}
    for feed in history.feeds:
        completed = (event for event in of_type(feed, "action.completed") if event["action"] == watched.name)
        latest = -1
        for token in dict.fromkeys(json.loads(event["input"]) for event in completed):
            if token not in first_heard:
                yield LOSS, f"the listener never heard of {token}"
            elif first_heard[token] < latest:
                yield DISORDER, f"the listener heard of {token} before an earlier event"
            latest = first_heard.get(token, latest)
