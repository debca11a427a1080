"""What the client does, without `await`."""

import sqlite3
from contextlib import closing
from queue import SimpleQueue

import pytest

from relay_actors import (
    Action,
    ActionFailed,
    AgentExited,
    Conflict,
    Idle,
    InvalidInput,
    NotFound,
    Ready,
    TimedOut,
)
from tests.blocking.app import Total, add, adder, asker, double, doubler, tally, whoami
from tests.support.servers import wait_until


@pytest.mark.parametrize("url", ["memory://blocking"])
def test_a_worker_on_another_loop_serves_it_in_memory(relay):
    assert relay.call(double, 2) == Total(4)
    assert relay.spawn(doubler, 3).result(60) == Total(6)


def test_calls_give_typed_outputs_and_the_usual_errors(relay):
    first = relay.invoke(double, 2, idempotency_key="once")
    second = relay.invoke(double, 2, idempotency_key="once")

    assert (first.created, second.created, second.id) == (True, False, first.id)
    assert first.result(60) == relay.invocation(first.id, double).result() == Total(4)
    assert relay.invocation(first.id).result() == relay.call("double", 2) == {"value": 4}
    with pytest.raises(Conflict):
        relay.call(double, 3, idempotency_key="once")
    with pytest.raises(InvalidInput):
        relay.call(double, "two")
    with pytest.raises(ActionFailed, match="negative"):
        relay.call(double, -1)


def test_a_wait_that_runs_out_stops_nothing(relay):
    call = relay.invoke(double, 1, delay=3600)

    with pytest.raises(TimeoutError, match="it goes on"):
        call.result(0.01)
    with pytest.raises(TimeoutError):
        relay.call(Action("unserved"), timeout=0.01)
    with pytest.raises(TimeoutError):
        relay.once("agent.blocked", 0.01)
    assert call.cancel()


def test_an_agent_is_driven_through_its_handle(relay):
    agent = relay.spawn(adder, name="sum")
    assert isinstance(agent.wait_for_ready(60), Ready)
    assert isinstance(agent.wait_for_idle(60), Idle)
    assert agent.wait_for_result(0) == TimedOut()
    results = agent.results()

    assert agent.request(2, timeout=60) == 2
    assert next(results).data == Total(2)
    assert agent.wait_for_result(0, final=True) == TimedOut()
    assert [event.type for event in agent.events(follow=False)][:2] == ["agent.spawned", "agent.ready"]
    relay.send(agent, 3)
    agent.send(0)

    assert [(each.data.value, each.final) for each in results] == [(5, False), (5, True)]
    assert relay.attach("sum", adder).result() == Total(5)
    assert agent.wait_for_exit(60).cause == "completed"
    assert relay.once(agent.exited(), 60, after="oldest").agent == "sum"
    assert [each.name for each in relay.agents(kind=adder).items] == [agent.status().name]


def test_a_handle_keeps_to_its_generation(relay):
    old = relay.spawn(adder, name="sum")
    assert old.release("enough")
    new = relay.retry("sum", adder)
    new.send(0)

    assert new.result(60) == Total(0)
    with pytest.raises(AgentExited, match="enough"):
        old.result()


def test_questions_channels_and_actors(relay):
    agent = relay.spawn(asker)
    channel = relay.channel("#all")
    channel.join(agent)
    relay.send("#all", "hello")
    assert (channel.members(), [each.data for each in channel.history()]) == ([agent.name], ["hello"])

    relay.answer(wait_until(relay.questions, "the question")[0], "this")
    assert agent.result(60) == "this"

    assert [relay.call(add.key("a"), number) for number in (1, 2)] == [1, 3]
    first, _ = relay.history(tally, "a")
    assert (relay.state(tally, "a"), relay.state(tally, "a", at=first)) == (Total(3), Total(1))
    with pytest.raises(NotFound):
        relay.redrive("nothing")


def test_a_view_calls_under_its_own_name_and_closes_nothing(relay):
    with relay.acting_as("alice") as alice:
        assert (alice.name, alice.call(whoami)) == ("alice", "alice")
    assert relay.call(whoami) == "sdk"


def test_events_begin_when_they_are_asked_for_and_not_when_first_read(relay):
    relay.call(double, 1)
    events = relay.events(double.completed())
    relay.call(double, 2)

    assert next(events).output == Total(4)
    with pytest.raises(ValueError, match=r"action\.complete"):
        relay.events("action.complete")


def test_leaving_an_iterator_ends_its_subscription(relay, server, namespace):
    def subscribers():
        return server.ask("PUBSUB", "NUMSUB", f"{namespace}:feed")[1]

    relay.call(double, 1)
    before = subscribers()
    for _ in relay.events("*", after="oldest"):
        wait_until(lambda: subscribers() > before, "the subscription")
        break

    assert wait_until(lambda: subscribers() == before, "its end")


def test_map_reads_its_inputs_on_the_callers_thread(relay):
    with closing(sqlite3.connect(":memory:")) as database:
        rows = (number for (number,) in database.execute("VALUES (1), (2), (3), (4), (5)"))
        mapped = relay.map(doubler, rows, concurrency=2, ordered=True)

        assert [each.outcome.data.value for each in mapped] == [2, 4, 6, 8, 10]


def test_map_gives_what_came_before_its_inputs_failed(relay):
    mapped = relay.map(doubler, (2 // number for number in (1, 0)))

    assert next(mapped).outcome.data == Total(4)
    with pytest.raises(ZeroDivisionError):
        next(mapped)
    with pytest.raises(TypeError, match="a list or a stream"):
        relay.map(doubler, "123")


def test_a_listener_may_use_the_relay_and_outlives_its_errors(relay, caplog):
    heard = SimpleQueue()

    def handler(event):
        if event.input == 1:
            next(iter(()))
        heard.put((event.input, relay.call(whoami)))

    with relay.add_listener(double.completed(), handler):
        relay.call(double, 1)
        relay.call(double, 2)
        assert heard.get(timeout=60) == (2, "sdk")
    relay.call(double, 3)

    assert heard.empty()
    assert "failed on the event" in caplog.text


def test_a_listener_can_close_itself(relay):
    closed = SimpleQueue()
    subscription = relay.add_listener(double.completed(), lambda event: closed.put(subscription.close()))
    relay.call(double, 1)

    assert closed.get(timeout=60) is None
    subscription.close()


def test_an_async_listener_is_refused(relay):
    async def handler(event): ...

    with pytest.raises(TypeError, match="plain function"):
        relay.add_listener("*", handler)


def test_a_filter_that_uses_the_relay_is_an_error_and_no_deadlock(relay):
    relay.call(double, 1)

    with pytest.raises(RuntimeError, match="own thread"):
        relay.once(double.completed().where(lambda event: relay.call(whoami)), after="oldest")
