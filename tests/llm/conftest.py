import pytest

from relay_actors.llm import AnthropicMessages, OpenAIChat, OpenAIResponses
from tests.llm.support import Server


@pytest.fixture
async def server():
    async with Server() as server:
        yield server


@pytest.fixture
async def connect(server):
    """Makes a real adapter that talks to `server`."""
    adapters = []

    def connect(provider, model="stand-in", **options):
        make = {"openai": OpenAIChat, "responses": OpenAIResponses, "anthropic": AnthropicMessages}[provider]
        adapters.append(make(model, base_url=server.url, api_key="made-up", **options))
        return adapters[-1]

    yield connect
    for adapter in adapters:
        await adapter.aclose()


@pytest.fixture
def ran():
    return []


@pytest.fixture
def lookup(ran):
    async def lookup(company: str, limit: int = 1) -> dict:
        """Find a company."""
        ran.append(company)
        return {"company": company, "staff": 12}

    return lookup
