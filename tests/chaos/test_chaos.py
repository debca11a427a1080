import asyncio
import json
import pickle
from contextlib import ExitStack, suppress
from dataclasses import replace

import pytest
from redis.exceptions import ConnectionError

from tests.chaos.app import TIMED_OUT
from tests.chaos.checker import DISORDER, DOUBLE, ERROR, HUNG, JOB_NAME, LOSS, TWO_OWNERS, check, of_type
from tests.chaos.dropped import Dropped
from tests.chaos.run import Plan, run
from tests.chaos.servers import OneServer
from tests.chaos.workload import Job, without

pytestmark = pytest.mark.timeout(300)

PLAN = Plan(operations=1500, rate=400, workers=3, shards=2, lease=0.7)


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    plan = replace(PLAN, faults=len(PLAN.kinds))
    return asyncio.run(run(plan, tmp_path_factory.mktemp("chaos")))


def test_every_promise_holds_through_one_fault_of_each_kind(outcome):
    assert check(outcome.history) == []
    assert outcome.faults == dict.fromkeys(PLAN.kinds, 1)
    assert outcome.history.operations >= 1500


@pytest.mark.slow
@pytest.mark.timeout(400)
async def test_workers_without_fencing_are_caught(tmp_path_factory):
    # A pause does harm only if the worker has work in hand just then, which no seed can arrange.
    # One pause to a run: with both workers paused, neither would take the other's work.
    for seed in range(1, 9):
        faults = {"faults": 1, "only": ("long_sigstop",), "fencing": False, "without": ("burst",)}
        plan = Plan(seed=seed, operations=600, rate=600, workers=2, lease=0.5, settle=3, **faults)
        history = (await run(plan, tmp_path_factory.mktemp("chaos"))).history
        if {violation.kind for violation in check(history)} & {DOUBLE, TWO_OWNERS}:
            return
    pytest.fail("eight pauses of unfenced workers, and the checker found neither a double nor two owners")


async def test_what_a_failover_is_said_to_have_dropped_is_what_the_new_primary_lacks(tmp_path):
    with ExitStack() as cleanup:
        servers, written = OneServer(tmp_path, cleanup), []
        failover = asyncio.create_task(asyncio.to_thread(servers.fail_over_uncleanly, 0))
        with servers.nodes[0].client() as client, suppress(ConnectionError):
            while not failover.done():
                note = str(len(written))
                await asyncio.to_thread(client.xadd, "n:{0}:feed", {"type": "message.created", "data": f'"{note}"'})
                written.append(note)
        await failover
        kept = [json.loads(fields[3]) for _, fields in servers.nodes[0].ask("XRANGE", "n:{0}:feed", "-", "+")]
    assert kept
    assert servers.dropped.notes
    assert kept + sorted(servers.dropped.notes, key=int) == written


class Spoiler:
    """Ways to falsify a sound history, each of which one check must find."""

    def __init__(self, history):
        self.history = history
        self.call, self.entries, self.project, self.nested, self.large = (
            next(job for job in history.jobs if job.name.startswith(f"{kind}-"))
            for kind in ("watched", "entries", "project", "nested", "large")
        )
        history.jobs.append(vote := Job("vote-0", seconds=1))
        self.vote = vote
        self.log = history.logs[self.project.name]
        self.steps, self.received = of_type(self.log, "step.completed"), of_type(self.log, "message.received")
        token = json.dumps(self.call.name)
        self.invoked, self.completed = (
            e for e in history.events if (e.get("action"), e.get("input")) == ("watched", token)
        )
        self.feed = next(feed for feed in history.feeds if any(each is self.invoked for each in feed))
        self.ledger, self.entered = next(
            (log, entry)
            for log in history.logs.values()
            for entry in of_type(log, "entered")
            if f'"{self.entries.name}:' in entry["data"]
        )
        self.completions = [
            json.loads(e["input"]) for e in of_type(self.feed, "action.completed") if e["action"] == "watched"
        ]

    def run_of(self, step):
        return [self.project.name, self.steps[step]["name"], json.loads(self.steps[step]["value"])]

    def take_over(self, step):
        self.steps[step]["value"] = '"other"'
        self.history.effects["step"].append(self.run_of(step))

    def forget(self, effect, unwanted):
        self.history.effects[effect] = [each for each in self.history.effects[effect] if each != unwanted]

    def own_notes(self):
        return [entry for entry in self.received if entry["sender"] == "sdk"][:2]

    def lose_the_call(self, error="NotFound()"):
        for feed in self.history.feeds:
            feed[:] = [event for event in feed if event.get("input") != self.invoked["input"]]
        self.call.errors[self.call.name] = error

    def lose_a_note(self):
        self.log.remove(note := self.own_notes()[0])
        self.project.followed = None
        self.project.answers.clear()
        for feed in self.history.feeds:
            feed[:] = [event for event in feed if event.get("data") != note["data"]]

    def lose_a_helper(self):
        del self.history.logs[self.project.agents[1]]
        self.project.answers.clear()
        self.project.errors[self.project.name] = "AgentExited()"

    def time_the_vote_out(self):
        self.vote.vote, self.vote.in_time, self.vote.answers[self.vote.name] = "aye", True, TIMED_OUT

    def drop(self, event, **changes):
        self.history.dropped.add_event(event | changes)

    def drop_note(self, note):
        self.drop({"type": "message.created", "data": json.dumps(note)})

    def drop_from_log(self, name, type):
        self.history.dropped.add_to_log(name, {"type": type})

    def stuck_ending(self):
        return next(e for e in of_type(self.history.events, "action.failed") if e["action"] == "stuck")

    def run_a_recorded_step_again(self):
        self.take_over(-1)
        self.history.effects["step"].append([*self.run_of(0)[:2], "other"])

    def go_on_after_a_takeover(self):
        self.steps[1]["value"] = self.steps[0]["value"]
        self.log.insert(self.log.index(self.steps[1]), {"type": "agent.resumed"})


