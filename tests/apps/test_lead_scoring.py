"""Both flows of workers/lead_scoring, with and without a replay at every operation."""

import asyncio
from datetime import timedelta

import pytest

from relay_actors import ActionDenied, Relay, messages
from workers import lead_scoring
from workers.lead_scoring import Campaign, Facts, Lead, Methods, Score, coordinator, rules, scorer, submit

HOT = Lead(company="Example Freight", industry="logistics", employees=400, budget_usd=60_000, notes="Wants a demo")
COLD = Lead(company="Placeholder Bakery", industry="food", employees=12)


@pytest.fixture
async def relay(server, namespace):
    async with Relay(server.url, namespace=namespace, shards=4) as relay:
        yield relay


@pytest.fixture
def app():
    return lead_scoring.app


@pytest.fixture(params=[False, True], ids=["live", "replayed"])
def worker_options(request):
    return {"force_replay": request.param, "deps": Methods()}


async def sent_to_sales(relay):
    return [message.data["company"] for message in await relay.channel("sales").history()]


async def test_scorers_report_and_only_hot_leads_reach_sales(relay, serve):
    worker = await serve()

    hot, cold = [each.outcome.data async for each in relay.map(scorer, [HOT, COLD], ordered=True)]
    await worker.catch_up()

    assert (hot.points, hot.tier, cold.points, cold.tier) == (80, "hot", 5, "cold")
    assert "asked for a demo (+20)" in hot.reasons
    assert await sent_to_sales(relay) == [HOT.company]
    with pytest.raises(ActionDenied):
        await relay.call(submit, hot)


async def test_a_hot_lead_waits_for_a_person(relay, serve):
    worker = await serve()
    other = HOT.model_copy(update={"company": "Sample Software"})
    agent = await relay.spawn(coordinator, Campaign(leads=[HOT, COLD, other]), name="spring")

    questions = relay.events("question.asked", after="oldest")
    asked = [await anext(questions), await anext(questions)]
    await questions.aclose()
    await worker.catch_up()
    assert await sent_to_sales(relay) == []
    for question in asked:
        await relay.answer(question.question_id, question.details["company"] == HOT.company)

    assert [decision.outcome for decision in await agent.result(60)] == ["approved", "not hot", "declined"]
    assert await sent_to_sales(relay) == [HOT.company]
    assignments = await relay.channel("spring").history()
    assert len(assignments) == 3
    assert {message.mentions for message in assignments} == {("spring-scorer-1",), ("spring-scorer-2",)}
    assert (await (await relay.attach("spring-scorer-1")).wait_for_exit(60)).cause == "released"


async def test_a_question_that_nobody_answers_sends_nothing(relay, serve):
    await serve()

    agent = await relay.spawn(coordinator, Campaign(leads=[HOT], approval_within=timedelta(milliseconds=50)))

    assert [decision.outcome for decision in await agent.result(60)] == ["unanswered"]
    assert await sent_to_sales(relay) == []


@pytest.mark.parametrize(("faults", "outcome"), [(["report"], "not hot"), (["report", "step", "report"], "unscored")])
async def test_a_failed_lead_is_reassigned_three_times_at_most(relay, serve, faults, outcome):
    coming = list(faults)

    async def judge(lead: Lead, facts: Facts) -> Score:
        score, fault = await rules.judge(lead, facts), coming.pop(0) if coming else None
        if fault == "step":
            raise OSError("the judge is away")
        return score.model_copy(update={"tier": "hot"}) if fault else score

    await serve(deps=Methods(judge=judge))
    agent = await relay.spawn(coordinator, Campaign(leads=[COLD]), name="spring")

    assert [decision.outcome for decision in await agent.result(60)] == [outcome]
    assigned = [message.mentions[0][-1] for message in await relay.channel("spring").history()]
    assert assigned == ["1", "2", "1"][: len(faults) + 1]
    assert "5 points are cold, not hot" in (await relay.once(submit.failed(), 60, after="oldest")).error


async def test_a_stalled_scorer_is_nudged_and_then_replaced(relay, serve):
    async def research(lead: Lead) -> Facts:
        if not await relay.agents(kind="crew.scorer", status="exited"):
            await asyncio.Future()
        return await rules.research(lead)

    await serve(deps=Methods(research=research))
    campaign = Campaign(leads=[COLD], scorers=1, patience=timedelta(seconds=1))
    agent = await relay.spawn(coordinator, campaign, name="spring")

    assert [decision.outcome for decision in await agent.result(60)] == ["not hot"]
    await relay.once(messages(lead_scoring.crew.Nudge).sent_to("spring-scorer-1"), 60, after="oldest")
    assert (await (await relay.attach("spring-scorer-1")).wait_for_exit(60)).error == "it stalled"


async def test_a_nudge_frees_a_scorer_from_a_hung_lookup(relay, serve):
    hung = asyncio.Event()

    async def research(lead: Lead) -> Facts:
        if not hung.is_set():
            hung.set()
            await asyncio.Future()
        return await rules.research(lead)

    await serve(deps=Methods(research=research))
    agent = await relay.spawn(coordinator, Campaign(leads=[COLD], scorers=1), name="spring")
    await hung.wait()

    await relay.send("spring-scorer-1", lead_scoring.crew.Nudge())

    assert [decision.outcome for decision in await agent.result(30)] == ["not hot"]
    assert [each.name for each in await relay.agents(parent="spring")] == ["spring-scorer-1"]
