import asyncio
from collections import Counter
from dataclasses import dataclass

import pytest
from opentelemetry import baggage, context
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode

from relay_actors import ActionFailed, ActorContext, TryAgain, messages
from relay_actors.integrations.otel import Tracing


class Spans:
    def __init__(self):
        self._exporter, self.provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
        self.provider.add_span_processor(SimpleSpanProcessor(self._exporter))
        self.begin = self.provider.get_tracer("test").start_as_current_span

    @property
    def all(self):
        return self._exporter.get_finished_spans()

    @property
    def traces(self):
        return {span.context.trace_id for span in self.all}

    def named(self, name):
        return [span for span in self.all if span.name == name]

    def ancestry(self, name):
        """The names from the root down to the one span of that name."""
        by_id = {span.context.span_id: span for span in self.all}
        (span,) = self.named(name)
        names = [name]
        while span.parent:
            span = by_id[span.parent.span_id]
            names.insert(0, span.name)
        return names


@pytest.fixture
def spans():
    spans = Spans()
    with Tracing(spans.provider):
        yield spans


@pytest.fixture
def family(app, spans):
    @app.action("save")
    async def save(ctx) -> None:
        pass

    def research() -> None:
        with spans.begin("query"):
            pass

    @app.agent("child")
    async def child(ctx) -> str:
        await ctx.call(save)
        return "saved"

    @app.agent("parent")
    async def parent(ctx) -> str:
        await ctx.step("research", research)
        return await (await ctx.spawn(child)).result()

    return parent


async def test_a_trace_follows_a_spawn_through_steps_children_and_calls(relay, serve, spans, family):
    worker = await serve(linger=60, drain=60)
    with spans.begin("request"):
        await (await relay.spawn(family, name="lead-17")).result()
    await worker.__aexit__()

    start = ["request", "spawn parent", "agent parent"]
    assert spans.ancestry("query") == [*start, "step research", "query"]
    assert spans.ancestry("action save") == [*start, "spawn child", "agent child", "call save", "action save"]
    (step,) = spans.named("step research")
    assert (step.attributes["relay.agent"], step.attributes["relay.outcome"]) == ("lead-17", "completed")


async def test_a_replay_at_every_operation_repeats_no_span(relay, serve, spans, family):
    worker = await serve(force_replay=True, drain=60)
    await (await relay.spawn(family)).result()
    await worker.__aexit__()

    counts = Counter(span.name for span in spans.all)
    assert counts.pop("resume parent") > 1
    assert counts.pop("resume child") > 0
    once = ["spawn parent", "agent parent", "step research", "query", "spawn child", "agent child"]
    assert counts == dict.fromkeys([*once, "call save", "action save"], 1)
    assert len(spans.traces) == 1


async def test_an_agent_from_an_untraced_client_is_still_one_trace(relay, serve, spans, family):
    Tracing(spans.provider).uninstall()
    agent = await relay.spawn(family)
    assert not spans.all
    Tracing(spans.provider).install()
    await serve(force_replay=True)
    await agent.result()
    assert spans.named("resume parent")
    assert len(spans.traces) == 1


async def test_an_agent_keeps_its_trace_when_it_continues_as_new_and_when_it_is_retried(app, relay, serve, spans):
    faults = [OSError("down")]

    async def work() -> None:
        if faults:
            raise faults.pop()

    @app.agent("laps")
    async def laps(ctx, lap: int) -> None:
        if lap == 0:
            await ctx.continue_as_new(1)
        await ctx.step("work", work)

    await serve()
    await (await relay.spawn(laps, 0, name="runner")).wait_for_exit()
    await (await relay.retry("runner")).wait_for_exit()
    assert [span.attributes["relay.outcome"] for span in spans.named("step work")] == ["failed", "completed"]
    assert len(spans.traces) == 1


