"""Work that is run again, by a retry or a redrive, is not paid for again and keeps its ids."""

import asyncio
from typing import Literal

import pytest

from relay_actors import ActionFailed, Exited, Settings, StepFailed, step_id
from relay_actors.testing import Testbed
from tests.faults.support import dead_letters, eventually


class Outage:
    """A step that fails until it is mended."""

    def __init__(self):
        self.down = True

    async def check(self) -> None:
        if self.down:
            raise ConnectionError("down")


async def approve(relay, agent, answer=True):
    (question,) = await eventually(lambda: relay.questions(agent=agent))
    await relay.answer(question, answer)
    return question


@pytest.mark.parametrize(
    ("second", "is_asked_again"),
    [({"details": {"usd": 40}}, False), ({"details": {"usd": 4000}}, True), ({"type": Literal[True]}, True)],
    ids=["the same", "other details", "another type"],
)
async def test_a_retry_keeps_an_answer_only_to_the_very_same_question(second, is_asked_again, app, relay, serve):
    outage, options = Outage(), {"details": {"usd": 40}}

    @app.agent("refund")
    async def refund(ctx) -> bool:
        approved = await ctx.ask("Pay?", **options)
        await ctx.step("pay", outage.check)
        return approved

    await serve()
    agent = await relay.spawn(refund)
    await approve(relay, agent)
    assert (await agent.wait_for_exit(60)).cause == "failed"

    outage.down, options = False, options | second
    retried = await relay.retry(agent.name)
    if is_asked_again:
        assert (await approve(relay, retried)).details == options["details"]
    assert await retried.result(60) is True
    assert sum([event.type == "question.asked" async for event in retried.events()]) == is_asked_again


async def test_a_yes_is_not_given_to_a_later_question_that_got_no_answer(app, relay, serve):
    usd = 40

    @app.agent("refund")
    async def refund(ctx) -> None:
        await ctx.ask("Pay?", details=usd)
        raise ConnectionError

    await serve()
    agent = await relay.spawn(refund)
    await approve(relay, agent)
    await agent.wait_for_exit(60)
    usd = 4000
    for _ in range(2):
        agent = await relay.retry(agent.name)
        assert (await agent.wait_for_idle(60)).reason == "idle"
        assert [question.details for question in await relay.questions()] == [4000]
        await agent.release()


async def test_a_deploy_that_changes_the_details_of_an_answered_question_blocks(app, relay, serve):
    usd, paid = 40, []

    @app.agent("refund")
    async def refund(ctx) -> None:
        await ctx.ask("Pay?", details={"usd": usd})
        await ctx.receive()
        await ctx.step("pay", lambda: paid.append(usd))

    worker = await serve()
    agent = await relay.spawn(refund)
    await approve(relay, agent)
    await eventually(agent.status, lambda status: [wait.type for wait in status.waiting_on] == ["message"])
    await worker.__aexit__()
    usd = 4000
    await serve()
    await agent.send("go")

    assert "What differs: details." in (await relay.once(agent.blocked(), 60, "oldest")).error
    assert paid == []


@pytest.mark.parametrize("ends", ["before the retry", "after the retry"])
@pytest.mark.parametrize("how", ["call", "invoke"])
async def test_a_retry_attaches_to_a_call_that_was_running(how, ends, app, relay, serve):
    began, go_on, runs = asyncio.Event(), asyncio.Event(), []

    @app.action("charge")
    async def charge(ctx) -> str:
        runs.append(ctx.id)
        began.set()
        await go_on.wait()
        return "paid"

    @app.agent("order")
    async def order(ctx) -> str:
        return await (ctx.call(charge) if how == "call" else (await ctx.invoke(charge)).result())

    await serve()
    agent = await relay.spawn(order)
    await began.wait()
    await agent.release()
    if ends == "before the retry":
        go_on.set()
        await relay.invocation(runs[0]).result(60)
    retried = await relay.retry(agent.name)
    await retried.wait_for_ready(60)
    go_on.set()

    assert await retried.result(60) == "paid"
    assert len(runs) == 1


async def test_a_retry_has_an_outcome_that_came_after_the_exit_though_the_call_has_expired(app):
    runs = []

    @app.action("charge")
    async def charge(ctx) -> str:
        runs.append(ctx.id)
        await bed.sleep(20)
        return "paid"

    @app.agent("order")
    async def order(ctx) -> str:
        return await ctx.call(charge)

    async with Testbed(app, settings=Settings(call_retention=60)) as bed:
        await bed.relay.spawn(order, name="order", deadline=10)
        await bed.skip(3600)
        assert await bed.skip_until((await bed.relay.retry("order", deadline=600)).result()) == "paid"
    assert len(runs) == 1


async def test_a_call_that_failed_runs_again_under_the_same_id(app, relay, serve):
    ids = []

    @app.action("charge")
    async def charge(ctx) -> None:
        ids.append(ctx.id)
        if len(ids) < 3:
            raise ConnectionError("no reply from the bank")

    @app.agent("order")
    async def order(ctx) -> None:
        await ctx.call(charge)

    await serve()
    agent = await relay.spawn(order)
    for _ in range(2):
        assert (await agent.wait_for_exit(60)).cause == "failed"
        agent = await relay.retry(agent.name)

    assert (await agent.wait_for_exit(60)).cause == "completed"
    assert ids == [ids[0]] * 3


