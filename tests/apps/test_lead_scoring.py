"""Both flows of workers/lead_scoring, tested as your own app can be: with `relay_actors.testing` and no Redis."""

from datetime import timedelta

import pytest

from relay_actors import ActionDenied, AgentExited, messages
from relay_actors.testing import ScriptedModel, StandIn, final_answer, replay_log, save_log
from workers.lead_scoring import Campaign, Facts, Lead, Methods, Score, app, coordinator, rules, scorer, submit
from workers.lead_scoring.crew import Nudge

HOT = Lead(company="Example Freight", industry="logistics", employees=400, budget_usd=60_000, notes="Wants a demo")
COLD = Lead(company="Placeholder Bakery", industry="food", employees=12)


@pytest.fixture(params=[False, True], ids=["live", "replayed"])
def start(request, relay_testbed):
    """Each test runs twice, the second time with a replay at every operation."""
    return lambda *stand_ins, **methods: relay_testbed(
        app, *stand_ins, deps=Methods(**methods), force_replay=request.param
    )


async def sent_to_sales(bed):
    await bed.settle()
    return [message.data["company"] for message in await bed.relay.channel("sales").history()]


async def outcomes(bed, campaign):
    return [decision.outcome for decision in await bed.skip_until(campaign.result())]


# One scorer for each lead


async def test_scorers_report_and_only_hot_leads_reach_sales(start):
    bed = await start()

    hot, cold = [each.outcome.data async for each in bed.relay.map(scorer, [HOT, COLD], ordered=True)]

    assert (hot.points, hot.tier, cold.points, cold.tier) == (80, "hot", 5, "cold")
    assert "asked for a demo (+20)" in hot.reasons
    assert await sent_to_sales(bed) == [HOT.company]
    with pytest.raises(ActionDenied):
        await bed.relay.call(submit, hot)


async def test_a_scorer_whose_report_is_refused_fails(start):
    refusal = StandIn(submit, raises=OSError("the CRM is away"))
    bed = await start(refusal)

    with pytest.raises(AgentExited, match="the CRM is away"):
        await (await bed.relay.spawn(scorer, HOT)).result()

    assert [score.points for score in refusal.calls] == [80]
    assert await sent_to_sales(bed) == []


async def test_a_model_that_breaks_the_scale_is_asked_again(start):
    model = ScriptedModel(
        final_answer({"reasons": ["Keen"], "points": 140}),
        final_answer({"reasons": ["Keen"], "points": 55}),
    )
    bed = await start(model=model)

    score = await (await bed.relay.spawn(scorer, HOT)).result()

    assert score == Score(company=HOT.company, points=55, tier="warm", reasons=["Keen"])
    assert "Wants a demo" in model.requests[0].messages[-1].text


async def test_a_crash_does_not_pay_for_the_research_twice(start):
    researched = []

    async def research(lead: Lead) -> Facts:
        researched.append(lead)
        return await rules.research(lead)

    bed = await start(research=research)

    async with bed.crashing(after_commit="research"):
        await bed.relay.spawn(scorer, HOT)

    assert researched == [HOT]
    assert await sent_to_sales(bed) == [HOT.company]


# A coordinator and its crew


async def test_a_hot_lead_waits_for_a_person(start):
    bed = await start()
    other = HOT.model_copy(update={"company": "Sample Software"})
    campaign = await bed.relay.spawn(coordinator, Campaign(leads=[HOT, COLD, other]), name="spring")

    assert await sent_to_sales(bed) == []
    for question in await bed.relay.questions():
        await bed.relay.answer(question, question.details["company"] == HOT.company)

    assert await outcomes(bed, campaign) == ["approved", "not hot", "declined"]
    assert await sent_to_sales(bed) == [HOT.company]
    assignments = await bed.relay.channel("spring").history()
    assert len(assignments) == 3
    assert {message.mentions for message in assignments} == {("spring-scorer-1",), ("spring-scorer-2",)}
    assert (await (await bed.relay.attach("spring-scorer-1")).wait_for_exit()).cause == "released"


async def test_a_question_that_nobody_answers_in_three_days_sends_nothing(start):
    bed = await start()
    campaign = await bed.relay.spawn(coordinator, Campaign(leads=[HOT]))

    await bed.skip(timedelta(days=2, hours=23))
    assert len(await bed.relay.questions()) == 1
    await bed.skip(timedelta(hours=1))

    assert await bed.relay.questions() == []
    assert await outcomes(bed, campaign) == ["unanswered"]
    assert await sent_to_sales(bed) == []


@pytest.mark.parametrize(("faults", "outcome"), [(["report"], "not hot"), (["report", "step", "report"], "unscored")])
async def test_a_failed_lead_is_reassigned_three_times_at_most(start, faults, outcome):
    coming = list(faults)

    async def judge(lead: Lead, facts: Facts) -> Score:
        score, fault = await rules.judge(lead, facts), coming.pop(0) if coming else None
        if fault == "step":
            raise OSError("the judge is away")
        return score.model_copy(update={"tier": "hot"}) if fault else score

    bed = await start(judge=judge)
    campaign = await bed.relay.spawn(coordinator, Campaign(leads=[COLD]), name="spring")

    assert await outcomes(bed, campaign) == [outcome]
    assigned = [message.mentions[0][-1] for message in await bed.relay.channel("spring").history()]
    assert assigned == ["1", "2", "1"][: len(faults) + 1]
    assert "5 points are cold, not hot" in (await bed.relay.once(submit.failed(), after="oldest")).error


@pytest.mark.parametrize(("hangs", "replaced"), [(1, False), (2, True)])
async def test_a_stalled_scorer_is_nudged_and_then_replaced(start, hangs, replaced):
    delays = [timedelta(days=1)] * hangs

    async def research(lead: Lead) -> Facts:
        if delays:
            await bed.sleep(delays.pop())
        return await rules.research(lead)

    bed = await start(research=research)
    began = bed.now()
    campaign = await bed.relay.spawn(coordinator, Campaign(leads=[COLD], scorers=1), name="spring")

    assert await outcomes(bed, campaign) == ["not hot"]
    nudge = await bed.relay.once(messages(Nudge).sent_to("spring-scorer-1"), after="oldest")
    assert (nudge.at - began) // timedelta(minutes=1) == 1
    first = await (await bed.relay.attach("spring-scorer-1")).wait_for_exit()
    assert (first.error == "it stalled", len(await bed.relay.agents(parent="spring"))) == (replaced, 1 + replaced)


async def test_a_campaign_in_progress_can_be_taken_over_by_this_code(relay_testbed, tmp_path):
    """In your own suite the logs come from production: `relay-actors save-log --kind coordinator`."""
    bed = await relay_testbed(app, deps=Methods())
    await bed.relay.spawn(coordinator, Campaign(leads=[HOT, COLD]), name="spring")
    await bed.settle()

    for name in ("spring", "spring-scorer-1"):
        await save_log(bed.relay, name, tmp_path / name)
        report = await replay_log(app, tmp_path / name, deps=Methods())
        assert report, report
        assert not report.unmatched
