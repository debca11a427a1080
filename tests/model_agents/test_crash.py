from tests.llm.support import Response, Server, openai_call, openai_stream
from tests.model_agents.support import PATIENCE, activity, shown_text
from tests.support.processes import Workers


async def test_kill_9_in_a_tool_and_in_a_reply_repeats_nothing_that_had_finished(relay, backend, tmp_path):
    async with Server() as model:
        model.responses = [
            openai_stream(openai_call("charge", '{"amount": 5}')),
            openai_stream(openai_call("ship", "{}", id="call_2")),
            Response(openai_stream("Cut sho", finish=None, done=False), stay_open=True),
            openai_stream("Sold ", "and shipped."),
        ]
        env = {"MODEL_URL": model.url}
        with Workers("tests.model_agents.crash_app:app", backend["url"], backend["namespace"], tmp_path) as workers:
            first = await workers.start(env=env | {"SHIPPING_HANGS": "1"}, lease=2)
            agent = await relay.spawn("seller", "Sell it")
            await workers.effects.wait_for("ship")
            first.kill()

            second = await workers.start(env=env, lease=2)
            async for event in agent.events():
                if event.type == "text.delta":
                    break
            second.kill()

            await workers.start(env=env, lease=2)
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
