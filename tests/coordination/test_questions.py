"""Questions for people."""

import asyncio
from contextlib import aclosing
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from relay_actors import Conflict, InvalidInput, NotFound
from tests.coordination.variants import also_replayed


class Offer(BaseModel):
    tier: Literal["gold", "silver"]
    discount: int = Field(le=30)


@pytest.fixture
def asker(app):
    @app.agent("asker")
    async def asker(ctx, timeout: float | None) -> bool | str:
        try:
            return await ctx.ask("Ship it?", timeout=timeout)
        except TimeoutError:
            return "expired"

    return asker


async def asked(relay, count=1):
    """The first `count` questions that were ever asked."""
    async with aclosing(relay.events("question.asked", after="oldest")) as events:
        return [(await anext(events)).question_id for _ in range(count)]


@also_replayed
async def test_an_answer_must_fit_the_questions_type(app, relay, serve):
    @app.agent("seller")
    async def seller(ctx) -> Offer:
        return await ctx.ask("What do we offer?", type=Offer, details={"lead": 17})

    await serve()
    agent = await relay.spawn(seller)
    await asked(relay)
    (question,) = await relay.questions()
    assert (question.agent, question.kind, question.question) == (agent.name, "seller", "What do we offer?")
    assert (question.details, question.expires_at) == ({"lead": 17}, None)
    for wrong, path in [({"tier": "gold", "discount": 31}, "discount"), ({"discount": 1}, "tier"), (True, "object")]:
        with pytest.raises(InvalidInput, match=path):
            await relay.answer(question, wrong)

    await relay.answer(question.id, Offer(tier="gold", discount=10), by="sales")
    assert await agent.result() == Offer(tier="gold", discount=10)
    assert await relay.questions() == []
    (answered,) = [event async for event in agent.events() if event.type == "question.answered"]
    assert (answered.question_id, answered.by) == (question.id, "sales")
    assert answered.at >= question.asked_at


@also_replayed
async def test_the_first_answer_wins(asker, connect, relay, serve):
    people = [await connect(name=name) for name in ("yes", "no")]
    await serve()
    agent = await relay.spawn(asker, None)
    (id,) = await asked(relay)
    errors = await asyncio.gather(*(each.answer(id, each.name == "yes") for each in people), return_exceptions=True)
    winner = people[errors.index(None)].name
    assert [type(error) for error in errors if error] == [Conflict]
    assert await agent.result() is (winner == "yes")
    with pytest.raises(Conflict, match=f"by {winner}"):
        await relay.answer(id, True)


@also_replayed
async def test_a_question_expires(asker, relay, serve):
    await serve()
    agent = await relay.spawn(asker, 0.05)
    assert await agent.result() == "expired"
    with pytest.raises(NotFound):
        await relay.answer(*await asked(relay), True)


async def test_a_question_expires_with_no_worker_running(asker, relay, serve):
    worker = await serve()
    agent = await relay.spawn(asker, 0.3)
    (id,) = await asked(relay)
    await worker.__aexit__()
    async with asyncio.timeout(30):
        while await relay.questions():  # noqa: ASYNC110 (nothing announces it)
            await asyncio.sleep(0.05)
    with pytest.raises(NotFound, match="expired"):
        await relay.answer(id, True)
    await serve()
    assert await agent.result() == "expired"


async def test_an_answer_given_with_no_worker_running_is_kept(asker, relay, serve):
    worker = await serve()
    agent = await relay.spawn(asker, 3600)
    (id,) = await asked(relay)
    await worker.__aexit__()
    await relay.answer(id, False)
    await serve()
    assert await agent.result() is False


async def test_an_exit_withdraws_its_questions(asker, relay, serve):
    await serve()
    agent, other = await relay.spawn(asker, None), await relay.spawn(asker, None)
    await asked(relay, 2)
    (question,) = await relay.questions(agent=agent)
    await agent.release()
    assert [each.agent for each in await relay.questions()] == [other.name]
    for id in (question.id, "no-such-id", other.name):
        with pytest.raises(NotFound, match=r"has the id .* `relay.questions"):
            await relay.answer(id, True)


@also_replayed
async def test_a_question_that_loses_a_race_is_withdrawn(app, relay, serve):
    @app.agent("impatient")
    async def impatient(ctx) -> None:
        await ctx.first(ctx.ask("Ship it?"), ctx.receive())
        await ctx.progress("moved on")
        await ctx.receive()

    await serve()
    agent = await relay.spawn(impatient)
    await asked(relay)
    await agent.send("never mind")
    await relay.once("agent.progress", after="oldest")
    assert await relay.questions() == []


@also_replayed
async def test_the_same_words_asked_again_are_a_new_question(app, relay, serve):
    @app.agent("nag")
    async def nag(ctx, earlier: list[str]) -> list[str]:
        answers = [*earlier, await ctx.ask("Name?", type=str), await ctx.ask("Name?", type=str)]
        return answers if earlier else await ctx.continue_as_new(answers)

    await serve()
    agent = await relay.spawn(nag, [])
    for count, answer in enumerate("abcd", 1):
        await relay.answer((await asked(relay, count))[-1], answer)
    assert await agent.result() == list("abcd")


async def test_a_listing_misses_no_open_question_while_others_are_answered(app, connect, relay, serve):
    @app.agent("survey")
    async def survey(ctx) -> None:
        await asyncio.gather(*(ctx.ask(f"Question {number}?") for number in range(300)))

    worker = await serve()
    await relay.spawn(survey)
    await asked(relay, 300)
    await worker.__aexit__()
    questions, person = await relay.questions(), await connect()
    assert len(questions) == 300

    async def answer_some():
        for question in questions[:20]:
            await person.answer(question, True)

    answering = asyncio.create_task(answer_some())
    while not answering.done():
        assert {each.id for each in await relay.questions()} >= {each.id for each in questions[20:]}
    await answering
