import asyncio
import json
import pickle
from dataclasses import replace

import pytest

from tests.chaos.checker import DISORDER, DOUBLE, ERROR, HUNG, LOSS, TWO_OWNERS, check, of_type
from tests.chaos.run import Plan, run

pytestmark = pytest.mark.timeout(300)


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    plan = Plan(operations=1500, faults=9, rate=200, workers=3, shards=2, lease=1)
    return asyncio.run(run(plan, tmp_path_factory.mktemp("chaos")))


def test_every_promise_holds_through_one_fault_of_each_kind(outcome):
    assert check(outcome.history) == []
    assert outcome.faults == dict.fromkeys(Plan().kinds, 1)
    assert outcome.history.operations >= 1500


@pytest.mark.timeout(400)
async def test_workers_without_fencing_are_caught(tmp_path_factory):
    # A pause does harm only if the worker has work in hand just then, which no seed can arrange.
    # One pause to a run: with both workers paused, neither would take the other's work.
    for seed in range(1, 9):
        faults = {"faults": 1, "only": ("long_sigstop",), "fencing": False}
        plan = Plan(seed=seed, operations=600, rate=600, workers=2, lease=0.5, settle=3, **faults)
        history = (await run(plan, tmp_path_factory.mktemp("chaos"))).history
        if {violation.kind for violation in check(history)} & {DOUBLE, TWO_OWNERS}:
            return
    pytest.fail("eight pauses of unfenced workers, and the checker found neither a double nor two owners")


class Spoiler:
    """Ways to falsify a sound history, each of which one check must find."""

    def __init__(self, history):
        self.history = history
        self.call, self.entries, self.project = (
            next(job for job in history.jobs if job.name.startswith(kind)) for kind in ("watched", "entries", "project")
        )
        self.log = history.logs[self.project.name]
        self.steps, self.received = of_type(self.log, "step.completed"), of_type(self.log, "message.received")
        token = json.dumps(self.call.name)
        self.invoked, self.completed = (
            e for e in history.events if (e.get("action"), e.get("input")) == ("watched", token)
        )
        self.feed = next(feed for feed in history.feeds if self.invoked in feed)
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
    (LOSS, "ended in NotFound", lambda s: setattr(s.call, "error", "NotFound")),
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
    (LOSS, "agent.exited 0 times", lambda s: s.log.pop()),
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
]


def test_each_check_finds_its_own_falsehood(outcome):
    # The first jobs are enough, and many times quicker to check.
    sound, missed = pickle.dumps(replace(outcome.history, jobs=outcome.history.jobs[:100])), []
    for kind, words, spoil in FALSEHOODS:
        spoil(spoiler := Spoiler(pickle.loads(sound)))
        if not any(found.kind == kind and words in found.detail for found in check(spoiler.history)):
            missed.append(words)
    assert missed == []
