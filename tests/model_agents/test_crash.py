import pytest

from relay_actors.llm import OpenAIChat, llm_agent
from tests.llm.support import Response, Server, openai_call, openai_stream
from tests.model_agents.support import PATIENCE, activity, shown_text
from tests.support.processes import Workers


@pytest.mark.parametrize("worker_options", [{}], ids=["live"])
async def test_kill_9_in_a_tool_and_in_a_reply_repeats_nothing_that_had_finished(app, relay, serve, backend, tmp_path):
    async with Server() as model:
        model.responses = [
            openai_stream(openai_call("charge", '{"amount": 5}')),
            openai_stream(openai_call("ship", "{}", id="call_2")),
            Response(openai_stream("Cut sho", finish=None, done=False), stay_open=True),
            openai_stream("Sold ", "and shipped."),
        ]
        env = {"MODEL_URL": model.url}
        with Workers("tests.model_agents.crash_app:app", backend["url"], backend["namespace"], tmp_path) as workers:
            second = workers.launch(env=env, held=True, lease=1)
            first = await workers.start(env=env | {"SHIPPING_HANGS": "1"}, lease=1)
            agent = await relay.spawn("seller", "Sell it")
            await workers.effects.wait_for("ship")
            first.kill()

            await second.release()
            async for event in agent.events():
                if event.type == "text.delta":
                    break
            second.kill()

            async def charge(amount: int) -> None:
                workers.effects.record("charge", "again")

            async def ship() -> None:
                workers.effects.record("ship", "again")

            async with OpenAIChat("stand-in", base_url=model.url, api_key="made-up") as adapter:
                llm_agent(app, "seller", adapter=adapter, tools=[charge, ship])
                await serve(lease=1)
                assert await agent.result(PATIENCE) == "Sold and shipped."
            charges, shipments = workers.effects.of("charge"), workers.effects.of("ship")

    assert [len(request["messages"]) for request in model.requests] == [1, 3, 5, 5]
    assert model.requests[3] == model.requests[2]
    assert len(charges) == 1
    assert len(shipments) == 2  # The one that was cut short runs again, under the same key.
    assert shipments[0].value == shipments[1].value
    events = await activity(agent)
    assert shown_text(events) == "Sold and shipped."
    assert [data["name"] for type, data in events if type == "tool.completed"] == ["charge", "ship"]
