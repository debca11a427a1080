"""A stop from another process, on the providers' own wire formats."""

import asyncio

from relay_actors import BlockingRelay
from tests.llm.support import Response, Server, anthropic_stream, openai_stream
from tests.model_agents.support import PATIENCE, first_event
from tests.support.processes import Workers


def cut_short(stream, after):
    return Response(stream[: stream.index(b"\n\n", stream.index(after.encode())) + 2], stay_open=True)


def texts(request):
    plain = lambda content: content if isinstance(content, str) else "".join(each["text"] for each in content)  # noqa: E731
    return [(each["role"], plain(each["content"])) for each in request["messages"]]


async def test_a_stop_hangs_up_on_the_provider_and_one_that_outlasts_its_worker_keeps_the_text(
    relay, backend, tmp_path
):
    def stop(name):
        with BlockingRelay(**backend) as blocking:
            return blocking.attach(name).stop_turn()

    async with Server() as model:
        with Workers("tests.model_agents.crash_app:app", backend["url"], backend["namespace"], tmp_path) as workers:
            second = workers.launch(env={"MODEL_URL": model.url}, held=True, lease=1)
            first = await workers.start(env={"MODEL_URL": model.url}, lease=1)
            for kind, stream in (("openai_chat", openai_stream), ("anthropic_chat", anthropic_stream)):
                model.responses = [cut_short(stream("Once"), "Once"), stream("Fine.")]
                agent = await relay.spawn(kind)
                await agent.send("One")
                await first_event(agent, "text.delta")
                assert await asyncio.to_thread(stop, agent.name)
                await model.hung_up.wait()
                model.hung_up.clear()
                assert await agent.request("Two", PATIENCE) == "Fine."
                assert texts(model.requests[-1]) == [("user", "One"), ("assistant", "Once"), ("user", "Two")]

            model.answer = lambda _: cut_short(openai_stream("Once"), "Once")
            agent = await relay.spawn("openai_chat")
            await agent.send("One")
            await first_event(agent, "text.delta")
            first.kill()
            assert await agent.stop_turn()
            model.answer = lambda _: openai_stream("Fine.")
            await second.release()
            assert await agent.request("Two", PATIENCE) == "Fine."

    assert texts(model.requests[-1]) == [("user", "One"), ("assistant", "Once"), ("user", "Two")]
    assert len(model.requests) == 6
