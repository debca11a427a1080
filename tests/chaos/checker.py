"""Holds a history against the promises. A slow machine cannot make it wrong, and its time is linear.

Each check names the very record that an unclean failover must have dropped to excuse a finding. Nothing excuses a hung
wait, a second record, or two owners.
"""

import json
import re
from collections import Counter, defaultdict
from typing import NamedTuple

from tests.chaos.app import FAILED, STOP_WAITING, TIMED_OUT, echo, enter, nested, receipt, stuck, watched, work
from tests.chaos.dropped import ENDINGS

LOSS, DOUBLE, DISORDER, TWO_OWNERS, HUNG, ERROR = KINDS = "loss", "double", "disorder", "two owners", "hung", "error"
REASONS = ("NotFound", "ActionFailed", "AgentExited")
JOB_NAME = re.compile(r"[a-z]+-\d+")


class Violation(NamedTuple):
    kind: str
    detail: str


def check(history):
    checks = (waits, calls, messages, lifecycles, steps, results, nestings, votes, ledgers, listener)
    return [Violation(*found) for each in checks for found in each(history)]


def once(count, what, may_be_lost=False, most=1):
    if count > most or not (count or may_be_lost):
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
    def is_of_a_broken_job(text):
        return not history.broken.isdisjoint(JOB_NAME.findall(text))

    for job in history.jobs:
        if job.seconds is None:
            yield HUNG, f"the wait for {job.name} never ended"
        for token, error in job.errors.items():
            if job.name not in history.broken and token not in history.dropped.accepted:
                yield LOSS, f"{token} ended in {error}"
            elif not error.removeprefix(FAILED).lstrip().startswith(REASONS):
                yield ERROR, f"{token} was dropped, but ended in {error}, which does not say so"
    # A vote that comes too late is never read. Whether it was too late is for `votes` to say.
    timed_out = {job.name for job in history.jobs if job.answers.get(job.name) == TIMED_OUT}
    for letter in history.dead_letters:
        if letter["name"] in timed_out and letter["code"] == "unread":
            continue
        if letter["name"] != stuck.name and not is_of_a_broken_job(f"{letter['name']} {letter.get('work')}"):
            yield LOSS, f"a dead letter of {letter['name']}: {letter['error']}"
    for trouble in history.troubles:
        yield ERROR, trouble
    for line in history.logged_errors:
        if not is_of_a_broken_job(line):
            yield ERROR, f"a worker logged{line}"


def calls(history):
    """Each is accepted once and ends once, with the output of a run that took place, which is what its caller got."""
    ran, dropped = {tuple(effect) for effect in history.effects["work"]}, history.dropped
    for job in history.jobs:
        for action, token in job.calls:
            events, call = history.calls.get((action, token), []), f"{action}({token})"
            accepted, endings = of_type(events, "action.invoked"), of_type(events, *ENDINGS)
            may_be_lost, most = job.name in history.broken or (action, token) in dropped.calls, 1
            if action == receipt.name:  # There is one for each completion that the listener heard of.
                may_be_lost |= (watched.name, token) not in history.calls
                most += len(dropped.outputs.get((watched.name, token), ()))
            yield from once(len(accepted), f"{call} was accepted", may_be_lost, most)
            yield from once(len(endings), f"{call} ended", may_be_lost and not accepted, most)
            if endings and events[0] is endings[0]:
                yield DISORDER, f"{call} ended before it was accepted"
            for ending in endings[:1]:
                output = json.loads(ending.get("output", "null"))
                if action == stuck.name:
                    if ending.get("code") != "timeout":
                        yield LOSS, f"{call} did not time out: {ending}"
                elif ending["type"] != "action.completed":
                    if job.name not in history.broken:
                        yield LOSS, f"{call} failed: {ending.get('error')}"
                elif action in (work.name, watched.name, echo.name) and (token, output) not in ran:
                    yield LOSS, f"{call} completed without having run"
                elif action != receipt.name and job.answers.get(token, output) not in history.outputs(action, token):
                    yield DOUBLE, f"{call} has two outputs: its caller got {job.answers[token]}, the feed {output}"


def received_by(history, name):
    notes = (json.loads(each["data"]) for each in of_type(history.logs.get(name, []), "message.received"))
    return [note for note in notes if note != STOP_WAITING]


