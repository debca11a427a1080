"""A model agent that failed on its replies asks again, and repeats nothing else."""

import pytest

from relay_actors.llm import llm_agent
from relay_actors.llm.adapters import Finish
from tests.llm.support import LENGTH, Script, calls, results, say
from tests.model_agents.support import PATIENCE, first_event


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    async def pay(cents: int) -> str:
        paid.append(cents)
        return "paid"

    return pay


@pytest.mark.parametrize("bad", [say("No.", finish=Finish("refusal")), say("I ha", finish=LENGTH)])
async def test_each_retry_asks_once_more_without_the_bad_reply(app, relay, serve, pay, paid, bad):
    script = Script(calls("pay", {"cents": 5}), bad, bad, say("Done"))
    clerk = llm_agent(app, "clerk", adapter=script, tools=[pay], max_continuations=0)
    await serve()
    agent = await relay.spawn(clerk, "Pay", name="a")
    for requests in (2, 3):
        assert ((await agent.wait_for_exit(PATIENCE)).error_type, len(script.requests)) == ("TurnEnded", requests)
        agent = await relay.retry("a")
    assert (await agent.result(PATIENCE), paid) == ("Done", [5])
    assert script.requests[3].messages == script.requests[1].messages


async def test_a_resume_after_an_invalid_result_asks_again(app, relay, serve, pay, paid):
    script = Script(
        calls("pay", {"cents": 5}), calls("final_answer", {"value": "x"}), calls("final_answer", {"value": 7})
    )
    clerk = llm_agent(app, "clerk", adapter=script, tools=[pay], result=int, retries=0, on_failure="block")
    await serve()
    agent = await relay.spawn(clerk, "Pay", name="a")
    await first_event(agent, "agent.blocked")
    assert len(script.requests) == 2
    await relay.resume("a")
    assert (await agent.result(PATIENCE), paid) == (7, [5])
    assert results(script.requests[2].messages)[0].value == "paid"


async def test_a_retry_after_the_step_limit_goes_on(app, relay, serve, pay, paid):
    script = Script(calls("pay", {"cents": 5}), say("Done"))
    clerk = llm_agent(app, "clerk", adapter=script, tools=[pay], max_steps=1)
    await serve()
    assert (await (await relay.spawn(clerk, "Pay", name="a")).wait_for_exit(PATIENCE)).cause == "failed"
    assert (await (await relay.retry("a")).result(PATIENCE), paid) == ("Done", [5])
