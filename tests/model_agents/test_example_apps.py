import pytest

from relay_actors import AgentExited, RelayError
from tests.llm.support import Server, openai_call, openai_stream, refusal
from tests.model_agents.support import PATIENCE, activity
from workers import chat, lead_scoring


@pytest.fixture
async def model(monkeypatch):
    async with Server() as server:
        monkeypatch.setenv("RELAY_MODEL", "openai:stand-in")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "made-up")
        yield server


async def test_the_chat_hands_a_draft_to_its_reviewer(relay, serve, model):
    model.responses = [
        openai_stream(openai_call("reviewer", '{"text": "Buy it", "goal": "To sell"}')),
        openai_stream(openai_call("final_answer", '{"ready": false, "problems": ["Too blunt"]}')),
        openai_stream("It is too blunt."),
    ]
    await serve(chat.app)
    agent = await relay.spawn(chat.chat)

    assert await agent.request("Review: Buy it", PATIENCE) == "It is too blunt."
    assert model.requests[2]["messages"][-1]["content"] == '{"ready":false,"problems":["Too blunt"]}'
    assert [data["kind"] for _, data in await activity(agent, "subagent.finished")] == ["reviewer"]


@pytest.mark.parametrize(("setting", "message"), [("", "none is configured"), ("gpt", "RELAY_MODEL is 'gpt'")])
async def test_the_chat_without_a_model_says_what_to_set(serve, monkeypatch, setting, message):
    monkeypatch.setenv("RELAY_MODEL", setting)
    with pytest.raises(RelayError, match=f"{message}: set RELAY_MODEL to openai:NAME"):
        await serve(chat.app)


async def test_lead_scoring_asks_the_model_when_one_is_configured(relay, serve, model):
    model.responses = [openai_stream(openai_call("final_answer", '{"reasons": ["Keen"], "points": 55}')), refusal(401)]
    lead = lead_scoring.Lead(company="Acme", industry="software", employees=80)
    await serve(lead_scoring.app)

    score = await (await relay.spawn(lead_scoring.scorer, lead)).result(PATIENCE)
    assert score == lead_scoring.Score(company="Acme", points=55, tier="warm", reasons=["Keen"])
    assert '"size":"mid-size"' in model.requests[0]["messages"][-1]["content"]
    with pytest.raises(AgentExited, match="the model gave no score"):
        await (await relay.spawn(lead_scoring.scorer, lead)).result(PATIENCE)
