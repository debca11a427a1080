"""Tenants, labels and priorities: who inherits them, and where they show."""

import pytest

from relay_actors import ActionContext, ActionFailed, AgentContext, ListenerContext, messages

ACME = {"tenant": "acme", "labels": {"customer": "c-17"}}


def marks(thing):
    return [thing.tenant, thing.labels]


async def test_everything_that_work_starts_inherits_its_marks_and_labels_merge(app, relay, serve):
    @app.action("inner")
    async def inner(ctx: ActionContext):
        return marks(ctx)

    @app.action("outer")
    async def outer(ctx: ActionContext):
        return await ctx.relay.call(inner, labels={"via": "outer"})

    @app.agent("child")
    async def child(ctx: AgentContext):
        return marks(ctx)

    @app.agent("parent")
    async def parent(ctx: AgentContext):
        async def in_a_step():
            return await ctx.relay.call(inner)

        own = await ctx.spawn(child, name="own", labels={"customer": "c-18", "part": "2"})
        other = await ctx.spawn(child, name="other", tenant="globex", priority="normal")
        return [await own.result(), await other.result(), await ctx.call(outer), await ctx.step("s", in_a_step)]

    await serve()
    run = await relay.spawn(parent, priority="low", **ACME)
    assert await run.result() == [
        ["acme", {"customer": "c-18", "part": "2"}],
        ["globex", {"customer": "c-17"}],
        ["acme", {"customer": "c-17", "via": "outer"}],
        ["acme", {"customer": "c-17"}],
    ]
    assert [(await (await relay.attach(name)).status()).priority for name in ("own", "other")] == ["low", "normal"]
    tenants = {event.agent: event.tenant async for event in run.events(children=True)}
    assert tenants == {run.name: "acme", "own": "acme", "other": "globex"}


async def test_a_turn_has_its_callers_tenant_a_listener_its_events_and_a_message_its_recipients(app, relay, serve):
    desk = app.actor("desk", state=dict)

    @desk.action("whose")
    async def whose(ctx):
        return marks(ctx)

    @app.action("noted")
    async def noted(ctx: ActionContext):
        return marks(ctx)

    @app.agent("reader")
    async def reader(ctx: AgentContext):
        await ctx.receive()

    @app.listener(messages(), group="notes")
    async def note(ctx: ListenerContext, event):
        await ctx.relay.invoke(noted)

    await serve()
    assert await relay.call(whose.key("1"), **ACME) == list(ACME.values())
    assert await relay.call(whose.key("1")) == [None, {}]
    await (await relay.spawn(reader, **ACME)).send("hello")
    assert marks(await relay.once(messages(), after="oldest")) == list(ACME.values())
    assert (await relay.once(noted.completed(), after="oldest")).output == list(ACME.values())


async def test_marks_are_fixed_at_the_start_and_outlast_a_retry_and_a_fork(app, relay, serve):
    @app.agent("fails")
    async def fails(ctx: AgentContext):
        await ctx.step("one", lambda: 1)
        raise ValueError

    await serve()
    await (await relay.spawn(fails, name="a", priority="high", **ACME)).wait_for_exit()
    again = await relay.spawn(fails, name="a", tenant="globex", labels={"other": "x"})
    assert not again.created
    assert {event.tenant async for event in again.events()} == {"acme"}
    fork, retried = await relay.fork("a", "one"), await relay.retry("a")
    for status in (await retried.status(), await fork.status()):
        assert [*marks(status), status.priority] == [*ACME.values(), "high"]
    await retried.wait_for_exit()
    relabelled = await relay.fork("a", "one", labels={"try": "2"})
    assert (await relabelled.status()).labels == {"customer": "c-17", "try": "2"}


async def test_each_tenant_has_its_own_idempotency_keys(app, relay, serve):
    @app.action("whose")
    async def whose(ctx: ActionContext):
        return ctx.tenant

    await serve()
    tenants = ["acme", "globex", None, "acme"]
    calls = [await relay.invoke(whose, idempotency_key="k", tenant=tenant) for tenant in tenants]
    assert [call.created for call in calls] == [True, True, True, False]
    assert [await call.result() for call in calls] == tenants


async def test_predicates_questions_and_dead_letters_are_selected_by_marks(app, relay, serve):
    @app.agent("asker")
    async def asker(ctx: AgentContext):
        await ctx.ask("Go?")

    @app.action("broken", retries=1, backoff=0)
    async def broken(ctx: ActionContext):
        raise ValueError

    await serve()
    for options in ({}, ACME, {"tenant": "acme"}, {"tenant": "globex", "labels": ACME["labels"]}):
        await (await relay.spawn(asker, **options)).wait_for_idle()
        with pytest.raises(ActionFailed):
            await relay.call(broken, **options)

    for listing in (relay.questions, relay.dead_letters):
        assert len(await listing()) == 4
        assert [each.tenant for each in await listing(tenant="acme")] == ["acme", "acme"]
        assert {each.tenant for each in await listing(labels=ACME["labels"])} == {"acme", "globex"}
        assert [marks(each) for each in await listing(**ACME)] == [list(ACME.values())]
    selected = broken.failed().for_tenant("acme").labelled(customer="c-17")
    assert [marks(event) async for event in relay.events(selected, "oldest", follow=False)] == [list(ACME.values())]

    first = await relay.questions(limit=3)
    await relay.answer(first[-1], True)
    assert [*first[:2], *await relay.questions(limit=3, after=first[-1])] == await relay.questions()

    await relay.redrive((await relay.dead_letters(**ACME)).items[0])
    invoked = broken.invoked().for_tenant("acme").labelled(customer="c-17")
    assert len([event async for event in relay.events(invoked, "oldest", follow=False)]) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tenant": ""}, "1 to 64"),
        ({"tenant": "a:b"}, "1 to 64"),
        ({"tenant": "a" * 65}, "1 to 64"),
        ({"priority": "urgent"}, '"high", "normal" or "low"'),
        ({"labels": {"relay.schedule": "x"}}, "set by the framework"),
        ({"labels": {"k" * 65: "x"}}, "up to 64"),
        ({"labels": {"k": "x" * 257}}, "256 characters"),
        ({"labels": {"k": "a\tb"}}, "control characters"),
        ({"labels": {"k": 17}}, "must be a string"),
        ({"labels": ["k=v"]}, "must be a dict"),
        ({"labels": {str(n): "x" for n in range(17)}}, "16 labels"),
    ],
)
@pytest.mark.parametrize("backend", [{"url": "memory://"}])
async def test_bad_marks_are_refused(relay, options, message):
    for start in (relay.spawn, relay.invoke, relay.call):
        with pytest.raises((ValueError, TypeError), match=message):
            await start("x", **options)
    with pytest.raises((ValueError, TypeError), match=message):
        relay.map("x", [1], **options)
