"""Forks, and retries from a chosen place."""

import asyncio

import pytest

from relay_actors import Budget, Conflict, NotFound, Relay, Usage
from tests.changes.support import PATIENCE, failed, finish, log_of, next_event, pause, paused
from tests.transfer.support import copy


@pytest.fixture
async def chain(deploy, world):
    async def child(ctx):
        return await ctx.step("work", world.work, "child")

    async def main(ctx):
        first = await ctx.step("first", world.work, "first")
        kid = await (await ctx.spawn("child", name="kid")).result()
        return [first, kid, await ctx.call("act", "act"), await ctx.step("last", world.work, "last")]

    await deploy(main, child=child)
    return main, child


@pytest.fixture
async def source(relay, chain):
    agent = await relay.spawn("main", name="source")
    assert await agent.result(PATIENCE) == ["first1", "child1", "act1", "last1"]
    await agent.wait_for_exit(PATIENCE)
    return agent


FROM = {
    "first": ["first2", "child2", "act2", "last2"],
    "child": ["first1", "child2", "act2", "last2"],
    "act": ["first1", "child1", "act2", "last2"],
    "last": ["first1", "child1", "act1", "last2"],
}


@pytest.mark.parametrize("at", FROM)
async def test_a_fork_keeps_what_had_ended_before_a_name(relay, source, at):
    fork = await relay.fork("source", at)
    assert await fork.result(PATIENCE) == FROM[at]
    status = await fork.status()
    assert (status.forked_from, status.parent) == ("source", None)


@pytest.mark.parametrize("type", ["operation.started", "operation.completed"])
async def test_a_call_that_had_not_ended_at_the_event_starts_afresh(relay, source, type):
    event = next(each for each in await log_of(source) if each.type == type and each.name == "act")
    assert await (await relay.fork(source, event)).result(PATIENCE) == FROM["act"]


async def test_what_is_kept_is_marked(relay, source):
    fork = await relay.fork("source", "last")
    await fork.result(PATIENCE)
    steps = {event.name: event.kept for event in await log_of(fork) if event.type == "step.completed"}
    assert steps == {"first": True, "last": False}


async def test_a_place_that_the_log_lacks_is_not_found(relay, source):
    with pytest.raises(NotFound, match="'nowhere'"):
        await relay.fork("source", "nowhere")


@pytest.mark.parametrize(
    ("at", "result"), [("act", ["first1", "child1", "given", "last2"]), ("last", ["first1", "child1", "act1", "given"])]
)
async def test_a_given_outcome_takes_the_place_of_the_work(relay, source, world, at, result):
    assert await (await relay.fork("source", at, outcome="given")).result(PATIENCE) == result
    assert world.ran.count(at) == 1


async def test_a_given_outcome_that_does_not_fit_blocks(relay, source):
    fork = await relay.fork("source", "last", outcome=5)
    assert "return type" in (await next_event(fork, "agent.blocked")).error


async def test_an_answer_and_a_message_can_be_given(relay, deploy):
    async def main(ctx):
        return [(await ctx.receive(str)).data, await ctx.ask("Sure?")]

    await deploy(main)
    source = await relay.spawn("main")
    await source.send("sent")
    asked = await next_event(source, "question.asked")
    assert await (await relay.fork(source, asked, outcome=False)).result(PATIENCE) == ["sent", False]
    fork = await relay.fork(source, await next_event(source, "message.received"), outcome="given")
    await next_event(fork, "question.asked")
    for question in await relay.questions():
        await relay.answer(question, True)
    assert [await source.result(PATIENCE), await fork.result(PATIENCE)] == [["sent", True], ["given", True]]


async def test_the_same_name_attaches_and_another_place_under_it_conflicts(relay, source, world):
    first, second = [await relay.fork("source", "last", name="trial") for _ in range(2)]
    assert (first.created, second.created, await second.result(PATIENCE)) == (True, False, FROM["last"])
    with pytest.raises(Conflict):
        await relay.fork("source", "first", name="trial")


async def test_a_fork_can_be_forked(relay, source):
    fork = await relay.fork("source", "act")
    await fork.result(PATIENCE)
    assert await (await relay.fork(fork, "last")).result(PATIENCE) == ["first1", "child1", "act2", "last3"]


async def test_children_get_new_names_and_the_sources_are_spared(relay, deploy):
    async def child(ctx):
        return (await ctx.receive(str)).data

    async def main(ctx):
        kid = await ctx.spawn("child", name="kid")
        await pause(ctx)
        await ctx.send("kid", ctx.name)
        return [kid.name, await kid.result()]

    await deploy(main, child=child)
    source = await paused(relay, name="source")
    fork = await relay.fork(source, (await log_of(source))[-1], name="fork")
    name, heard = await finish(fork)
    await fork.wait_for_exit(PATIENCE)
    assert (name != "kid", heard) == (True, "fork")
    assert await finish(source) == ["kid", "source"]