async def test_every_redrive_keeps_the_id_and_a_failed_one_is_a_letter_again(app, relay, serve):
    ids = []

    @app.action("charge", retries=1, backoff=0)
    async def charge(ctx) -> str:
        ids.append(ctx.id)
        if len(ids) < 5:
            raise ConnectionError("no reply from the bank")
        return "paid"

    await serve()
    first = call = await relay.invoke(charge)
    for _ in range(2):
        with pytest.raises(ActionFailed):
            await call.result(60)
        (letter,) = await dead_letters(relay, 1)
        call = await relay.redrive(letter)

    assert await call.result(60) == "paid"
    assert ids == [first.id] * 5


@pytest.mark.parametrize("parent_reads_it", [True, False], ids=["in its log", "in its inbox"])
async def test_a_retry_has_the_result_of_a_child_whose_log_has_expired(parent_reads_it, app):
    runs, outage = [], Outage()

    @app.agent("child", retention=60)
    async def child(ctx) -> int:
        await ctx.sleep(5)
        await ctx.step("work", lambda: runs.append(ctx.name))
        return 7

    @app.agent("parent")
    async def parent(ctx) -> int:
        helper = await ctx.spawn(child)
        await ctx.sleep(10 if parent_reads_it else 100)
        await ctx.step("save", outage.check)
        return await helper.result()

    async with Testbed(app) as bed:
        await bed.relay.spawn(parent, name="top", deadline=50)
        await bed.skip(3600)
        assert not await bed.relay.agents(kind=child)
        outage.down = False
        assert await bed.skip_until((await bed.relay.retry("top", deadline=600)).result()) == 7
    assert len(runs) == 1


async def test_a_child_that_failed_and_expired_starts_again_with_the_same_step_ids(app):
    ids = []

    def work() -> None:
        ids.append(step_id())
        if len(ids) == 1:
            raise ConnectionError

    @app.agent("child", retention=60)
    async def child(ctx) -> int:
        await ctx.step("work", work)
        return 7

    @app.agent("parent")
    async def parent(ctx) -> int:
        return await (await ctx.spawn(child)).result()

    async with Testbed(app) as bed:
        await bed.relay.spawn(parent, name="top")
        await bed.skip(3600)
        assert await bed.skip_until((await bed.relay.retry("top")).result()) == 7
    assert ids == [ids[0]] * 2


async def test_a_retry_goes_on_with_children_that_it_spawned_to_replace(app, relay, serve):
    runs, outage = [], Outage()

    @app.agent("child")
    async def child(ctx, needs_service: bool) -> str:
        await ctx.step("work", lambda: runs.append(ctx.name))
        if needs_service:
            await ctx.step("save", outage.check)
        return ctx.name

    @app.agent("parent")
    async def parent(ctx) -> list[str]:
        done = await (await ctx.spawn(child, False, name="done", if_exists="replace")).result()
        return [done, await (await ctx.spawn(child, True, name="broken", if_exists="replace")).result()]

    await serve()
    agent = await relay.spawn(parent)
    assert (await agent.wait_for_exit(60)).cause == "failed"
    outage.down = False

    assert await (await relay.retry(agent.name)).result(60) == ["done", "broken"]
    assert runs == ["done", "broken"]


async def test_a_message_that_was_on_its_way_is_not_sent_again(app, relay, serve):
    outage = Outage()

    @app.agent("reader")
    async def reader(ctx) -> list[str]:
        return [(await ctx.receive(str)).data for _ in range(2)]

    @app.agent("writer")
    async def writer(ctx) -> None:
        sending = asyncio.ensure_future(ctx.send("reader", "once"))
        await ctx.now()  # It is recorded in the commit that sends the message, and ahead of its receipt.
        if outage.down:
            raise StepFailed("down")
        await sending
        await ctx.send("reader", "last")

    await serve()
    reading = await relay.spawn(reader, name="reader")
    agent = await relay.spawn(writer)
    assert isinstance(await agent.wait_for_exit(60), Exited)
    outage.down = False
    await relay.retry(agent.name)

    assert await reading.result(60) == ["once", "last"]


async def test_an_idempotency_key_outlasts_the_cap_on_finished_calls(app):
    runs = []

    @app.action("charge")
    async def charge(ctx, order: int) -> None:
        runs.append(order)

    async with Testbed(app, settings=Settings(max_finished_calls=1)) as bed:
        await bed.relay.call(charge, 0, idempotency_key="order-0")
        others = [await bed.relay.invoke(charge, order) for order in range(1, 41)]
        await bed.settle()
        await bed.crash()  # A new worker trims at once.
        await bed.settle()
        kept = await asyncio.gather(*(each.result() for each in others), return_exceptions=True)
        assert kept.count(None) <= 4  # One in each shard.
        await bed.relay.call(charge, 0, idempotency_key="order-0")
    assert runs.count(0) == 1