def swap(items, one, other):
    first, second = items.index(one), items.index(other)
    items[first], items[second] = other, one


FALSEHOODS = [
    (HUNG, "never ended", lambda s: setattr(s.call, "seconds", None)),
    (LOSS, "ended in NotFound", lambda s: s.call.errors.update({s.call.name: "NotFound"})),
    (LOSS, "a dead letter", lambda s: s.history.dead_letters.append({"name": "work", "error": "crashed"})),
    (ERROR, "died", lambda s: s.history.troubles.append("a worker died")),
    (LOSS, "accepted 0 times", lambda s: s.feed.remove(s.invoked)),
    (DOUBLE, "accepted 2 times", lambda s: s.feed.append(s.invoked)),
    (LOSS, "ended 0 times", lambda s: s.feed.remove(s.completed)),
    (DOUBLE, "ended 2 times", lambda s: s.feed.append(s.completed)),
    (DISORDER, "ended before", lambda s: swap(s.feed, s.invoked, s.completed)),
    (LOSS, "failed", lambda s: s.completed.update(type="action.failed")),
    (LOSS, "without having run", lambda s: s.forget("work", [s.call.name, s.call.answers[s.call.name]])),
    (DOUBLE, "two outputs", lambda s: s.call.answers.update({s.call.name: "other"})),
    (
        DOUBLE,
        ":0 was accepted 2",
        lambda s: s.feed.append({"type": "message.created", "data": s.own_notes()[0]["data"]}),
    ),
    (LOSS, "received 0 times", lambda s: s.log.remove(s.received[0])),
    (DOUBLE, "received 2 times", lambda s: s.log.insert(1, s.received[0])),
    (DISORDER, "those of project", lambda s: swap(s.log, *s.own_notes())),
    (HUNG, "never exited", lambda s: s.log.pop()),
    (LOSS, "exited as crashed", lambda s: s.log[-1].update(cause="crashed")),
    (TWO_OWNERS, "after its exit", lambda s: s.log.append({"type": "agent.idle"})),
    (TWO_OWNERS, "another had taken over", Spoiler.go_on_after_a_takeover),
    (DOUBLE, "the step plan twice", lambda s: s.log.insert(1, s.steps[0])),
    (DOUBLE, "executed the step plan 2", lambda s: s.history.effects["step"].append(s.run_of(0))),
    (DOUBLE, "recorded already", Spoiler.run_a_recorded_step_again),
    (LOSS, "which never ran", lambda s: s.forget("step", s.run_of(0))),
    (DOUBLE, "two histories", lambda s: s.take_over(-1)),
    (LOSS, "entered 0 times", lambda s: s.ledger.remove(s.entered)),
    (DOUBLE, "entered 2 times", lambda s: s.ledger.append(s.entered)),
    (DISORDER, "those of entries", lambda s: s.ledger.reverse()),
    (TWO_OWNERS, "its turn saw it", lambda s: s.entries.answers.update(dict.fromkeys(s.entries.answers, 0))),
    (LOSS, "never heard", lambda s: s.forget("heard", s.call.name)),
    (DISORDER, "the listener heard", lambda s: s.history.effects["heard"].insert(0, s.completions[-1])),
    (ERROR, "a worker logged", lambda s: s.history.logged_errors.append(f" ERROR {s.project.name} crashed")),
    (LOSS, "did not time out", lambda s: s.stuck_ending().update(code="crashed")),
    (DOUBLE, "a damaged payload", lambda s: s.large.answers.update({s.large.name: without("|abc", "mark|ab")})),
    (DOUBLE, "did not give", lambda s: s.nested.answers.update({s.nested.name: "other marks"})),
    (LOSS, "its follower", lambda s: setattr(s.project, "followed", ["agent.spawned"])),
    (LOSS, "nobody sent", lambda s: s.vote.answers.update({s.vote.name: "other"})),
    (DISORDER, "accepted in time", Spoiler.time_the_vote_out),
    # What no dropped record excuses.
    (HUNG, "never ended", lambda s: (s.lose_the_call(), s.drop(s.invoked), setattr(s.call, "seconds", None))),
    (ERROR, "does not say so", lambda s: (s.lose_the_call("KeyError()"), s.drop(s.invoked))),
    (LOSS, "ended 0 times", lambda s: (s.feed.remove(s.completed), s.drop(s.invoked), s.drop(s.completed))),
    (DOUBLE, "ended 2 times", lambda s: (s.feed.append(s.completed), s.drop(s.invoked), s.drop(s.completed))),
    (DOUBLE, "received 2 times", lambda s: (s.log.insert(1, s.own_notes()[0]), s.drop_note(f"{s.project.name}:0"))),
]