async def test_a_fork_neither_messages_nor_releases_a_child_that_it_kept(relay, deploy):
    async def child(ctx):
        await ctx.submit_result("ready")
        await ctx.reply(message := await ctx.receive(str), message.data)

    async def main(ctx):
        kid = await ctx.spawn("child", name="kid")
        await kid.result()
        await pause(ctx)
        await asyncio.gather(kid.send("from the fork"), return_exceptions=True)
        await asyncio.gather(kid.release(), return_exceptions=True)

    await deploy(main, child=child)
    source = await paused(relay)
    fork = await relay.fork(source, (await log_of(source))[-1])
    await fork.send("go")
    await fork.wait_for_exit(PATIENCE)
    assert await (await relay.attach("kid")).request("first", PATIENCE) == "first"


async def test_a_child_in_mid_conversation_is_a_conflict_that_names_an_earlier_place(relay, deploy):
    async def main(ctx):
        await (await ctx.spawn("child", name="kid")).send(1)
        await pause(ctx)
        return "done"

    await deploy(main, child=pause)
    source = await paused(relay)
    with pytest.raises(Conflict, match="'kid' had exchanged messages") as refusal:
        await relay.fork(source, (await log_of(source))[-1])
    fork = await relay.fork(source, str(refusal.value).partition("its spawn, ")[2].partition(",")[0])
    await fork.send(0)
    assert await finish(fork) == "done"


async def test_a_key_that_the_code_gives_still_attaches(relay, deploy):
    async def main(ctx):
        return await ctx.call("act", "charge", idempotency_key="order-1")

    await deploy(main)
    source = await relay.spawn("main")
    assert await source.result(PATIENCE) == "charge1"
    assert await (await relay.fork(source, "act")).result(PATIENCE) == "charge1"


async def test_the_budget_is_fresh_and_of_the_same_size(relay, deploy, world):
    async def main(ctx):
        await ctx.spend(Usage(input_tokens=8))
        await ctx.step("middle", world.work, "middle")
        await ctx.spend(Usage(input_tokens=8))
        return ctx.budget.tokens

    await deploy(main)
    source = await relay.spawn("main", budget=Budget(tokens=10))
    assert (await source.wait_for_exit(PATIENCE)).cause == "budget"
    fork = await relay.fork(source, "middle")
    assert (await fork.result(PATIENCE), (await fork.status()).usage.input_tokens) == (10, 8)
    poor = await relay.fork(source, "middle", budget=Budget(tokens=5))
    assert (await poor.wait_for_exit(PATIENCE)).cause == "budget"


async def test_the_deadline_is_fresh_and_of_the_same_size(relay, deploy):
    await deploy(pause)
    source = await relay.spawn("main", deadline=0.2)
    ending = await source.wait_for_exit(PATIENCE)
    fork = await relay.fork(source, (await log_of(source))[0])
    assert (await fork.wait_for_exit(PATIENCE)).error == ending.error
    log = await log_of(fork)
    assert (ending.cause, (log[-1].at - log[0].at).total_seconds() >= 0.19) == ("deadline", True)


async def test_a_name_means_its_first_use_since_the_last_continuation(relay, deploy, world):
    async def main(ctx, earlier: list[str] | None):
        values = [await ctx.step(name, world.work, name) for name in ("a", "b", "b")]
        return values if earlier else await ctx.continue_as_new(values)

    await deploy(main)
    source = await relay.spawn("main")
    assert await source.result(PATIENCE) == ["a2", "b3", "b4"]
    assert await (await relay.fork(source, "b")).result(PATIENCE) == ["a2", "b5", "b6"]


async def test_a_fork_that_has_not_begun_outlasts_an_export_and_an_import(
    server, namespace, relay, deploy, chain, source
):
    await deploy.stop()
    await relay.fork("source", "last", name="fork")
    async with Relay(server.url, namespace=await copy(server, namespace, 3), shards=3) as moved:
        await deploy(chain[0], on=moved, child=chain[1])
        fork = await moved.attach("fork")
        assert (await fork.result(PATIENCE), (await fork.status()).forked_from) == (FROM["last"], "source")
        await deploy.stop()


async def test_a_fork_of_a_thousand_steps_at_the_last_runs_one_and_leaves_its_source_as_it_was(relay, deploy, world):
    async def main(ctx):
        return [await ctx.step(f"step-{number}", world.work, f"{number}.") for number in range(1000)]

    await deploy(main)
    source = await relay.spawn("main")
    values = await source.result(PATIENCE)
    await source.wait_for_exit(PATIENCE)
    before = [event.to_json() for event in await log_of(source)]
    assert await (await relay.fork(source, "step-999")).result(PATIENCE) == [*values[:-1], "999.2"]
    assert world.ran[1000:] == ["999."]
    assert [event.to_json() for event in await log_of(source)] == before


@pytest.mark.parametrize("at", FROM)
async def test_a_retry_at_a_place_keeps_what_a_fork_would(relay, chain, world, at):
    world.broken.add("last")
    await failed(relay, name="a")
    world.broken.clear()
    assert await (await relay.retry("a", at=at)).result(PATIENCE) == [*FROM[at][:-1], "last1"]


async def test_a_step_that_a_fork_runs_has_a_key_of_its_own(relay, deploy, world):
    async def main(ctx):
        return await ctx.step("charge", world.keyed, "charge")

    await deploy(main)
    await (await relay.spawn("main", name="a")).result(PATIENCE)
    await (await relay.fork("a", "charge")).result(PATIENCE)
    assert len(set(world.ids)) == 2
