"""`relay.for_tenant`: nothing of another tenant, or of none, can be seen or touched through it."""

import asyncio

import pytest

from relay_actors import (
    ActionContext,
    ActionDenied,
    ActionFailed,
    AgentContext,
    BlockingRelay,
    Conflict,
    NotFound,
)


@pytest.fixture
async def work(app, relay, serve):
    """For each of three owners: an agent with a question, a failed agent, a call that ended, and its dead letter."""

    @app.agent("asker")
    async def asker(ctx: AgentContext, fails: bool):
        await ctx.step("one", lambda: 1)
        assert not fails
        return await ctx.ask("Go?")

    @app.action("broken", retries=1, backoff=0)
    async def broken(ctx: ActionContext):
        raise ValueError

    await serve()
    calls = {}
    for tenant in ("acme", "globex", None):
        await (await relay.spawn(asker, False, name=f"{tenant}-asks", tenant=tenant)).wait_for_idle()
        await (await relay.spawn(asker, True, name=f"{tenant}-failed", tenant=tenant)).wait_for_exit()
        calls[tenant] = await relay.invoke(broken, tenant=tenant)
        with pytest.raises(ActionFailed):
            await calls[tenant].result()
    return calls


async def test_listings_and_events_hold_only_its_own(relay, work):
    acme = relay.for_tenant("acme")
    assert {each.name for each in await acme.agents()} == {"acme-asks", "acme-failed"}
    assert {each.name for each in await acme.agents(kind="asker", status="parked")} == {"acme-asks"}
    assert [each.agent for each in await acme.questions()] == ["acme-asks"]
    assert [each.tenant for each in await acme.dead_letters()] == ["acme"]
    for selector in ("*", relay.action("broken").failed()):
        assert {event.tenant async for event in acme.events(selector, "oldest", follow=False)} == {"acme"}

    live = acme.events("action.invoked")
    for tenant in ("globex", None, "acme"):
        await relay.invoke("broken", tenant=tenant)
    assert (await anext(live)).tenant == "acme"
    await live.aclose()


@pytest.mark.parametrize("other", ["globex", None])
async def test_anothers_work_is_not_found_and_stays_as_it_was(relay, work, other):
    acme = relay.for_tenant("acme")
    (question,) = await relay.questions(agent=f"{other}-asks")
    (letter,) = (each for each in await relay.dead_letters() if each.tenant == other)
    for attempt in (
        acme.attach(f"{other}-asks"),
        acme.send(f"{other}-asks", "hello"),
        acme.resume(f"{other}-asks"),
        acme.retry(f"{other}-failed"),
        acme.fork(f"{other}-failed", "one"),
        acme.answer(question.id, True),
        acme.invocation(work[other].id).result(),
        acme.invocation(work[other].id).cancel(),
        acme.redrive(letter),
    ):
        with pytest.raises(NotFound):
            await attempt
    assert not await acme.discard(letter)
    assert await acme.questions(agent=f"{other}-asks") == []
    assert letter in await relay.dead_letters()
    assert question in await relay.questions()


async def test_its_own_work_can_be_driven(relay, work):
    acme = relay.for_tenant("acme")
    await acme.answer((await acme.questions())[0], True)
    assert await (await acme.attach("acme-asks")).result() is True
    assert (await (await acme.retry("acme-failed")).wait_for_exit()).cause == "failed"
    assert (await (await acme.fork("acme-asks", "one", name="acme:fork")).status()).tenant == "acme"
    with pytest.raises(ActionFailed):
        await (await acme.redrive((await acme.dead_letters()).items[0])).result()
    assert [each.name.startswith("acme:") async for each in acme.map("asker", [True])] == [True]


async def test_a_new_name_must_begin_with_the_tenant_and_cannot_take_anothers(relay, work):
    acme = relay.for_tenant("acme")
    for name in ("free", "globex-asks", "globex:free"):
        with pytest.raises(ActionDenied, match="must begin with 'acme:'"):
            await acme.spawn("asker", False, name=name, if_exists="replace")
    assert not (await acme.spawn("asker", False, name="acme-asks")).created
    assert (await (await acme.spawn("asker", False)).status()).tenant == "acme"

    squatter = await relay.spawn("asker", False, name="acme:taken", tenant="globex")
    with pytest.raises(Conflict):
        await acme.spawn("asker", False, name="acme:taken", if_exists="replace")
    assert (await squatter.status()).state != "exited"


async def test_what_has_no_tenant_or_names_another_is_denied(app, relay):
    desk = app.actor("desk", state=dict)

    @desk.action("read")
    async def read(ctx):
        pass

    acme = relay.for_tenant("acme")
    for attempt in (
        acme.overview,
        acme.servers,
        lambda: acme.channel("#news").history(),
        lambda: acme.send("#news", "hello"),
        lambda: acme.spawn("any", channels=["#news"]),
        lambda: acme.call(read.key("1")),
        lambda: acme.state(desk, "1"),
        lambda: anext(acme.history(desk, "1")),
        lambda: acme.remove_listener("any"),
        lambda: acme.invoke("any", tenant="globex"),
        lambda: acme.spawn("any", tenant="globex"),
        lambda: acme.agents(tenant="globex"),
        lambda: acme.questions(tenant="globex"),
        lambda: acme.dead_letters(tenant="globex"),
        lambda: acme.for_tenant("globex"),
        lambda: acme.acting_as("web").overview(),
        lambda: acme.acting_as("web").invoke("any", priority="high"),
    ):
        with pytest.raises(ActionDenied):
            await attempt()
    with pytest.raises(ValueError, match="a tenant is"):
        relay.for_tenant(None)


async def test_a_blocking_relay_is_confined_alike(backend, work):
    def look():
        with BlockingRelay(**backend) as relay:
            acme = relay.for_tenant("acme").acting_as("web")
            with pytest.raises(NotFound):
                acme.attach("globex-asks")
            return {each.tenant for each in acme.agents()}

    assert await asyncio.to_thread(look) == {"acme"}
