"""Which events a predicate or a string selects, and what those events hold."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from relay_actors import Action, ActionFailed, Agent, Relay
from tests.behaviour.support import Saved, Score, echo, history, save


@pytest.fixture
async def submit(app, relay, connect, serve):
    """An action that sales has called with 90 and support with 10, beside another that failed."""
    submit, broken = app.register_action("submit", save), app.register_action("broken", lambda ctx, value: 1 / 0)
    await serve()
    for name, score in {"sales": 90, "support": 10}.items():
        await (await connect(name=name)).call(submit, Score(lead="acme", score=score))
    with pytest.raises(ActionFailed):
        await relay.call(broken)
    return submit


async def test_predicates_select_by_action_phase_caller_and_content(relay, submit):
    async def selected(predicate):
        return sorted(f"{event.caller.name} {event.type[7:]}" for event in await history(relay, predicate))

    completed = submit.completed()
    hot = completed.where(lambda event: event.output.hot)

    assert await selected(completed.called_by("support")) == ["support completed"]
    assert await selected(hot) == ["sales completed"]
    assert await selected(hot.called_by("support")) == []
    assert await selected(submit.failed()) == []
    assert await selected(completed & ~hot) == ["support completed"]
    assert await selected(hot | "action.failed") == ["sales completed", "sdk failed"]
    assert await selected(~(completed | "action.invoked")) == ["sdk failed"]
    assert await selected("action.*" & submit.invoked().called_by("sales")) == ["sales invoked"]
    for same in (completed, completed | hot, relay.action("submit").completed(), "action.completed"):
        assert await selected(same) == ["sales completed", "support completed"]


async def test_strings_select_one_type_a_family_or_everything(relay, submit):
    counts = [len(await history(relay, each)) for each in ("action.failed", "action.*", "*", "agent.*", "act.*")]
    assert counts == [1, 6, 6, 0, 0]


async def test_a_typed_predicate_gives_its_types_and_any_other_gives_json(relay, submit):
    async def output(predicate):
        return (await relay.once(predicate.called_by("sales"), after="oldest")).output

    assert await output(submit.completed()) == Saved(hot=True)
    assert await output("action.*" & submit.completed()) == Saved(hot=True)
    assert await output(relay.action("submit").completed()) == {"hot": True}


async def test_an_event_has_one_id_for_every_reader_and_a_json_form(relay, submit):
    everything = await history(relay)
    event = await relay.once(submit.completed().called_by("sales"), after="oldest")

    assert len({each.id for each in everything}) == len(everything)
    assert event.id in {each.id for each in everything}
    assert abs(datetime.now(UTC) - event.at) < timedelta(minutes=5)
    shown = json.loads(event.to_json())
    assert datetime.fromisoformat(shown.pop("at")) == event.at
    assert shown == {
        "id": event.id,
        "cursor": event.cursor,
        "type": "action.completed",
        "action": "submit",
        "invocation_id": event.invocation_id,
        "caller": {"name": "sales", "type": "client", "kind": None},
        "input": {"lead": "acme", "score": 90},
        "output": {"hot": True},
        "tenant": None,
        "labels": {},
    }


async def test_an_event_that_breaks_the_predicates_type_is_skipped_with_a_warning(app, relay, serve, caplog):
    app.register_action("echo", echo)
    await serve()
    await relay.call("echo", "seven")
    await relay.call("echo", 7)

    assert [event.output for event in await history(relay, Action("echo", output=int).completed())] == [7]
    assert "does not fit its type" in caplog.text


async def test_called_by_takes_an_agent_or_its_kind(app, relay, serve):
    note = app.register_action("note", echo)

    @app.agent("scorer")
    async def scorer(ctx):
        await ctx.call(note, ctx.name)

    await serve()
    agents = [await relay.spawn(scorer, name=name) for name in ("one", "two")]
    for agent in agents:
        await agent.wait_for_exit()
    await relay.call(note, "client")

    assert {event.output for event in await history(relay, note.completed().called_by(scorer))} == {"one", "two"}
    assert [event.output for event in await history(relay, note.completed().called_by(agents[1]))] == ["two"]


async def test_an_agents_lifecycle_and_results_reach_the_feed_in_order(app, relay, serve):
    @app.agent("scorer")
    async def scorer(ctx, lead: str) -> Score:
        await ctx.step("private", lambda: None)
        await ctx.emit("lead.noted", 1)
        await ctx.emit("lead.seen", 2, public=True)
        await ctx.progress("half")
        await ctx.submit_result(Score(lead=lead, score=1), final=False, metadata={"draft": True})
        return Score(lead=lead, score=(await ctx.receive(int)).data)

    await serve()
    agent = await relay.spawn(scorer, "acme", name="lead-1")
    await relay.once(scorer.idle(), after="oldest")
    await agent.send(90)
    await agent.wait_for_exit()

    events = await history(relay, scorer.submitted() | "agent.*" | "lead.*")
    assert [event.type for event in events] == [
        *("agent.spawned", "agent.ready", "lead.seen", "agent.progress"),
        *("agent.result", "agent.idle", "agent.result", "agent.exited"),
    ]
    assert {(event.agent, event.kind, event.parent) for event in events} == {("lead-1", "scorer", None)}
    results = [(event.data.score, event.final, event.metadata) for event in events if event.type == "agent.result"]
    assert results == [(1, False, {"draft": True}), (90, True, None)]
    assert events[-2].result_id == (await agent.wait_for_result(final=True)).result_id
    assert events[-1].cause == "completed"


async def test_agent_predicates_select_one_generation_or_a_whole_kind(app, relay, serve):
    scorer, other = app.agent("scorer")(echo), app.agent("other")(echo)
    await serve()
    agents = []
    for kind, number, name in [(scorer, 1, "a"), (scorer, 2, "a"), (scorer, 3, "b"), (other, 4, "c")]:
        agents.append(await relay.spawn(kind, number, name=name, if_exists="replace"))
        await agents[-1].wait_for_exit()

    assert [event.data for event in await history(relay, agents[1].submitted())] == [2]
    assert sorted(event.data for event in await history(relay, Agent("scorer").submitted())) == [1, 2, 3]
    assert [event.input for event in await history(relay, other.spawned())] == [4]
    assert [event.agent for event in await history(relay, other.exited())] == ["c"]


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        ("action.complete", "Did you mean 'action.completed'"),
        ("agent", "there is no event 'agent'"),
        ("agent.result.*", "there is no event"),
        ("*.completed", "only alone or as its last part"),
        ("action*", "only alone or as its last part"),
        ("step.completed", "logs only"),
        ("agent.continued", "logs only"),
        ("", "must not be empty"),
    ],
)
def test_a_selector_that_could_never_fire_is_refused(app, selector, message):
    with pytest.raises(ValueError, match=message):
        app.listener(selector, group="typo")


def test_a_handle_or_an_uncalled_method_is_no_predicate(app):
    for mistake in (Action("submit"), Action("submit").completed):
        with pytest.raises(TypeError, match=r"such as action\.completed\(\)"):
            app.listener(mistake, group="typo")


def test_a_predicate_is_not_a_bool():
    submit = Relay("memory://").action("submit")
    with pytest.raises(TypeError, match="combine predicates with"):
        _ = submit.completed() or submit.failed()


def test_where_refuses_a_test_that_could_not_say_no():
    async def is_hot(event):
        return False

    for mistake in (is_hot, True):
        with pytest.raises(TypeError, match="plain function"):
            Action("submit").completed().where(mistake)