async def test_every_attempt_and_a_redrive_are_error_spans_of_the_one_call(app, relay, serve, spans):
    @app.action("flaky", retries=1, backoff=0.01)
    async def flaky(ctx) -> None:
        raise OSError("down")

    await serve()
    with pytest.raises(ActionFailed):
        await (await relay.invoke(flaky, delay=0.01)).result()
    (letter,) = (await relay.dead_letters()).items
    with pytest.raises(ActionFailed):
        await (await relay.redrive(letter)).result()

    (call,), attempts = spans.named("call flaky"), spans.named("action flaky")
    assert [span.attributes.get("relay.attempt", 1) for span in attempts] == [1, 2, 1, 2]
    assert {span.parent.span_id for span in attempts} == {call.context.span_id}
    assert (attempts[0].status.status_code, attempts[0].attributes["error.type"]) == (StatusCode.ERROR, "OSError")
    assert "in flaky" in attempts[0].events[0].attributes["exception.stacktrace"]


async def test_an_attempt_that_asks_to_try_again_is_deferred_and_no_error(app, relay, serve, spans):
    @app.action("poll")
    async def poll(ctx) -> None:
        if ctx.attempt == 1:
            raise TryAgain

    await serve()
    await relay.call(poll)

    first, second = spans.named("action poll")
    assert [span.attributes["relay.outcome"] for span in (first, second)] == ["deferred", "completed"]
    assert (first.status.status_code, first.events) == (StatusCode.UNSET, ())


async def test_a_trace_follows_an_actors_turn_and_the_listeners_of_what_it_started(app, relay, serve, spans):
    @dataclass
    class Empty:
        pass

    heard = asyncio.Queue()
    account = app.actor("account", state=Empty)

    @app.agent("auditor")
    async def auditor(ctx) -> None:
        pass

    @account.action("close")
    async def close(ctx: ActorContext[Empty]) -> None:
        await ctx.spawn(auditor)

    for group, predicate in {"closings": close.completed(), "audits": auditor.exited()}.items():

        @app.listener(predicate, group=group)
        async def hear(ctx, event):
            heard.put_nowait(event)

    worker = await serve(drain=60)
    await relay.call(close.key("alice"))
    events = [await heard.get(), await heard.get()]
    await worker.__aexit__()

    assert spans.ancestry("listener closings") == ["call account.close", "listener closings"]
    turn = ["call account.close", "action account.close"]
    assert spans.ancestry("listener audits") == [*turn, "spawn auditor", "listener audits"]
    assert spans.named("action account.close")[0].attributes["relay.agent"] == "account/alice"
    assert not any("traceparent" in event.to_json() for event in events)


async def test_baggage_reaches_a_step(app, relay, serve, spans):
    @app.agent("reader")
    async def reader(ctx) -> str:
        return await ctx.step("read", lambda: baggage.get_baggage("tenant"))

    await serve()
    token = context.attach(baggage.set_baggage("tenant", "acme"))
    agent = await relay.spawn(reader)
    context.detach(token)
    assert await agent.result() == "acme"


async def test_the_same_key_or_name_from_another_trace_attaches(relay, spans, family):
    calls = [await relay.invoke(relay.action("save"), idempotency_key="once") for _ in range(2)]
    agents = [await relay.spawn(family, name="only") for _ in range(2)]
    assert len(spans.traces) == 4
    assert [each.created for each in (*calls, *agents)] == [True, False, True, False]


@pytest.mark.parametrize("force_replay", [False, True])
async def test_one_trace_goes_on_through_messages(app, relay, serve, spans, force_replay):
    heard = asyncio.Event()

    @app.action("save")
    async def save(ctx) -> None:
        pass

    @app.agent("desk")
    async def desk(ctx) -> None:
        await ctx.step("open", list)
        _, message = await ctx.first(ctx.receive(), ctx.sleep(600))
        await ctx.step("read", list)
        await ctx.reply(message, "done")

    @app.agent("customer")
    async def customer(ctx) -> None:
        await ctx.send("desk", "help")
        await ctx.receive()
        await ctx.call(save)

    @app.listener(messages().sent_to("desk"), group="audit")
    async def audit(ctx, event):
        heard.set()

    worker = await serve(force_replay=force_replay, drain=30)
    await relay.spawn(desk, name="desk")
    await (await relay.spawn(customer)).wait_for_exit()
    await heard.wait()
    await worker.__aexit__()

    assert spans.ancestry("step open")[0] == "spawn desk"
    assert spans.ancestry("step read") == ["spawn customer", "agent customer", "send", "step read"]
    assert spans.ancestry("action save")[1:] == ["agent customer", "send", "send", "call save", "action save"]
    assert spans.ancestry("listener audit")[-3:] == ["agent customer", "send", "listener audit"]