def messages(history):
    accepted = Counter(json.loads(event["data"]) for event in of_type(history.events, "message.created"))
    for job in (job for job in history.jobs if job.notes):
        received = received_by(history, job.name)
        for note, to in job.notes.items():
            may_be_lost = job.name in history.broken or note in history.dropped.notes
            yield from once(accepted[note], f"the message {note} was accepted", may_be_lost)
            may_be_missed = (may_be_lost and not accepted[note]) or job.name in history.broken
            yield from once(
                received.count(note), f"the message {note} was received", may_be_missed or to in history.dropped.joins
            )
        # What a failover dropped is sent again, and by another route than the notes that followed it.
        sent_again = job.name in history.dropped.inboxes or not history.dropped.notes.isdisjoint(job.notes)
        if not (sent_again and len(set(job.notes.values())) > 1):
            yield from in_senders_order(received, job.name)


def lifecycles(history):
    for job in history.jobs:
        broken = job.name in history.broken
        for name in job.agents:
            log = history.logs.get(name, [])
            yield from once(len(of_type(log, "agent.spawned")), f"{name} has agent.spawned", broken)
            yield from once(len(of_type(log, "agent.result")), f"{name} has agent.result", broken)
            yield from once(len(exits := of_type(log, "agent.exited")), f"{name} has agent.exited", True)
            is_final = name == job.name and name not in history.dropped.logs
            if is_final and job.followed not in (None, types := [entry["type"] for entry in log]):
                yield LOSS, f"{name} has {len(types)} events, and its follower was given others: {job.followed}"
            if log and not exits:
                yield HUNG, f"{name} never exited"
            for exit in exits[:1]:
                if exit["cause"] != "completed" and not broken:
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

    def values(name, step):
        entries = of_type([*history.logs.get(name, []), *history.dropped.logs.get(name, [])], "step.completed")
        return [json.loads(each["value"]) for each in entries if each["name"] == step]

    for job in history.jobs:
        if not job.name.startswith("project") or not (result := job.answers.get(job.name)):
            continue
        forgotten = of_type(history.dropped.logs.get(job.name, []), "agent.result")
        if any(json.loads(each["data"]) == result for each in forgotten):
            continue
        logged = [values(job.name, step) for step in ("plan", "left", "right", "close")]
        for name in job.agents[1:]:
            logged += [values(name, "prepare"), history.outputs(work.name, name)]
        marks, notes = result["steps"] + result["helpers"], received_by(history, job.name)
        if result["notes"] != notes or any(mark not in known for mark, known in zip(marks, logged, strict=True)):
            yield DOUBLE, f"{job.name} has two histories: its result is {result}, its logs say {logged} and {notes}"


def nestings(history):
    """A handler that waits gets what was recorded of the work that it waited for."""
    for job in history.jobs:
        if (nested.name, job.name) in job.calls and job.name in job.answers:
            for mark, (action, token) in zip(job.answers[job.name].split(), job.calls[1:], strict=True):
                if mark not in history.outputs(action, token):
                    yield DOUBLE, f"the handler of {job.name} got {mark}, which {token} did not give"


def votes(history):
    """A message that was accepted in time beats the timeout, and no other ends the wait."""
    dropped = history.dropped
    for job in history.jobs:
        if job.name.startswith("vote") and (answer := job.answers.get(job.name)):
            if answer not in (TIMED_OUT, job.vote):
                yield LOSS, f"{job.name} got {answer}, which nobody sent"
            excused = job.vote in dropped.notes or f"#{job.name}" in dropped.joins or job.name in dropped.inboxes
            excused |= job.name in dropped.accepted
            if answer == TIMED_OUT and job.in_time and not excused:
                yield DISORDER, f"{job.name} timed out, though its message was accepted in time"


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
            may_be_lost = (enter.name, token) in history.dropped.calls and (enter.name, token) not in history.calls
            yield from once(len(places[token]), f"{token} was entered", may_be_lost)
            seen_as = places[token] + history.dropped.outputs.get((enter.name, token), [])
            if places[token] and token in job.answers and job.answers[token] not in seen_as:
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
            elif (watched.name, token) in history.dropped.outputs:
                continue  # It may have heard first of the completion that was dropped.
            elif first_heard[token] < latest:
                yield DISORDER, f"the listener heard of {token} before an earlier event"
            latest = first_heard.get(token, latest)