# A harm, the dropped record that excuses it, and a near one that does not.
EXCUSES = [
    (Spoiler.lose_the_call, lambda s: s.drop(s.invoked), lambda s: s.drop(s.completed)),
    (
        lambda s: s.call.answers.update({s.call.name: "first"}),
        lambda s: s.drop(s.completed, output='"first"'),
        lambda s: s.drop(s.completed, output='"other"'),
    ),
    (Spoiler.lose_a_note, lambda s: s.drop_note(f"{s.project.name}:0"), lambda s: s.drop_note(f"{s.project.name}:1")),
    (
        Spoiler.lose_a_helper,
        lambda s: s.drop_from_log(s.project.agents[1], "agent.spawned"),
        lambda s: s.drop_from_log(s.project.agents[1], "agent.exited"),
    ),
    (Spoiler.time_the_vote_out, lambda s: s.drop_note("aye"), lambda s: s.drop_note("nay")),
    (
        Spoiler.time_the_vote_out,
        lambda s: s.history.dropped.add(["XADD", "n:{0}:inbox:vote-0", "*"]),
        lambda s: s.history.dropped.add(["XADD", "n:{0}:inbox:vote-1", "*"]),
    ),
    (
        Spoiler.time_the_vote_out,
        lambda s: s.history.dropped.add(["SADD", "n:{0}:members:#vote-0", "vote-0"]),
        lambda s: s.history.dropped.add(["SREM", "n:{0}:members:#vote-0", "vote-0"]),
    ),
]


@pytest.fixture(scope="module")
def found_after(tmp_path_factory):
    """The first job of each kind, from a run with no fault, since what a real one dropped would excuse a falsehood."""
    plan = replace(PLAN, faults=0, workers=1, shards=1, lease=30, rate=1000)
    history = asyncio.run(run(plan, tmp_path_factory.mktemp("chaos"))).history
    jobs = history.jobs[: len(PLAN.jobs)]
    names = {job.name for job in jobs}

    def matters(event):
        return event.get("action") == "watched" or not names.isdisjoint(JOB_NAME.findall(str(event)))

    feeds = [[event for event in feed if matters(event)] for feed in history.feeds]
    sound = pickle.dumps(replace(history, jobs=jobs, feeds=feeds, dropped=Dropped(), dead_letters=[], logged_errors=[]))

    def found_after(*changes):
        spoiler = Spoiler(pickle.loads(sound))
        for change in changes:
            change(spoiler)
        return check(spoiler.history)

    assert found_after() == []
    return found_after


def test_each_check_finds_its_own_falsehood(found_after):
    def is_found(kind, words, spoil):
        return any(found.kind == kind and words in found.detail for found in found_after(spoil))

    assert [words for kind, words, spoil in FALSEHOODS if not is_found(kind, words, spoil)] == []


def test_a_loss_is_excused_only_by_the_very_record_that_was_dropped(found_after):
    for harm, its_record, another in EXCUSES:
        assert found_after(harm, its_record) == []
        assert found_after(harm, another) != []
